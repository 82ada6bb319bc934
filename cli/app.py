"""The typer app: mc's own options, and its commands in the groups that the help shows."""

import os
import sys
from collections.abc import Callable
from itertools import takewhile
from typing import Annotated

import typer

from cli.commands import (
    asking,
    code_review,
    configuring,
    connections,
    indexing,
    retrieval,
    reviewing,
    serving,
    sources,
    upkeep,
)
from cli.invocation import Invocation
from cli.parsing.classes import Command, Group
from cli.views.plain import say
from indexer import __version__
from indexer.common.errors import UsageError

GROUPS: dict[str, list[Callable[..., int | None]]] = {
    "Work with the agent": [asking.ask, asking.chat, code_review.review],
    "Review its work": [reviewing.diff, reviewing.undo, reviewing.redo, reviewing.history],
    "Find code": [retrieval.search, retrieval.grep, retrieval.symbol, retrieval.context, retrieval.eval],
    "See how it connects": [connections.refs, connections.impact],
    "Run the index": [indexing.index, indexing.status, indexing.stop, sources.sources],
    "Serve other programs": [serving.mcp, serving.acp, serving.lsp],
    "Set up": [configuring.config, configuring.auth, configuring.approvals, configuring.trust],
    "Check and tidy": [upkeep.doctor, upkeep.clean, upkeep.prune],
}


def _show_version(asked: bool) -> None:
    if asked:
        say(f"mc {__version__}")
        raise typer.Exit


def _mc(
    ctx: typer.Context,
    directory: Annotated[str, typer.Option("-C", metavar="DIR", help="Start from this folder.")] = "",
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A coding agent with a live index of your repository.

    With no command, or with one quoted request, mc opens a chat. `mc COMMAND -h` explains a command.

    Examples:
      mc "fix the retry delay"
      mc search "where are refunds issued"
      mc config model ollama:qwen3:8b
      mc ask "add a test for partial refunds"
    """
    if ctx.invoked_subcommand is None:
        typer.echo(ctx.get_help())


def build_app() -> Group:
    app = typer.Typer(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback(invoke_without_command=True)(_mc)
    for title, commands in GROUPS.items():
        for command in commands:
            app.command(cls=Command, rich_help_panel=title)(command)
    group = typer.main.get_command(app)
    assert isinstance(group, Group)
    return group


def parse(arguments: list[str]) -> Invocation:
    """Exits where typer itself has the answer: the help, the version and completion."""
    try:
        outcome = build_app().main(arguments, _program_name(), standalone_mode=False)
    except typer.TyperException as error:
        ctx = getattr(error, "ctx", None)
        command = ctx.command_path if ctx else _program_name()
        message = error.format_message().replace(": Value error, ", ": ", 1)  # pydantic's own preamble.
        raise UsageError(f"{message}\nTry `{command} --help`.") from None
    if not isinstance(outcome, Invocation):
        sys.stdout.flush()
        sys.exit(outcome)
    return outcome


def asks_for_events(arguments: list[str]) -> bool:
    """Whether a line is `mc ask --json`, even if it does not parse."""
    app = build_app()
    operands = app.read_line(typer.Context(app), arguments).operands
    return operands[:1] == ["ask"] and "--json" in takewhile(lambda word: word != "--", arguments)


def _program_name() -> str:
    """Completion is installed under this name, and `mc` may be another program."""
    return "mini-cursor" if os.path.basename(sys.argv[0]) == "mini-cursor" else "mc"
