"""The help, at a terminal and in a pipe."""

import re
import shlex

import pytest

from cli.app import GROUPS, build_app, parse
from tests.support.terminal import finish, plain, spawn

APP = build_app()
COLOUR = re.compile(r"\x1b\[[\d;]*(3[0-8]|9[0-7])m")


def words(text):
    """Text without its wrapping and its panels' borders."""
    return " ".join(text.replace("│", " ").split())


def piped_help(capsys, *command):
    with pytest.raises(SystemExit):
        parse([*command, "-h"])
    return capsys.readouterr().out


@pytest.mark.parametrize("name", APP.commands)
def test_each_command_explains_itself_with_examples_that_parse(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    page = piped_help(capsys, name)
    assert page.isascii()
    assert all(len(line) <= 80 and line == line.rstrip() for line in page.splitlines())
    for param in APP.commands[name].params:
        assert param.help in words(page)
    examples = page.partition("Examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        line = re.split(" [<>] ", example.partition("mc ")[2])[0]
        assert parse(shlex.split(line)).command.__name__ == name


def test_commands_are_listed_under_their_groups(capsys):
    page = piped_help(capsys)
    for title, commands in GROUPS.items():
        rows = page.partition(f"\n{title}:\n")[2].partition("\n\n")[0].splitlines()
        assert [row.split()[0] for row in rows] == [command.__name__ for command in commands]


def test_a_terminal_gets_panels_and_brackets_stay_text(repo):
    screen = finish(spawn(repo, "ask", "--help"))
    assert COLOUR.search(screen)
    page = plain(screen)
    assert max(map(len, page.splitlines())) == 80
    for text in ("╭─ Approvals ─", "│ --file PATH[:A-B] ", "mc ask [OPTIONS] QUESTION...", "Examples:"):
        assert text in page

    colourless = finish(spawn(repo, "ask", "--help", env={"NO_COLOR": "1"}))
    assert not COLOUR.search(colourless)
    assert plain(colourless) == page
