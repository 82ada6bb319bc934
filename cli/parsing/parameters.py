"""The parameters that several groups of commands share."""

from typing import Annotated

import typer

from cli.parsing.completion import complete_model, complete_source
from indexer.common.lenient_json import LenientJson
from indexer.common.settings import DEFAULTS, EFFORTS

_LARGEST_NUMBER = 100_000_000


def whole_number(text: str | int) -> int:
    return _number(str(text), least=0)


def positive_number(text: str | int) -> int:
    return _number(str(text), least=1)


def _number(text: str, least: int) -> int:
    if not (text.isdecimal() and least <= float(text) <= _LARGEST_NUMBER):
        raise typer.BadParameter(f"{text!r} is not a whole number from {least} to {_LARGEST_NUMBER:,}.")
    return int(text)


def _effort(text: str) -> str:
    if text.lower() not in EFFORTS:
        raise typer.BadParameter(f"{text!r} is not one of {', '.join(EFFORTS)}.")
    return text.lower()


def _dollars(text: str) -> float:
    amount = LenientJson(text.removeprefix("$")).number
    if amount is None:
        raise typer.BadParameter(f"{text!r} is not an amount of US dollars, such as 0.50.")
    return amount


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Question = Annotated[
    list[str], typer.Argument(metavar="QUESTION", help="Any text, or - to read standard input.")
]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="PROVIDER:NAME, or a name at OPENAI_BASE_URL.",
        autocompletion=complete_model,
    ),
]
Effort = Annotated[
    str | None,
    typer.Option(
        metavar="LEVEL",
        parser=_effort,
        autocompletion=lambda: list(EFFORTS),
        help="How hard the model thinks: none, low, medium or high.",
    ),
]
MaxCost = Annotated[
    float | None,
    typer.Option(metavar="USD", parser=_dollars, help="Send no more requests once this much is spent."),
]
Budget = Annotated[
    int | None,
    typer.Option(
        metavar="TOKENS",
        parser=whole_number,
        help=f"The most code to retrieve; 0 for none. Default: {DEFAULTS['budget']}, or as set.",
        rich_help_panel="Context",
    ),
]
Files = Annotated[
    list[str] | None,
    typer.Option(
        "--file",
        metavar="PATH[:A-B]",
        help="Always send this file, or these lines of it. Repeat it for several.",
        rich_help_panel="Context",
    ),
]
Paths = Annotated[
    list[str] | None,
    typer.Option(
        "--path",
        metavar="GLOB",
        help="Only this file, folder or glob. Repeatable.",
        rich_help_panel="Filters",
    ),
]
Excludes = Annotated[
    list[str] | None,
    typer.Option(
        "--exclude",
        metavar="GLOB",
        help="Not this file, folder or glob. Repeatable.",
        rich_help_panel="Filters",
    ),
]
Source = Annotated[
    str,
    typer.Option(
        "--source",
        metavar="NAME",
        help="Look there instead: dependencies, commits, conversations, an added repository, or all.",
        autocompletion=complete_source,
        rich_help_panel="Filters",
    ),
]
FilesOnly = Annotated[bool, typer.Option("-l", "--files-with-matches", help="Print only the files' paths.")]
Vimgrep = Annotated[bool, typer.Option("--vimgrep", help="Print path:line:column:text, for an editor.")]
Offset = Annotated[int, typer.Option(metavar="N", parser=whole_number, help="Lines to skip.")]
