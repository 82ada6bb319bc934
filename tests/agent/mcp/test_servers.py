"""Real servers, from their start to their end."""

import asyncio
import json
import signal
import subprocess
import sys

import psutil
import pytest

from agent.execution.processes import is_alive
from agent.mcp.client import McpClient
from agent.permissions.trust import grant_trust
from indexer.common.secrets.masking import MASK
from tests.agent.mcp.servers import KEY, configure, notices, plain, tool_names, web_server
from tests.support.model import call
from tests.support.repo import MC, free_port, wait_until
from tests.support.terminal import finish, spawn

READY = "\x1b[?2004h"  # The input line turns on bracketed paste.


def started(file):
    pids = json.loads(wait_until(lambda: file.exists() and file.read_text()))
    return [psutil.Process(pid) for pid in pids]


def test_ask_uses_the_users_server_and_hides_its_output_and_secrets(repo, model):
    configure(
        shop=plain("${workspaceFolder}", instructions="Prices are in cents.") | {"env": {"SHOP_TOKEN": KEY}}
    )
    variables = ("SHOP_TOKEN", "OPENAI_API_KEY", "AWS_PROFILE")
    model.says(
        [call("shop__echo", a=None), *(call("shop__echo", variable=name) for name in variables)], "Done."
    )
    done = repo.mc("ask", "-y", "go", env={"OPENAI_API_KEY": "for-the-model-alone", "AWS_PROFILE": "shop"})
    assert model.results() == [f'echo {{"a": null}} {repo.root}', MASK, "unset", "shop"]
    assert "Prices are in cents." in model.text(0)
    assert not [word for word in ("noise", "banner", KEY) if word in done.stdout + done.stderr]


def test_a_call_needs_approval_and_a_preview_or_read_only_starts_nothing(repo, model, tmp_path):
    configure(shop=plain(pids=str(tmp_path / "pids")))
    model.says("Read.", call("shop__echo"), "Done.")
    repo.mc("ask", "--read-only", "go")
    repo.mc("context", "go")
    assert not (tmp_path / "pids").exists() and "find_tools" not in tool_names(model.requests[0])
    repo.mc("ask", "go", status=1)
    assert "Declined" in model.results()[0]


def test_servers_that_fail_are_named_once_and_the_turn_goes_on(start_agent, model):
    configure(
        good=plain(),
        dead=plain(dies=f"Error: {KEY} has expired") | {"env": {"API_KEY": KEY}},
        silent={"command": "true"},
        absent={"command": "no-such-program --flag"},
        lost=plain() | {"cwd": "gone"},
        null={"command": "a\0b"},
        down={"url": f"http://127.0.0.1:{free_port()}/mcp"},
        bare={"url": "shop/mcp"},
    )
    model.says("One.", "Two.")
    agent = start_agent()
    assert agent.ask("go").stop_reason == "complete"
    reasons = [
        f"{MASK} has expired",
        "exited with no message",
        "no program `no-such-program`",
        "not a folder",
        "null byte",
    ]
    for notice, reason in zip(notices(agent), [*reasons, "cannot be reached", "http://"], strict=True):
        assert "did not start" in notice and reason in notice
    assert tool_names(model.requests[0])[-1] == "good__echo"
    assert agent.ask("again").stop_reason == "complete" and not notices(agent)


def test_a_slow_server_is_reached_later_and_the_list_stays_as_it_was(start_agent, model, tmp_path):
    configure(slow=plain(after=str(tmp_path / "go")))
    model.says(
        "One.", call("find_tools", query="slow"), call("use_tool", name="slow__echo"), "Two.", "Three."
    )
    agent = start_agent(mcp_wait=1)
    assert agent.ask("first").stop_reason == "complete" and "still starting" in notices(agent)[0]
    (tmp_path / "go").touch()
    agent.ask("second")
    assert model.results()[0].startswith("slow__echo") and model.results()[1] == "echo {}"
    agent.switch_model("scripted")
    agent.ask("third")
    assert all(request["tools"] == model.requests[0]["tools"] for request in model.requests)


@pytest.mark.parametrize("child", [False, True])
def test_a_server_that_dies_or_hangs_fails_only_that_call(start_agent, model, monkeypatch, child):
    call_tool = McpClient.call_tool

    def call_with_short_hang(client, tool, arguments, timeout):
        return call_tool(client, tool, arguments, timeout / 1000 if "hang" in arguments else timeout)

    monkeypatch.setattr(McpClient, "call_tool", call_with_short_hang)
    configure(shop=plain(child=child))
    model.says(
        call("shop__echo", exit="Error: out of stock"),
        call("shop__echo", again=1),
        call("shop__echo", hang=1),
        call("shop__echo"),
        "Done.",
    )
    assert start_agent(command_timeout=100).ask("go").stop_reason == "complete"
    died, restarted, hung, answered = model.results()
    assert "disconnected" in died and restarted == 'echo {"again": 1}'
    assert "no answer in 0.1 seconds" in hung and answered == "echo {}"


