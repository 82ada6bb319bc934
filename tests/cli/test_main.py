"""The entry point: the shortcut that skips typer, and how a run ends."""

import inspect
import itertools
import json
import os
import signal
import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cli.commands.app import build_app
from cli.shortcut import parse_without_typer
from tests.support.repo import MC

APP = build_app()
SEARCH_OPTIONS = [name for param in APP.commands["search"].params for name in param.opts]
TEXT = ["fee", "late fee", "5", "keyword", "web/**", "a=b", "search", "-"]
ODD_TEXT = ["", "--", "0", "007", "-1", "-x y", "--path x", "-h", "-k5", "9" * 9, "Vector", "\n", "\udcff"]
USUAL = st.sampled_from(
    ["--json", "--explain", "-l", "-k 5", "-k 7", "--mode vector", "--path=web", "--exclude a", "--lang go"]
).map(str.split)


@st.composite
def searches(draw):
    """Mostly usual lines, each with up to two words or options that may be anything."""
    option = draw(st.sampled_from(SEARCH_OPTIONS))
    value = draw(st.sampled_from(TEXT + ODD_TEXT))
    word = draw(st.sampled_from(TEXT))
    odd = st.sampled_from([[value], [option], [option, value], [f"{option}={value}"], ["--", option, value]])
    pieces = [[word], *draw(st.lists(USUAL, max_size=3)), *draw(st.lists(odd, max_size=2))]
    start = draw(st.sampled_from([[], ["-C", "web"], ["-C", value]]))
    return [*start, "search", *(word for piece in draw(st.permutations(pieces)) for word in piece)]


def assert_typer_agrees(arguments, plain):
    call = inspect.signature(plain.command).bind(**plain.arguments)
    call.apply_defaults()
    typed = APP.main(arguments, "mc", standalone_mode=False)
    expected = typed.arguments | {name: typed.arguments[name] or None for name in ("paths", "excludes")}
    assert (plain.directory, call.arguments) == (typed.directory, expected), arguments


@settings(max_examples=200)
@given(searches())
def test_the_shortcut_parses_a_search_as_typer_does(arguments):
    plain = parse_without_typer(arguments)
    assume(plain)
    assert_typer_agrees(arguments, plain)


@pytest.mark.parametrize("command", ["search", "refs"])
def test_each_option_with_each_value_is_parsed_alike_or_left_to_typer(command):
    options = [name for param in APP.commands[command].params for name in param.opts]
    for option, value in itertools.product(options, TEXT + ODD_TEXT):
        for arguments in (
            [command, "fee", option, value],
            [command, f"{option}={value}", "fee"],
            [command, option, value],
        ):
            plain = parse_without_typer(arguments)
            if plain:
                assert_typer_agrees(arguments, plain)


@pytest.mark.real_processes
def test_both_ways_print_the_same_and_only_one_imports_typer(repo):
    for path in ("web/a.py", "web/b.py", "web/c.go", "d.py"):
        repo.write(path, f"fee = {len(path)}\n")
    repo.mc("index")
    line = ["search", "fee", "--path", "web", "--lang=py", "--mode", "keyword", "--explain"]
    plain = repo.mc(*line, "-k", "1", env={"PYTHONPROFILEIMPORTTIME": "1"})
    typed = repo.mc(*line, "-k1", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert plain.stdout == typed.stdout
    assert plain.stdout.count("fee = ") == 1
    assert "typer" in typed.stderr.split()
    assert not {"typer", "rich", "pydantic", "agent", "psutil"} & set(plain.stderr.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-C nope ask --json go", "not a folder"),
        ("ask --json --nope go", "No such option"),
        ("--nope -C search ask go --json", "No such option"),
        ("ask --json", "Missing argument"),
        ("ask go --model --json", "requires an argument"),
        ("ask go --budget -1 --json", "whole number"),
        ("ask --json -c --resume 0123 go", "either --continue or --resume"),
        ("ask --json --file nope.py go", "not a file"),
    ],
)
def test_json_events_end_with_done_when_the_turn_cannot_begin(repo, line, message):
    done = repo.mc(*line.split(), status=2)
    error, last = map(json.loads, done.stdout.splitlines())
    assert (error["type"], last["type"], last["stop_reason"]) == ("error", "done", "error")
    assert message in error["message"]
    assert message in done.stderr


@pytest.mark.parametrize("line", ["ask --nope -- --json", "search ask --json --nope", "-C ask stop --json"])
def test_no_other_line_gets_events(repo, line):
    assert repo.mc(*line.split(), status=2).stdout == ""


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("search fee", 0),
        ("search fee -k1", 0),
        ("config model", 0),
        ("ask --json fee", 1),
        ("ask --json", 2),
    ],
)
def test_a_closed_pipe_ends_a_command_quietly(repo, line, status):
    repo.write("a.py", "fee = 1\n")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*MC, *line.split()], cwd=repo.root, input="", stdout=writer, stderr=subprocess.PIPE, text=True
    )
    os.close(writer)
    assert done.returncode == status
    assert "pipe" not in done.stderr.lower()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_command_with_its_own_status(repo, ending):
    command = [*MC, "index", "--no-wait", "--watch"]
    with subprocess.Popen(command, cwd=repo.root, stderr=subprocess.PIPE, text=True) as mc:
        assert any("Watching" in line for line in mc.stderr)
        mc.send_signal(ending)
        assert "Traceback" not in mc.stderr.read()
    assert mc.returncode == 128 + ending


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs Linux's /dev/full")
def test_a_full_disk_under_standard_output_is_named(repo):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [*MC, "config"], cwd=repo.root, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode == 1 and "standard output" in result.stderr and "Exception" not in result.stderr
