"""`mc ask`, `mc chat` and `mc review`."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from cli.commands.options import (
    AutoFlag,
    BaseArgument,
    BudgetOption,
    EffortOption,
    FileOption,
    JsonFlag,
    MaxCostOption,
    ModelOption,
    QuestionArgument,
    approval_option,
    complete_conversation,
    context_option,
    positive_int,
)
from cli.invocation import AgentOptions
from cli.process import discard_output
from indexer.common.settings import DEFAULTS
from indexer.common.text import replace_surrogates


def _approval_flag(*names: str, help: str) -> object:
    return Annotated[bool, approval_option(*names, help=help)]


# The typer declaration of each field of `AgentOptions`.
_AGENT_OPTIONS = {
    "model": ModelOption,
    "check": Annotated[
        str | None, typer.Option(metavar="COMMAND", help="A command that must succeed after edits.")
    ],
    "max_steps": Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=positive_int,
            help=f"Model requests in a turn. Default: {DEFAULTS['max_steps']}, or as configured.",
        ),
    ],
    "effort": EffortOption,
    "max_cost": MaxCostOption,
    "files": FileOption,
    "images": Annotated[
        list[str] | None, context_option("--image", metavar="PATH", help="Attach an image. Repeatable.")
    ],
    "budget": BudgetOption,
    "continue_last": Annotated[
        bool, context_option("--continue", "-c", help="Continue the last conversation.")
    ],
    "resume": Annotated[
        str | None,
        context_option(
            metavar="ID", help="Continue this conversation.", autocompletion=complete_conversation
        ),
    ],
    "worktree": Annotated[
        str | None, typer.Option(metavar="NAME", help="Work in a git worktree, on a branch of this name.")
    ],
    "plan": _approval_flag("--plan", help="Propose a plan, and change nothing until you accept it."),
    "auto": AutoFlag,
    "yes": _approval_flag("--yes", "-y", help="Approve writes and commands, with no sandbox."),
    "allow_risky": _approval_flag("--allow-risky", help="Let --auto or --yes cover high-risk commands."),
    "read_only": _approval_flag("--read-only", help="Offer no tools that write or run commands."),
}


def _with_agent_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Present a command's `options` parameter to typer as one option for each field of `AgentOptions`."""

    @wraps(command)
    def run(**arguments: Any) -> int | None:
        given = {name: arguments.pop(name) for name in AgentOptions._fields if name in arguments}
        return command(AgentOptions(**given), **arguments)

    _, *parameters = inspect.signature(command).parameters.values()
    parameters += [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=_AGENT_OPTIONS[name]
        )
        for name, default in AgentOptions._field_defaults.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


@_with_agent_options
def ask(
    options: AgentOptions,
    question: QuestionArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON event a line.")] = False,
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
    from cli.commands.run_agent import run_ask

    try:
        status = run_ask(question, options, as_json)
        sys.stdout.flush()
    except BrokenPipeError:  # Unlike a listing, a turn that is cut short has failed.
        discard_output()
        return 1
    return status


@_with_agent_options
def chat(
    options: AgentOptions,
    request: Annotated[str, typer.Argument(metavar="REQUEST", help="The first request, in quotes.")] = "",
) -> None:
    """Start an interactive conversation.

    Plain `mc` at a terminal does the same. Type /help there for its commands.

    Examples:
      mc chat --model ollama:qwen3:8b
      mc chat --continue
      mc chat --plan "add partial refunds"
      mc chat --auto --worktree refunds
    """
    from cli.chat.launch import launch_chat

    launch_chat(options, replace_surrogates(request))


def review(
    base: BaseArgument = "",
    model: ModelOption = None,
    effort: EffortOption = None,
    max_cost: MaxCostOption = None,
    focus: Annotated[str, typer.Option(metavar="TEXT", help="What to look for above all.")] = "",
    fail_on: Annotated[
        Literal["high", "medium", "low"] | None,
        typer.Option(
            case_sensitive=False,
            metavar="SEVERITY",
            help="Exit with 1 on a finding this severe: high, medium or low.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> int:
    """Have the model review a change.

    The change is all that is not committed, or all the work since BASE. The model gets the diff, the
    callers that were not changed, and the tests that reach it. It changes nothing.

    Examples:
      mc review
      mc review main --focus "SQL injection"
      mc review origin/main --fail-on high --json
    """
    from cli.commands.run_agent import run_review

    options = AgentOptions(model=model, effort=effort, max_cost=max_cost, read_only=True)
    return run_review(base, replace_surrogates(focus), fail_on, options, as_json)
