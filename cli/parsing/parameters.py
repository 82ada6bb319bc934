"""The parameters that several groups of commands share."""

from typing import Annotated

import typer

from cli.parsing.completion import complete_model
from indexer.base.settings import DEFAULTS

_LARGEST_NUMBER = 100_000_000


def whole_number(text: str | int) -> int:
    return _number(str(text), least=0)


def positive_number(text: str | int) -> int:
    return _number(str(text), least=1)


def _number(text: str, least: int) -> int:
    if not (text.isdecimal() and least <= float(text) <= _LARGEST_NUMBER):
        raise typer.BadParameter(f"{text!r} is not a whole number from {least} to {_LARGEST_NUMBER:,}.")
    return int(text)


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
FilesOnly = Annotated[bool, typer.Option("-l", "--files-with-matches", help="Print only the files' paths.")]
Vimgrep = Annotated[bool, typer.Option("--vimgrep", help="Print path:line:column:text, for an editor.")]
Offset = Annotated[int, typer.Option(metavar="N", parser=whole_number, help="Lines to skip.")]
