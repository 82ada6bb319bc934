"""The typer app: the list of commands, mc's own options, and three parsing rules that typer lacks."""

import inspect
import os
import re
import sys
from collections.abc import Callable
from itertools import takewhile
from typing import Annotated, Any

import typer
from typer import _click
from typer._click.parser import _OptionParser, _ParsingState
from typer.core import TyperCommand, TyperGroup, TyperOption

from cli.commands import agent, clean, config, doctor, history, index, permissions, search, servers, undo
from cli.invocation import Invocation
from cli.process import is_interactive
from cli.render.plain import say
from indexer import __version__
from indexer.common.errors import UsageError

COMMANDS_BY_HEADING: dict[str, list[Callable[..., int | None]]] = {
    "Work with the agent": [agent.ask, agent.chat, agent.review],
    "Review its work": [undo.diff, undo.undo, undo.redo, history.history],
    "Find code": [search.search, search.grep, search.symbol, search.context, search.eval],
    "Follow references": [search.refs, search.impact],
    "Manage the index": [index.index, index.status, index.stop, index.sources],
    "Serve other programs": [servers.mcp, servers.acp, servers.lsp],
    "Set up": [config.config, config.auth, permissions.approvals, permissions.trust],
    "Check and clean up": [doctor.doctor, clean.clean, clean.prune],
}
_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")


def parse(arguments: list[str]) -> Invocation:
    """Parse a command line. Exit if typer answers it itself: help, the version or shell completion."""
    try:
        outcome = build_app().main(arguments, _program_name(), standalone_mode=False)
    except typer.TyperException as error:
        ctx = getattr(error, "ctx", None)
        command = ctx.command_path if ctx else _program_name()
        message = error.format_message().replace(": Value error, ", ": ", 1)  # Drops pydantic's prefix.
        raise UsageError(f"{message}\nTry `{command} --help`.") from None
    if not isinstance(outcome, Invocation):
        sys.stdout.flush()
        sys.exit(outcome)
    return outcome


def is_ask_json(arguments: list[str]) -> bool:
    """Return whether a command line is `mc ask --json`, even if it has errors."""
    app = build_app()
    lenient = typer.Context(app, resilient_parsing=True, ignore_unknown_options=True)
    _, rest, _ = app.make_parser(lenient).parse_args(list(arguments))
    command = next((word for word in rest if not word.startswith("-")), None)
    return command == "ask" and "--json" in takewhile(lambda word: word != "--", arguments)


def build_app() -> TyperGroup:
    use_rich_help = sys.stdout.isatty()
    app = typer.Typer(
        cls=_RootGroup,
        context_settings={"help_option_names": ["-h", "--help"]},
        rich_markup_mode="rich" if use_rich_help else None,
    )
    app.callback(invoke_without_command=True, **_help_texts(_root_command, use_rich_help))(_root_command)
    for heading, commands in COMMANDS_BY_HEADING.items():
        for command in commands:
            texts = _help_texts(command, use_rich_help)
            app.command(cls=_Subcommand, rich_help_panel=heading, **texts)(command)
    group = typer.main.get_command(app)
    assert isinstance(group, TyperGroup)
    return group


def _show_version(is_requested: bool) -> None:
    if is_requested:
        say(f"mc {__version__}")
        raise typer.Exit


def _root_command(
    ctx: typer.Context,
    directory: Annotated[
        str, typer.Option("-C", metavar="DIR", help="Start from this folder.", show_default=False)
    ] = "",
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> Invocation | None:
    """A coding agent with a live index of your repository.

    With no command, or with one quoted request, mc opens a chat. `mc COMMAND -h` explains a command.

    Examples:
      mc "fix the retry delay"
      mc search "where are refunds issued"
      mc config model ollama:qwen3:8b
      mc ask "add a test for partial refunds"
    """
    if ctx.invoked_subcommand is None:
        if is_interactive():
            return Invocation(directory, agent.chat, {})
        typer.echo(ctx.get_help())
    return None


def _help_texts(command: Callable[..., object], use_rich_help: bool) -> dict[str, Any]:
    """Split a docstring into a description that typer wraps, and examples that keep their line breaks."""
    description, heading, examples = (inspect.getdoc(command) or "").partition("Examples:")
    no_wrap_marker = "" if use_rich_help else "\b\n"
    return {
        "help": re.sub(r"(?<!\n)\n(?!\n)", " ", description.strip()),
        "epilog": f"\n{no_wrap_marker}{heading}{examples}",
    }


def _program_name() -> str:
    """Return the name that completion is installed under. `mc` may belong to another program."""
    return "mini-cursor" if os.path.basename(sys.argv[0]) == "mini-cursor" else "mc"


class _FreeTextParser(_OptionParser):
    """typer's parser, with three more rules.

    - A negative number or a word with a space in it is text, as in `mc search "--force is ignored"`.
    - An option never takes another option as its value, or `--check --read-only` would allow writes.
    - An option whose metavar ends in `...` takes all the following words, as in `--delete A B`.
    """

    def _process_opts(self, arg: str, state: _ParsingState) -> None:
        if not self._is_option(arg):
            if self.allow_interspersed_args:
                state.largs.append(arg)
            else:
                state.rargs[:0] = ["--", arg]
            return
        following = list(state.rargs)
        super()._process_opts(arg, state)
        if len(state.rargs) == len(following):  # It was a flag, or had its value attached.
            return
        if self._is_option(following[0]):
            raise _click.exceptions.BadOptionUsage(arg, f"Option {arg!r} requires an argument.", self.ctx)
        takes_many = (state.order[-1].metavar or "").endswith("...")
        if takes_many and state.rargs and not self._is_option(state.rargs[0]):
            state.rargs.insert(0, arg)

    def _is_option(self, word: str) -> bool:
        if word.partition("=")[0] in self._long_opt or word[:2] in self._short_opt:
            return True
        is_text = word == "-" or " " in word or _NEGATIVE_NUMBER.fullmatch(word)
        return word.startswith("-") and not is_text


class _BaseCommand(_click.Command):
    def make_parser(self, ctx: _click.Context) -> _OptionParser:
        parser = _FreeTextParser(ctx)
        for param in self.get_params(ctx):
            param.add_to_parser(parser, ctx)
        return parser

    def get_params(self, ctx: _click.Context) -> list[_click.Parameter]:
        params = super().get_params(ctx)
        for param in params:
            if isinstance(param, TyperOption) and param.is_flag:
                param.metavar = ""  # typer's panels would show `<bool>`, as if the flag took a value.
        return params


class _Subcommand(_BaseCommand, TyperCommand):
    def invoke(self, ctx: _click.Context) -> Invocation:
        """Return the call instead of making it, since typer would choose its own exit statuses for errors."""
        assert self.callback
        return Invocation(ctx.find_root().params["directory"], self.callback, ctx.params)


class _RootGroup(_BaseCommand, TyperGroup):
    def resolve_command(
        self, ctx: _click.Context, args: list[str]
    ) -> tuple[str | None, _click.Command | None, list[str]]:
        """Read `mc "fix the delay"` as `mc chat "fix the delay"`. No command's name has a space in it."""
        is_request = len(args[0].split()) > 1 and is_interactive()
        return super().resolve_command(ctx, ["chat", *args] if is_request else args)