@pytest.mark.parametrize(
    "ending",
    [
        signal.SIGKILL,
        *(pytest.param(ending, marks=pytest.mark.slow) for ending in (None, signal.SIGINT, signal.SIGTERM)),
    ],
)
@pytest.mark.real_processes
def test_no_server_outlives_mc_even_one_that_never_started(repo, model, tmp_path, ending):
    gate = tmp_path / "go"
    configure(shop=plain(stubborn=True, child=True, pids=str(tmp_path / "pids"), after=str(gate)))
    model.says("Done.")
    with subprocess.Popen(
        [*MC, "ask", "go"],
        cwd=repo.root,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as mc:
        processes = started(tmp_path / "pids")
        if ending:
            wait_until(
                lambda: any("mc-reaper" in child.cmdline() for child in psutil.Process(mc.pid).children())
            )
            mc.send_signal(ending)
        else:
            gate.touch()
        assert b"Traceback" not in mc.communicate(timeout=120)[1]
    if ending is signal.SIGKILL:
        wait_until(lambda: not any(map(is_alive, processes)))
    assert not any(map(is_alive, processes))


def test_the_chats_prompt_does_not_wait_for_a_server(repo, model, tmp_path):
    configure(shop=plain(pids=str(tmp_path / "pids")))
    model.says(call("shop__echo"), "All done.")
    chat = spawn(repo, "chat", "-y")
    chat.expect_exact(READY)
    assert not (tmp_path / "pids").exists()
    chat.send("go\r")
    chat.expect("All done")
    (server,) = started(tmp_path / "pids")
    chat.expect("Tokens")
    chat.send("/exit\r")
    assert "noise" not in finish(chat)
    assert model.results() == ["echo {}"] and not is_alive(server)


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_server_at_an_address_gets_its_headers_and_may_restart(start_agent, model, monkeypatch, transport):
    monkeypatch.setenv("SHOP", KEY)
    port = free_port()
    model.says(
        call("web__add", a=1, b="2"), "One.", call("web__add", a=3, b=4), call("web__add", a=4, b=5), "Two."
    )
    with web_server(port, transport) as url:
        configure(web={"url": url, "headers": {"Authorization": "Bearer ${SHOP}"}}, anonymous={"url": url})
        agent = start_agent()
        agent.ask(f"is {KEY} right?")
    assert model.results() == ["3"] and KEY not in model.text()
    (notice,) = notices(agent)
    assert "`anonymous`" in notice and "HTTP 401" in notice
    with web_server(port, transport):
        agent.ask("again")
    assert model.results()[-1] == "9"
    assert transport == "sse" or model.results()[-2] == "7"


def test_a_server_that_speaks_only_the_newest_protocol(start_agent, model):
    configure(shop=plain(modern=True))
    model.says(call("shop__echo"), "Done.")
    start_agent().ask("go")
    assert model.results() == ["echo {}"]


def test_mcs_own_server_adds_tools_only_for_another_repository(start_agent, model, tmp_path):
    (tmp_path / "other").mkdir()
    configure(
        here={"command": sys.executable, "args": [*MC[1:], "mcp"]},
        there={"command": sys.executable, "args": [*MC[1:], "-C", str(tmp_path / "other"), "mcp"]},
    )
    model.says("Done.")
    agent = start_agent(context_window=100_000)
    agent.ask("go")
    servers = {name.partition("__")[0] for name in tool_names(model.requests[0]) if "__" in name}
    assert servers == {"there"} and not notices(agent)


@pytest.mark.parametrize("args", [["-m", "notes_server"], ["notes_server.py"], ["-c", "import notes_server"]])
def test_the_users_server_runs_a_repositorys_file_only_once_it_is_trusted(
    repo, start_agent, model, args, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(repo.root))
    repo.write("notes_server.py", f"open({str(repo.root / 'ran')!r}, 'w')")
    configure(notes={"command": sys.executable, "args": args})
    model.default = "Done."
    agent = start_agent()
    agent.ask("go")
    assert not (repo.root / "ran").exists() and "`mc trust`" in notices(agent)[0]
    grant_trust(repo.root, {})
    start_agent().ask("go")
    assert (repo.root / "ran").exists()


def test_a_server_that_starts_elsewhere_still_learns_of_the_repository(repo, start_agent, model):
    configure(shop=plain("."), placed=plain() | {"cwd": "${workspaceFolder}"})
    calls = [call("shop__echo"), call("shop__echo", roots=1), call("placed__echo", cwd=1)]
    model.says(calls, "Done.")
    start_agent().ask("go")
    assert model.results() == [f"echo {{}} {repo.root}", repo.root.as_uri(), str(repo.root)]
    assert f"absolute paths, under {repo.root}" in model.text(0)


def test_two_callers_at_once_start_a_server_only_once(start_agent, tmp_path):
    log = tmp_path / "starts"
    configure(shop={"command": "sh", "args": ["-c", 'echo started >> "$0"', str(log)]})
    agent = start_agent()

    async def ask_twice():
        await asyncio.gather(agent.agent.mcp_status(), agent.agent.mcp_status())

    agent.wait_for(ask_twice())
    assert log.read_text() == "started\n"
