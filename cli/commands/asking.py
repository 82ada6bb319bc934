"""`mc ask` and `mc chat`."""

import sys
from typing import Annotated

import typer

from cli.parsing.completion import complete_conversation
from cli.parsing.parameters import Budget, Effort, Files, MaxCost, Model, Question, positive_number
from cli.process import discard_output
from cli.terminal.options import AgentOptions
from cli.views.plain import print_json
from indexer.common.settings import DEFAULTS
from indexer.common.text import replace_surrogates


def _refuse_two_conversations(ctx: typer.Context, param: typer.CallbackParam, value: object) -> object:
    """The callback of both `--continue` and `--resume`, since either may be read last."""
    given = {**ctx.params, param.name: value}
    if given.get("continue_last") and given.get("resume") is not None:
        raise typer.BadParameter("give either --continue or --resume.")
    return value


Events = Annotated[bool, typer.Option("--json", help="Print one JSON event a line.")]
Check = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="Must pass when a turn has changed files.")
]
MaxSteps = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        parser=positive_number,
        help=f"Model requests in a turn. Default: {DEFAULTS['max_steps']}, or as set.",
    ),
]
Images = Annotated[
    list[str] | None,
    typer.Option(
        "--image", metavar="PATH", help="Attach an image. Repeat it for several.", rich_help_panel="Context"
    ),
]
Plan = Annotated[
    bool,
    typer.Option(
        "--plan", help="Propose a plan, and change nothing until you accept it.", rich_help_panel="Approvals"
    ),
]
Auto = Annotated[
    bool,
    typer.Option("--auto", help="Edit and run commands unasked, in a sandbox.", rich_help_panel="Approvals"),
]
Yes = Annotated[
    bool,
    typer.Option(
        "--yes", "-y", help="Approve writes and commands, with no sandbox.", rich_help_panel="Approvals"
    ),
]
AllowRisky = Annotated[
    bool,
    typer.Option(
        "--allow-risky", help="Let --auto or --yes cover high-risk commands.", rich_help_panel="Approvals"
    ),
]
ReadOnly = Annotated[
    bool, typer.Option("--read-only", help="Withhold writes and commands.", rich_help_panel="Approvals")
]
Continue = Annotated[
    bool,
    typer.Option(
        "--continue",
        "-c",
        help="Go on with the last conversation.",
        callback=_refuse_two_conversations,
        rich_help_panel="Context",
    ),
]
Resume = Annotated[
    str | None,
    typer.Option(
        metavar="ID",
        help="Go on with this conversation.",
        callback=_refuse_two_conversations,
        autocompletion=complete_conversation,
        rich_help_panel="Context",
    ),
]


def ask(
    question: Question,
    model: Model = None,
    check: Check = None,
    max_steps: MaxSteps = None,
    as_json: Events = False,
    effort: Effort = None,
    max_cost: MaxCost = None,
    files: Files = None,
    images: Images = None,
    budget: Budget = None,
    continue_last: Continue = False,
    resume: Resume = None,
    plan: Plan = False,
    auto: Auto = False,
    yes: Yes = False,
    allow_risky: AllowRisky = False,
    read_only: ReadOnly = False,
) -> int:
    """Ask a question or give a task.

    Piped input is attached. With no model named, mc shows the code it found.

    Examples:
      mc ask "how are refunds issued?"
      mc ask --auto --check "pytest -q" "round fees to whole cents"
      pytest 2>&1 | mc ask "why does this fail?"
      mc ask --image shot.png "why is the button cut off?"
      mc ask --continue "now add a test"
    """
    from cli.terminal.ask import ask_once

    options = AgentOptions(
        model=model,
        budget=budget,
        max_steps=max_steps,
        check=check,
        files=tuple(files or ()),
        images=tuple(images or ()),
        effort=effort,
        max_cost=max_cost,
        plan=plan,
        auto=auto,
        yes=yes,
        allow_risky=allow_risky,
        read_only=read_only,
        continue_last=continue_last,
        resume=resume,
    )
    try:
        status = ask_once(question, options, as_json)
        sys.stdout.flush()
    except BrokenPipeError:  # Unlike a listing, a turn that is cut short has failed.
        discard_output()
        return 1
    return status


def chat(
    request: Annotated[str, typer.Argument(metavar="[REQUEST]", help="The first request, in quotes.")] = "",
    model: Model = None,
    check: Check = None,
    max_steps: MaxSteps = None,
    effort: Effort = None,
    max_cost: MaxCost = None,
    files: Files = None,
    images: Images = None,
    budget: Budget = None,
    continue_last: Continue = False,
    resume: Resume = None,
    plan: Plan = False,
    auto: Auto = False,
    yes: Yes = False,
    allow_risky: AllowRisky = False,
    read_only: ReadOnly = False,
) -> None:
    """Hold a conversation.

    Plain `mc` at a terminal does the same. Type /help there for its commands.

    Examples:
      mc chat --model ollama:qwen3:8b
      mc chat --continue
      mc chat --plan "add partial refunds"
    """
    from cli.terminal.chat.opening import hold_chat

    options = AgentOptions(
        model=model,
        budget=budget,
        max_steps=max_steps,
        check=check,
        files=tuple(files or ()),
        images=tuple(images or ()),
        effort=effort,
        max_cost=max_cost,
        plan=plan,
        auto=auto,
        yes=yes,
        allow_risky=allow_risky,
        read_only=read_only,
        continue_last=continue_last,
        resume=resume,
    )
    hold_chat(options, replace_surrogates(request))


def print_failed_turn(message: str) -> None:
    """The events of a turn that could not begin. A reader of `--json` can count on `done` coming last."""
    from agent.events import Done, Failure

    try:
        print_json(Failure(message).to_json())
        print_json(Done("error").to_json())
    except BrokenPipeError:  # The first failure is the one to report.
        discard_output()
