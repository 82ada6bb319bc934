"""What `ask` and `chat` share: a session made from the flags, and running one turn of it."""

import time
from collections.abc import Callable, Generator
from pathlib import Path

from agent.conversation.storage import Conversation, find_conversation, load_conversation
from agent.events import Done, Event, Notice, Retrieved
from agent.loop import run_turn
from agent.permissions.policy import Approvals
from agent.session import Pins, Session
from cli.terminal.options import AgentOptions
from cli.views.approval import asker, has_terminal
from cli.views.passages import show_context
from cli.views.plain import print_json, warn
from cli.views.progress import ProgressView
from cli.views.turn import TurnView
from indexer import api
from indexer.api import IndexClient
from indexer.base.settings import load_settings


def open_session(root: Path, options: AgentOptions, before_asking: Callable[[], None]) -> Session:
    flags = {name: getattr(options, name) for name in ("model", "budget", "max_steps", "check")}
    settings = load_settings(**flags)
    resumed = options.continue_last or options.resume is not None
    conversation = (
        load_conversation(find_conversation(root, options.resume)) if resumed else Conversation(root)
    )
    approvals = Approvals(asker(before_asking), options.yes, options.allow_risky, settings.allow_commands)
    return Session(conversation, IndexClient(root), settings, approvals, options.read_only)


class JsonView:
    def show(self, event: Event) -> None:
        print_json(event.to_json())

    def pause(self) -> None:
        """It redraws nothing."""


def show_turn(
    session: Session, view: TurnView | JsonView, question: str, pins: Pins, attached: str = ""
) -> Done:
    progress, retrieved, said = ProgressView(), False, set[str]()

    def show(event: Event) -> None:
        nonlocal retrieved
        progress.close()
        retrieved |= isinstance(event, Retrieved)
        if isinstance(event, Retrieved) and session.model is None and isinstance(view, TurnView):
            view.pause()
            show_context(session.conversation.root, event.context)
        else:
            view.show(event)

    def hear_service(update: api.Update) -> None:
        # Each search would repeat how far the vectors are.
        if isinstance(update, api.Notice) and update.message[:20] not in said:
            said.add(update.message[:20])
            progress.close()
            view.show(Notice(update.message))
        elif isinstance(update, api.Progress) and not retrieved:
            view.pause()
            progress(update)

    session.index.listener = hear_service
    try:
        return _drive(run_turn(session, question, pins, attached), show)
    finally:
        progress.close()
        view.pause()


def _drive(turn: Generator[Event, None, None], show: Callable[[Event], None]) -> Done:
    """Ctrl-C may land in the turn or in the view. Either way the turn gets to end in order."""
    interrupted = False
    try:
        while True:
            try:
                event = turn.throw(KeyboardInterrupt) if interrupted else next(turn)
                interrupted = False
                show(event)
                if isinstance(event, Done):
                    return event
            except KeyboardInterrupt:
                if interrupted:  # It came back out of the turn, which had not begun or was ending.
                    show(done := Done("cancelled"))
                    return done
                interrupted = True
    finally:
        turn.close()


def offer_to_wait(session: Session) -> None:
    """Jobs end with mc, but the user may want to look at a server that was just started."""
    servers = {job: ports for job in session.jobs.running() if (ports := job.ports())}
    if not servers or not has_terminal():
        return
    for job, ports in servers.items():
        warn(f"`{job.command}` is serving on http://localhost:{ports[0]}.")
    try:
        with open("/dev/tty", "w") as screen, open("/dev/tty", errors="replace") as keys:
            print("Keep it running? [y/N] ", end="", file=screen, flush=True)
            if keys.readline().strip().lower() in ("y", "yes"):
                warn("Ctrl-C stops it.")
                while any(job.is_running() for job in servers):
                    time.sleep(0.3)
    except KeyboardInterrupt:
        warn("")
