"""Options and arguments that several commands share, with their value parsers and shell completions.

A completion never starts a service or contacts a server. zsh and fish pass a candidate's description through
rich and `eval`, so a description must never contain the user's text.
"""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cli.inputs import expand_user_path
from indexer.common.errors import McError
from indexer.common.lenient_json import LenientJson
from indexer.common.roots import find_root
from indexer.common.settings import DEFAULTS, EFFORTS
from indexer.common.source_names import ALL_SOURCES, BUILT_IN_SOURCES, added_sources

_MAX_NUMBER = 100_000_000

# Options that the help lists in a panel of their own.
approval_option = partial(typer.Option, rich_help_panel="Approvals")
context_option = partial(typer.Option, rich_help_panel="Context")
filter_option = partial(typer.Option, rich_help_panel="Filters")


def non_negative_int(text: str | int) -> int:
    return _parse_number(str(text), minimum=0)


def positive_int(text: str | int) -> int:
    return _parse_number(str(text), minimum=1)


def _parse_number(text: str, minimum: int) -> int:
    if not (text.isdecimal() and minimum <= float(text) <= _MAX_NUMBER):
        raise typer.BadParameter(f"{text!r} is not a whole number from {minimum} to {_MAX_NUMBER:,}.")
    return int(text)


def _parse_effort(text: str) -> str:
    if text.lower() not in EFFORTS:
        raise typer.BadParameter(f"{text!r} is not one of {', '.join(EFFORTS)}.")
    return text.lower()


def _parse_dollars(text: str) -> float:
    amount = LenientJson(text.removeprefix("$")).number
    if amount is None:
        raise typer.BadParameter(f"{text!r} is not an amount of US dollars, such as 0.50.")
    return amount


def complete_provider() -> list[str]:
    from agent.models.providers import PROVIDERS

    return list(PROVIDERS)


def complete_model(incomplete: str) -> list[str]:
    prefixes = [f"{name}:" for name in complete_provider() if name.startswith(incomplete)]
    if len(prefixes) == 1:  # A shell adds a space after a single candidate, but the name must follow.
        prefixes.append(f"{prefixes[0]}NAME")
    return prefixes


def complete_conversation(ctx: typer.Context) -> list[tuple[str, str]]:
    from agent.conversation.storage import conversation_files

    try:
        return [
            (file.stem, f"{datetime.fromtimestamp(file.stat().st_mtime):%Y-%m-%d %H:%M}")
            for file in conversation_files(_completion_root(ctx))
        ]
    except OSError:  # An error message would appear in the middle of the user's line.
        return []


def complete_added_source(ctx: typer.Context) -> list[str]:
    try:
        return list(added_sources(_completion_root(ctx)))
    except (OSError, McError):
        return []


def _complete_source(ctx: typer.Context) -> list[str]:
    return [*complete_added_source(ctx), *BUILT_IN_SOURCES, ALL_SOURCES]


def _completion_root(ctx: typer.Context) -> Path:
    return find_root(expand_user_path(ctx.find_root().params["directory"]))


QuestionArgument = Annotated[
    list[str], typer.Argument(metavar="QUESTION", help="Any text, or - to read standard input.")
]
BaseArgument = Annotated[
    str, typer.Argument(metavar="BASE", help="A branch or a commit. Default: the last commit.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="PROVIDER:NAME, or a name at OPENAI_BASE_URL.",
        autocompletion=complete_model,
    ),
]
EffortOption = Annotated[
    str | None,
    typer.Option(
        metavar="LEVEL",
        parser=_parse_effort,
        autocompletion=lambda: list(EFFORTS),
        help="How hard the model thinks: none, low, medium or high.",
    ),
]
MaxCostOption = Annotated[
    float | None,
    typer.Option(metavar="USD", parser=_parse_dollars, help="Send no more requests once this much is spent."),
]
AutoFlag = Annotated[
    bool, approval_option("--auto", help="Edit and run commands without asking, in a sandbox.")
]
BudgetOption = Annotated[
    int | None,
    context_option(
        metavar="TOKENS",
        parser=non_negative_int,
        help=f"The most code to retrieve; 0 for none. Default: {DEFAULTS['budget']}, or as configured.",
    ),
]
FileOption = Annotated[
    list[str] | None,
    context_option(
        "--file", metavar="PATH[:A-B]", help="Always send this file, or these lines of it. Repeatable."
    ),
]
PathOption = Annotated[
    list[str] | None,
    filter_option("--path", metavar="GLOB", help="Only this file, folder or glob. Repeatable."),
]
ExcludeOption = Annotated[
    list[str] | None,
    filter_option("--exclude", metavar="GLOB", help="Not this file, folder or glob. Repeatable."),
]
SourceOption = Annotated[
    str,
    filter_option(
        "--source",
        metavar="NAME",
        help="Search this source instead: dependencies, commits, conversations, an added repository, or all.",
        autocompletion=_complete_source,
    ),
]
FilesOnlyFlag = Annotated[
    bool, typer.Option("-l", "--files-with-matches", help="Print only the files' paths.")
]
VimgrepFlag = Annotated[bool, typer.Option("--vimgrep", help="Print path:line:column:text, for an editor.")]
LimitOption = Annotated[
    int | None, typer.Option(metavar="N", parser=positive_int, help="Lines on a page. Default: all.")
]
OffsetOption = Annotated[int, typer.Option(metavar="N", parser=non_negative_int, help="Lines to skip.")]
