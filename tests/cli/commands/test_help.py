"""The help, at a terminal and in a pipe."""

import re
import shlex

import pytest

from cli.commands.app import COMMANDS_BY_HEADING, build_app, parse
from tests.support.terminal import finish, plain, spawn

APP = build_app()
COLOUR = re.compile(r"\x1b\[[\d;]*(3[0-8]|9[0-7])m")


def unwrapped(text):
    return "".join(text.split())


@pytest.mark.parametrize("name", APP.commands)
def test_each_command_explains_itself_with_examples_that_parse(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit):
        parse([name, "-h"])
    page = capsys.readouterr().out
    assert page.isascii() and "\b" not in page
    assert all(len(line) <= 80 and line == line.rstrip() for line in page.splitlines())
    for param in APP.commands[name].params:
        assert unwrapped(param.help) in unwrapped(page)
    examples = page.partition("Examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        line = re.split(" [<>] ", example.partition("mc ")[2])[0]
        assert parse(shlex.split(line)).command.__name__ == name


def test_a_terminal_lists_commands_under_their_headings(repo):
    page = plain(finish(spawn(repo, "--help")))
    for heading, commands in COMMANDS_BY_HEADING.items():
        panel = page.partition(f"╭─ {heading} ─")[2].partition("╰")[0]
        assert re.findall(r"^│ (\w+)", panel, re.M) == [command.__name__ for command in commands]


def test_a_terminal_gets_panels_and_brackets_stay_text(repo):
    screen = finish(spawn(repo, "ask", "--help"))
    assert COLOUR.search(screen)
    page = plain(screen)
    assert max(map(len, page.splitlines())) == 80
    for text in ("╭─ Approvals ─", "PATH[:A-B]", "mc ask [OPTIONS] ", "QUESTION", "Examples:"):
        assert text in page
    assert "<bool>" not in page

    colourless = finish(spawn(repo, "ask", "--help", env={"NO_COLOR": "1"}))
    assert not COLOUR.search(colourless)
    assert plain(colourless) == page
