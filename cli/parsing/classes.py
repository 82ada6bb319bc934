"""typer's command and group, with mc's spellings and mc's layout of the help."""

import os

from typer._click import Command as BaseCommand
from typer._click import Context, HelpFormatter
from typer.core import TyperCommand, TyperGroup, TyperOption

from cli.invocation import Invocation
from cli.parsing.help import write_help
from cli.parsing.spelling import Line, Takes, read_line


class _Conventions(BaseCommand):
    def read_line(self, ctx: Context, arguments: list[str]) -> Line:
        known = {name: _takes(option) for option in self._options(ctx) for name in option.opts}
        return read_line(arguments, known, options_first=not self.allow_interspersed_args)

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        line = self.read_line(ctx, args)
        if ctx.resilient_parsing:  # The shell is completing the line, so its last option may be open.
            return super().parse_args(ctx, line.spelled_out())
        for option in self._options(ctx):
            if option.is_eager and any([name] in line.options for name in option.opts):
                return super().parse_args(ctx, option.opts[:1])  # --help answers whatever else is wrong.
        if line.lacking_value:
            ctx.fail(f"Option {line.lacking_value[0]!r} needs a value.")
        return super().parse_args(ctx, line.spelled_out())

    def format_help(self, ctx: Context, formatter: HelpFormatter) -> None:
        write_help(self, ctx, formatter)

    def _options(self, ctx: Context) -> list[TyperOption]:
        return [param for param in self.get_params(ctx) if isinstance(param, TyperOption)]


class Command(_Conventions, TyperCommand):
    def invoke(self, ctx: Context) -> Invocation:
        """Hands the call back unmade, since typer would put its own exit statuses on what it raises."""
        assert self.callback
        return Invocation(ctx.find_root().params["directory"], self.callback, ctx.params)


class Group(_Conventions, TyperGroup):
    def read_line(self, ctx: Context, arguments: list[str]) -> Line:
        line = super().read_line(ctx, arguments)
        at_terminal = os.isatty(0) and os.isatty(1)
        if not line.operands and at_terminal:
            line.operands.append("chat")
        elif line.operands and len(line.operands[0].split()) > 1 and at_terminal:
            line.operands.insert(0, "chat")  # No command has a space in it, so this is a request.
        return line


def _takes(option: TyperOption) -> Takes:
    """An option takes several words where its help says so, as in `--delete ID...`."""
    if option.is_flag:
        return Takes.NOTHING
    return Takes.SEVERAL if (option.metavar or "").endswith("...") else Takes.ONE
