"""Starts the chat. The input line appears first, and the agent is imported while the user types."""

import os
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path

from agent.conversation.inputs import Inbox
from agent.tasks import run_in_daemon_thread
from cli.chat.live_terminal import LiveTerminal
from cli.chat.terminal import PlainTerminal, is_for_model
from cli.event_loop import run_until_terminated
from cli.inputs import expand_user_path
from cli.invocation import AgentOptions
from cli.process import is_interactive
from cli.worktree import entering_worktree
from indexer.common.errors import UsageError


def launch_chat(options: AgentOptions, request: str) -> None:
    if not is_interactive():
        raise UsageError("`mc chat` needs a terminal. In a script, use `mc ask`, then `mc ask --continue`.")
    if options.worktree:  # An image is usually untracked, so the worktree will not have it.
        options = options._replace(images=[str(expand_user_path(name)) for name in options.images or ()])
    with entering_worktree(options.worktree) as root:
        run_until_terminated(_run_chat(root, options, request.strip()))


async def _run_chat(root: Path, options: AgentOptions, request: str) -> None:
    inbox = Inbox(is_for_model)
    if request:
        inbox.lines.append(request)
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    terminal = PlainTerminal(inbox) if is_dumb else LiveTerminal(inbox)
    inbox.typed_part = terminal.pastes.refold
    async with AsyncExitStack() as cleanup, terminal.running():
        await run_in_daemon_thread(import_module, "cli.chat.chat")
        from cli.chat.chat import Chat

        chat = Chat(root, options, terminal)
        cleanup.push_async_exit(chat.finish)
        await chat.run()
