"""What the agent asks at a terminal: to approve an edit or a command, and the model's own questions."""

from rich.console import Console
from rich.text import Text

from agent.permissions.effects import Effect, Proposal
from agent.permissions.policy import Decision, Question
from cli.render.diffs import print_diff
from cli.render.plain import escape_controls, one_line
from cli.render.prompter import Prompter, answer_word, parse_refusal
from cli.render.screen import escaped_text


async def ask_approval(prompter: Prompter, proposal: Proposal) -> Decision:
    prompter.screen.proposed_calls.add(proposal.call_id)
    return await prompter.choose(
        lambda console: _print_proposal(console, proposal),
        escape_controls(f"{proposal.agent} asks: " if proposal.agent else "") + one_line(_question(proposal)),
        escape_controls(_choices(proposal)),
        lambda line: _parse_decision(line, proposal),
    )


async def ask_question(prompter: Prompter, question: Question) -> str:
    """Put the model's question to the user. Return the chosen option, their own words, or "" for no answer."""
    options = {str(number): option for number, option in enumerate(question.options, 1)}

    def print_question(console: Console) -> None:
        console.print(escaped_text(question.text, "bold"))
        for number, option in options.items():
            console.print(Text.assemble((f"{number:>4}  ", "cyan"), one_line(option)))

    def parse(line: str) -> str | None:
        text = line.strip()
        return options.get(text) or (None if len(text) == 1 and text.isascii() else text)

    choices = f"1-{len(options)}, or your own words. Enter skips" if options else "Enter skips"
    return await prompter.choose(print_question, "Your answer?", choices, parse)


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
    if proposal.changes:
        for change in proposal.changes:
            print_diff(console, change)
    elif proposal.effect is Effect.COMMAND:
        from rich.syntax import Syntax  # Slow to import, and most turns ask nothing.

        console.print(
            Syntax(escape_controls(f"$ {proposal.subject}"), "bash", theme="ansi_dark", word_wrap=True)
        )
        if proposal.location != ".":
            console.print(escaped_text(f"in {proposal.location}", "dim"))
    else:
        console.print(escaped_text(proposal.subject))
        if proposal.effect is Effect.FETCH and proposal.location:
            console.print(escaped_text(f"redirected from {proposal.location}", "dim"))
    for warning in proposal.warnings:
        console.print(Text(warning, "bold red"))


def _question(proposal: Proposal) -> str:
    if len(proposal.changes) > 1:
        return f"Apply it to {len(proposal.changes)} files?"
    if proposal.changes:
        return "Create it?" if proposal.changes[0].before is None else "Apply it?"
    if proposal.effect is Effect.COMMAND:
        return "Run it?"
    if proposal.effect is Effect.NOTE:
        return f"Keep this {proposal.location} note?"
    if proposal.effect is Effect.FETCH and proposal.category:
        return f"Allow {proposal.category} in this conversation?"
    return "Call it?"
