"""Shows a proposed change and asks about it, on the terminal itself even when input is piped."""

import os
import termios
from collections.abc import Callable

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from agent.permissions.policy import Decision, Proposal
from cli.views.diffs import coloured, patch
from cli.views.plain import inert

_ALWAYS = {"edit": "edits", "command": "commands", "note": "notes", "tool": "tools"}


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return any(map(os.isatty, (0, 1, 2)))


def asker(before_asking: Callable[[], None]) -> Callable[[Proposal], Decision] | None:
    def ask(proposal: Proposal) -> Decision:
        before_asking()
        with open("/dev/tty", "w", errors="replace") as screen, open("/dev/tty", errors="replace") as keys:
            console = Console(file=screen)
            termios.tcflush(keys, termios.TCIFLUSH)  # What was typed ahead is no answer to this.
            question = _show(console, proposal)
            always = "" if proposal.risk else f", a (always allow {_ALWAYS[proposal.kind]})"
            while True:
                console.print(
                    Text.assemble((question, "bold"), (f" y, n [reason]{always} > ", "dim")), end=""
                )
                line = keys.readline()
                word, _, reason = line.strip().partition(" ")
                word = word.lower().rstrip(",.:")
                if not line or word in ("n", "no"):
                    return Decision(False, reason.strip())
                if not reason and (word in ("y", "yes") or (always and word in ("a", "always"))):
                    return Decision(True, always=word.startswith("a"))

    return ask if has_terminal() else None


def _show(console: Console, proposal: Proposal) -> str:
    """Returns the question to ask."""
    console.print()
    if proposal.kind == "edit":
        diff = patch(proposal.subject, proposal.before, proposal.after)
        console.print(
            coloured(diff) if diff else Text(inert(f"{proposal.subject}: no text changes")), soft_wrap=True
        )
        return "Create it?" if proposal.before is None else "Apply it?"
    if proposal.kind == "command":
        console.print(Syntax(inert(f"$ {proposal.subject}"), "bash", theme="ansi_dark", word_wrap=True))
        if proposal.place != ".":
            console.print(Text(inert(f"in {proposal.place}"), "dim"))
        if proposal.risk:
            console.print(Text(f"Careful: this command {proposal.risk}.", "bold red"))
        return "Run it?"
    console.print(Text(inert(proposal.subject)))
    return f"Keep this {proposal.place} note?" if proposal.kind == "note" else "Call it?"
