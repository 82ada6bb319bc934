"""Shows a proposed edit or command, and asks the user to approve it."""

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from agent.permissions.effects import Effect, Proposal
from agent.permissions.policy import Decision
from cli.render.diffs import colorize_diff
from cli.render.plain import escape_controls
from cli.render.prompter import Prompter, answer_word, parse_refusal
from cli.render.screen import escaped_text
from indexer.common.line_diff import unified_diff


async def ask_approval(prompter: Prompter, proposal: Proposal) -> Decision:
    return await prompter.choose(
        lambda console: _print_proposal(console, proposal),
        f"{proposal.agent} asks: {_question(proposal)}" if proposal.agent else _question(proposal),
        escape_controls(_choices(proposal)),
        lambda line: _parse_decision(line, proposal),
    )


def _choices(proposal: Proposal) -> str:
    if proposal.can_save_grants:
        return f"y, n [reason], a (always allow {proposal.grants_text}), r (and remember for this repository)"
    if proposal.grants:
        return f"y, n [reason], a (always allow {proposal.grants_text})"
    return "y, n [reason]"


def _parse_decision(line: str, proposal: Proposal) -> Decision | None:
    """Return the decision in a typed line, or None if it is not a clear answer."""
    if (reason := parse_refusal(line)) is not None:
        return Decision(approved=False, reason=reason)
    word = answer_word(line)
    if word in ("y", "yes"):
        return Decision(approved=True)
    if word in ("a", "always") and proposal.grants:
        return Decision(approved=True, always="conversation")
    if word in ("r", "remember") and proposal.can_save_grants:
        return Decision(approved=True, always="repository")
    return None


def _print_proposal(console: Console, proposal: Proposal) -> None:
    if change := proposal.change:
        diff = unified_diff(change.path, change.before, change.after)
        console.print(
            colorize_diff(diff) if diff else escaped_text(f"{change.path}: no text changes"), soft_wrap=True
        )
    elif proposal.effect is Effect.COMMAND:
        console.print(
            Syntax(escape_controls(f"$ {proposal.subject}"), "bash", theme="ansi_dark", word_wrap=True)
        )
        if proposal.location != ".":
            console.print(escaped_text(f"in {proposal.location}", "dim"))
    else:
        console.print(escaped_text(proposal.subject))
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
