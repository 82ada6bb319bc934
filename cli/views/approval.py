"""Shows a proposed change at the terminal, and asks about it."""

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from agent.permissions.effects import Effect, Proposal
from agent.permissions.policy import Decision
from cli.views.diffs import coloured, patch
from cli.views.plain import inert
from cli.views.questions import Questions, reason_for_no


async def ask_approval(questions: Questions, proposal: Proposal) -> Decision:
    return await questions.decide(
        lambda console: _show(console, proposal),
        f"{proposal.agent} asks: {_question(proposal)}" if proposal.agent else _question(proposal),
        inert(_choices(proposal)),
        lambda line: _read_decision(line, proposal),
    )


def _choices(proposal: Proposal) -> str:
    if proposal.can_save_grants:
        return f"y, n [reason], a (always allow {proposal.grants_text}), r (and remember for this repository)"
    if proposal.grants:
        return f"y, n [reason], a (always allow {proposal.grants_text})"
    return "y, n [reason]"


def _read_decision(line: str, proposal: Proposal) -> Decision | None:
    """The decision in a typed line, or None if it is no clear answer."""
    if (reason := reason_for_no(line)) is not None:
        return Decision(approved=False, reason=reason)
    word = line.strip().lower().rstrip(",.:")
    if word in ("y", "yes"):
        return Decision(approved=True)
    if word in ("a", "always") and proposal.grants:
        return Decision(approved=True, always="conversation")
    if word in ("r", "remember") and proposal.can_save_grants:
        return Decision(approved=True, always="repository")
    return None


def _show(console: Console, proposal: Proposal) -> None:
    if change := proposal.change:
        diff = patch(change.path, change.before, change.after)
        console.print(
            coloured(diff) if diff else Text(inert(f"{change.path}: no text changes")), soft_wrap=True
        )
    elif proposal.effect is Effect.COMMAND:
        console.print(Syntax(inert(f"$ {proposal.subject}"), "bash", theme="ansi_dark", word_wrap=True))
        if proposal.location != ".":
            console.print(Text(inert(f"in {proposal.location}"), "dim"))
    else:
        console.print(Text(inert(proposal.subject)))
    for warning in proposal.warnings:
        console.print(Text(warning, "bold red"))


def _question(proposal: Proposal) -> str:
    if proposal.change:
        return "Create it?" if proposal.change.before is None else "Apply it?"
    if proposal.effect is Effect.COMMAND:
        return "Run it?"
    if proposal.effect is Effect.NOTE:
        return f"Keep this {proposal.location} note?"
    return "Call it?"
