"""How a command line is split into options and text."""

import pytest
import typer
from typer import _click

from cli.commands.app import build_app, parse
from cli.invocation import AgentOptions
from indexer.common.errors import UsageError


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (["search", "-k1", "-x marks it", "-1"], {"limit": 1, "query": ["-x marks it", "-1"]}),
        (["search", "--force is ignored"], {"query": ["--force is ignored"]}),
        (["search", "late", "--path=my folder", "fee"], {"paths": ["my folder"], "query": ["late", "fee"]}),
        (["search", "--path=-h", "--", "--json"], {"paths": ["-h"], "query": ["--json"], "as_json": False}),
        (["ask", "-ycm", "-1", "go"], {"yes": True, "continue_last": True, "model": "-1"}),
        (["history", "--delete", "A", "B", "--json"], {"delete": ["A", "B"], "as_json": True}),
        (["history", "X", "--delete", "A"], {"delete": ["A"], "conversation": "X"}),
        (["history", "--delete=A", "X"], {"delete": ["A"], "conversation": "X"}),
        (["history", "--delete", "A", "--", "X"], {"delete": ["A"], "conversation": "X"}),
        (["history", "--delete", "A", "--delete", "B"], {"delete": ["A", "B"]}),
        (["config", "check", "--", "npm", "--", "-u"], {"values": ["npm", "--", "-u"]}),
    ],
    ids=str,
)
def test_text_and_options_are_told_apart(line, expected):
    assert parse(line).arguments.items() >= expected.items()


def test_typers_own_parser_lacks_the_three_rules():
    def parse_with_stock_parser(name, *arguments):
        command = build_app().commands[name]
        return _click.Command.make_parser(command, typer.Context(command)).parse_args(list(arguments))[0]

    with pytest.raises(typer.TyperException, match="No such option"):
        parse_with_stock_parser("search", "--force is ignored")
    assert parse_with_stock_parser("ask", "--check", "--read-only", "go")["check"] == "--read-only"
    assert parse_with_stock_parser("history", "--delete", "A", "B")["delete"] == ["A"]


@pytest.mark.parametrize(
    "line",
    [
        "search fee -x",
        "search fee --js",
        "search fee -k=1",
        "search fee --json=yes",
        "search fee --path --json",
        "search fee --path -- web",
        "ask go -yx",
        "ask go -ym --read-only",
        "history --delete A --nope",
        "--json stop",
        "stop -C web",
        "-C",
    ],
)
def test_an_unknown_option_or_a_missing_value_is_an_error(line):
    with pytest.raises(UsageError):
        parse(line.split())


@pytest.mark.parametrize("line", ["search -h", "-C nope ask --help", "--version"])
def test_help_and_version_need_no_other_argument_to_be_right(line, capsys):
    with pytest.raises(SystemExit) as exit_info:
        parse(line.split())
    assert exit_info.value.code == 0
    assert capsys.readouterr().out.startswith(("Usage: mc ", "mc "))


@pytest.mark.parametrize("command", ["ask", "chat"])
def test_ask_and_chat_take_every_agent_option(command):
    assert parse([command, "go"]).arguments.keys() >= set(AgentOptions._fields)
