"""A server that is missing, silent, dead or sends junk stops no turn, and none outlives mc."""

import os
import signal
import subprocess
import threading

import pytest

from agent.checks.language_servers import diagnostics
from agent.checks.language_servers.pool import LanguageServerPool
from agent.execution.processes import is_alive
from indexer.common.settings import load_settings
from tests.support.language_servers import TY, edit, errors_in, notices, servers_of, write_script
from tests.support.repo import MC, wait_until

pytestmark = pytest.mark.usefixtures("shop")

BREAK = edit("fees.py", "days: int", "days: str")
BREAK_MORE = edit("bill.py", "total =", "total = missing +")
REJECT_INITIALIZE = r"""read _; read _; id=$(head -c 60 | cut -d '"' -f 4)
body='{"jsonrpc": "2.0", "id": "'$id'", "error": {"code": 1, "message": "no project"}}'
printf 'Content-Length: %d\r\n\r\n%s' ${#body} "$body"; sleep 600"""


def says(body):
    return f"printf 'Content-Length: {len(body)}\\r\\n\\r\\n%s' '{body}'; sleep 600"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (
            "echo 'error: no such component' >&2; echo trace >&2; exit 1",
            "has ended: error: no such component",
        ),
        ("yes", "does not keep to the protocol"),
        ("cat /dev/zero", "does not keep to the protocol"),
        ("printf 'Content-Length: 99999999999\\r\\n\\r\\n'; sleep 600", "does not keep to the protocol"),
        (says("[1, 2"), "does not keep to the protocol"),
        (
            says('{"jsonrpc": "2.0", "id": 7, "method": "workspace/configuration"}'),
            "does not keep to the protocol",
        ),
        (REJECT_INITIALIZE, "refused to start: no project"),
    ],
)
def test_a_broken_server_is_reported_once_and_killed(shop, programs, model, start_agent, script, reason):
    write_script(programs / "ty", f"read _; {script}")
    model.says(BREAK, BREAK_MORE, "Done.")
    agent = start_agent()
    assert agent.ask("go").stop_reason == "complete"
    (notice,) = notices(agent)
    assert notice.startswith(f"The language server ty {reason}")
    assert "language server" not in model.text() and not servers_of(os.getpid(), shop.root)


def test_the_next_server_takes_the_place_of_one_that_fails(programs, model, start_agent):
    write_script(programs / "basedpyright-langserver", "exit 1")
    model.says(BREAK, "Done.")
    agent = start_agent(language_servers=("basedpyright", "ty"))
    agent.ask("go")
    assert notices(agent)[0].startswith("The language server basedpyright") and errors_in(model.results()[0])


def test_a_silent_server_is_waited_for_in_one_turn_only(programs, model, start_agent, monkeypatch):
    write_script(programs / "ty", "sleep 600")
    for name in ("FIRST_EDIT_TIMEOUT", "EDIT_TIMEOUT", "ANSWER_TIMEOUT"):
        monkeypatch.setattr(diagnostics, name, 0.1)
    model.says(BREAK, "Done.", BREAK_MORE, "Done.")
    agent = start_agent()
    assert agent.ask("go").stop_reason == "complete"
    assert notices(agent) == ["The language server ty did not answer in time, so the edits went unchecked."]
    monkeypatch.setattr(diagnostics, "ANSWER_TIMEOUT", 3600)
    assert agent.ask("go on").stop_reason == "complete" and not notices(agent)


def test_a_server_that_dies_is_started_again(shop, model, start_agent):
    def kill_server(_):
        (server,) = servers_of(os.getpid(), shop.root, "ty")
        server.kill()
        return BREAK_MORE

    model.says(BREAK, kill_server, "Done.")
    start_agent().ask("go")
    assert errors_in(model.results()[1]) == ["bill.py:3"]


def test_a_server_that_is_not_installed_is_not_chosen(shop, programs, monkeypatch):
    monkeypatch.setenv("PATH", str(programs))
    servers = LanguageServerPool(shop.root, load_settings(language_servers=("all",)))
    assert servers.server_for("Python").config.name == "ty"
    assert servers.server_for("Go") is None and not servers.warnings


@pytest.mark.parametrize(("setting", "told"), [("none", 0), ("pyrite", 1)])
def test_the_setting_turns_it_off_and_a_wrong_name_is_reported_once(model, start_agent, setting, told):
    model.says(BREAK, BREAK_MORE, "Done.")
    agent = start_agent(language_servers=(setting,))
    assert agent.ask("go").stop_reason == "complete" and "After your edits" not in model.text()
    assert ["not 'pyrite'" in notice for notice in notices(agent)] == [True] * told


@pytest.mark.parametrize(
    "ending",
    [signal.SIGKILL, *(pytest.param(ending, marks=pytest.mark.slow) for ending in (None, signal.SIGINT))],
)
@pytest.mark.real_processes
def test_no_server_outlives_mc(shop, programs, model, ending):
    write_script(programs / "ty", f'sleep 600 >/dev/null & exec {TY} "$@"')
    may_answer = threading.Event()
    model.says(BREAK, lambda _: may_answer.wait(240) and "Done.", "Done.")
    command = [*MC, "ask", "--yes", "go"]
    with subprocess.Popen(command, cwd=shop.root, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as mc:
        wait_until(lambda: servers_of(mc.pid, shop.root, "ty") and servers_of(mc.pid, shop.root, "sleep"))
        started = servers_of(mc.pid, shop.root)
        if ending:
            mc.send_signal(ending)
        may_answer.set()
        assert b"Traceback" not in mc.stderr.read()
    wait_until(lambda: not any(map(is_alive, started)))
