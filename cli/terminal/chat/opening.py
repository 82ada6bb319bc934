"""Opens the chat. The input line comes first, and the agent loads while the user types."""

import os
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from agent.conversation.inputs import Inbox
from agent.tasks import run_in_daemon_thread
from cli.event_loop import run_until_signalled
from cli.terminal.chat.syntax import is_for_model
from cli.terminal.options import AgentOptions
from cli.views.chat.live import LiveTerminal
from cli.views.chat.terminal import PlainTerminal
from indexer.common.errors import UsageError
from indexer.common.roots import find_root

if TYPE_CHECKING:
    from cli.terminal.chat.chat import Chat


def hold_chat(options: AgentOptions, request: str) -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("`mc chat` needs a terminal. In a script, use `mc ask`, with --continue to go on.")
    run_until_signalled(_hold(find_root(Path.cwd()), options, request.strip()))


async def _hold(root: Path, options: AgentOptions, request: str) -> None:
    inbox = Inbox(is_for_model)
    if request:
        inbox.lines.append(request)
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    terminal = PlainTerminal(inbox) if is_dumb else LiveTerminal(inbox)
    async with AsyncExitStack() as afterwards, terminal.running():
        chat = (await run_in_daemon_thread(_load_chat))(root, options, terminal)
        afterwards.push_async_exit(chat.end)
        await chat.run()


def _load_chat() -> "type[Chat]":
    from cli.terminal.chat.chat import Chat

    return Chat
