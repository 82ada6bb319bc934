"""What `ask` and `chat` share: an agent made from the options, and the servers that it leaves."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from agent.agent import Agent
from agent.conversation.history import Conversation
from agent.conversation.images import image_from_file
from agent.conversation.inputs import UserPrompt
from agent.conversation.storage import find_conversation, load_conversation
from agent.execution.jobs import Job
from agent.permissions.policy import AskUser, Policy
from agent.session import Session
from cli.event_loop import run_until_interrupted
from cli.inputs import parse_pins, real_path
from cli.terminal.options import AgentOptions
from cli.views.plain import warn
from cli.views.tty import has_terminal, open_terminal
from indexer.common.errors import UsageError
from indexer.common.paths import relative_folder
from indexer.common.settings import load_settings


def make_agent(
    root: Path, options: AgentOptions, ask_user: AskUser | None, tell: Callable[[str], None] = warn
) -> Agent:
    if options.auto and options.yes:
        raise UsageError("Give either --auto, which runs commands in a sandbox, or --yes, which has none.")
    settings = load_settings(
        root,
        model=options.model,
        budget=options.budget,
        max_steps=options.max_steps,
        check=options.check,
        effort=options.effort,
    )
    if options.continue_last or options.resume is not None:
        conversation = load_conversation(find_conversation(root, options.resume))
    else:
        conversation = Conversation(root)
    policy = Policy(
        ask_user=ask_user if has_terminal() else None,
        yes=options.yes,
        allow_risky=options.allow_risky,
        allowed_commands=settings.allow_commands,
    )
    folder = relative_folder(root, Path.cwd())
    session = Session.open(
        conversation,
        settings,
        policy,
        options.read_only,
        folder=folder,
        auto=options.auto,
        plan=options.plan,
        max_cost=options.max_cost,
    )
    for warning in session.warnings:
        tell(warning)
    return Agent(session)


def first_prompt(root: Path, options: AgentOptions) -> UserPrompt:
    """What the options attach to the first request, which has yet to be given."""
    images = tuple(image_from_file(real_path(name), name) for name in options.images)
    return UserPrompt("", tuple(parse_pins(root, options.files)), images=images)


async def offer_to_keep_servers(agent: Agent) -> None:
    """Jobs end with mc, but the user may want to look at a server that was just started."""
    reachable = [job for job in agent.session.jobs.running() if not job.has_private_network]
    servers = {job: ports for job in reachable if (ports := job.ports())}
    if not servers or not has_terminal():
        return
    for job, ports in servers.items():
        warn(f"`{job.command}` is serving on http://localhost:{ports[0]}.")
    await run_until_interrupted(_keep_running_if_wanted(list(servers)))


async def _keep_running_if_wanted(servers: list[Job]) -> None:
    with open_terminal() as terminal:
        print("Keep it running? [y/N] ", end="", file=terminal.screen, flush=True)
        answer = await terminal.read_line()
    if answer.strip().lower() not in ("y", "yes"):
        return
    warn("Ctrl-C stops it.")
    try:
        while any(job.is_running() for job in servers):
            await asyncio.sleep(0.3)
    except asyncio.CancelledError:
        warn("")  # Ends the line on which the terminal showed ^C.
        raise
