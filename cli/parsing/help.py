"""A command's help: panels at a terminal, plain sections in a pipe. No text in it is read as markup.

typer's own layout gives every flag the type `<bool>`, as if it took a value, and has no place for examples.
"""

import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from typer._click import Command, Context, HelpFormatter
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

_EXAMPLES = "Examples"
_WIDEST = 100
_LONGEST_ALIGNED = 17  # A longer term widens the first column of its own panel only.


class _Row(NamedTuple):
    term: str
    meaning: str


class _Page(NamedTuple):
    usage: str
    description: str
    sections: dict[str, list[_Row]]
    examples: list[str]


def write_help(command: Command, ctx: Context, formatter: HelpFormatter) -> None:
    description, _, examples = (command.help or "").partition(f"{_EXAMPLES}:")
    page = _Page(
        usage=" ".join([ctx.command_path, *_usage_pieces(command)]),
        description=description.strip(),
        sections=_sections(command, ctx),
        examples=inspect.cleandoc(examples).splitlines(),
    )
    if sys.stdout.isatty():
        _write_panels(page, formatter)
    else:
        _write_plain(page, formatter)


def _usage_pieces(command: Command) -> Iterator[str]:
    yield "[OPTIONS]"
    for param in command.params:
        if isinstance(param, TyperArgument):
            yield _term(param) if param.required else f"[{_term(param)}]"
        elif isinstance(param, TyperOption) and param.required:
            yield _term(param)
    if isinstance(command, TyperGroup):
        yield "[COMMAND]"


def _sections(command: Command, ctx: Context) -> dict[str, list[_Row]]:
    sections = defaultdict(list)
    if isinstance(command, TyperGroup):
        for name, member in command.commands.items():
            assert isinstance(member, TyperCommand)
            summary = member.get_short_help_str(limit=_WIDEST)
            sections[member.rich_help_panel or "Commands"].append(_Row(name, summary))
    for param in command.get_params(ctx):
        if isinstance(param, TyperArgument):
            sections["Arguments"].append(_Row(_term(param), _meaning(param)))
        elif isinstance(param, TyperOption):
            sections[param.rich_help_panel or "Options"].append(_Row(_term(param), _meaning(param)))
    return sections


def _term(param: TyperArgument | TyperOption) -> str:
    """A parameter as the help names it: `QUERY...`, `--json` or `-m, --model MODEL`."""
    value = param.metavar or param.name.upper()
    if isinstance(param, TyperArgument):
        return value if param.nargs == 1 else f"{value}..."
    names = ", ".join(sorted(param.opts, key=len))
    return names if param.is_flag else f"{names} {value}"


def _meaning(param: TyperArgument | TyperOption) -> str:
    return f"{param.help} Default: {param.default}." if param.default else param.help or ""


def _write_plain(page: _Page, formatter: HelpFormatter) -> None:
    formatter.write(f"Usage: {page.usage}\n\n")
    formatter.write_text(page.description)
    for title, rows in page.sections.items():
        with formatter.section(title):
            formatter.write_dl(rows)
    with formatter.section(_EXAMPLES):
        for example in page.examples:
            formatter.write(f"  {example}\n")  # Never wrapped, so that it can be copied.


def _write_panels(page: _Page, formatter: HelpFormatter) -> None:
    from rich.console import Console
    from rich.panel import Panel
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _WIDEST)
    widths = [len(row.term) for rows in page.sections.values() for row in rows]
    term_width = max(width for width in widths if width <= _LONGEST_ALIGNED)
    with console.capture() as screen:
        console.print(Text.assemble(("Usage: ", "bold"), page.usage), end="\n\n")
        console.print(page.description, end="\n\n")
        for title, rows in page.sections.items():
            terms = Column(style="cyan", min_width=term_width, no_wrap=True)
            table = Table.grid(terms, Column(overflow="fold"), padding=(0, 2))
            for row in rows:
                table.add_row(*row)
            heading = Text(title, "bold not dim")
            console.print(Panel(table, title=heading, title_align="left", border_style="dim"))
        console.print(f"\n{_EXAMPLES}:", style="bold")
        for example in page.examples:
            console.print(f"  {example}", soft_wrap=True)
    formatter.write(screen.get())
