"""A sandboxed command reaches only the servers that it starts. Those outside are the tests' own."""

import re
import socket
import sys
import tempfile
import uuid
from urllib.request import urlopen

import pytest

from tests.support.commands import PYTHON, SERVER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on macOS the loopback is the host's")


def connecting(family, address):
    return f'{PYTHON} -c "import socket; socket.socket(socket.{family}).connect({address!r})"'


def test_the_hosts_network_is_out_of_reach_until_the_user_agrees(auto, user):
    assert auto.run(f"{PYTHON} -c 'import socket; print(socket.if_nameindex())'").text.count("eth") == 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = connecting("AF_INET", server.getsockname())
        assert "There is no network" in auto.run(command).text
        assert not auto.run(command, unsandboxed=True).error
    assert user.subjects == [command]


@pytest.mark.parametrize("place", ["temporary", "root", "toolchain", "abstract"])
def test_the_hosts_sockets_are_out_of_reach(repo, user_home, start_auto, place):
    (user_home / ".nvm").mkdir()
    with tempfile.TemporaryDirectory() as temporary, socket.socket(socket.AF_UNIX) as server:
        folders = {"temporary": temporary, "root": repo.root, "toolchain": user_home / ".nvm"}
        address = f"\0{uuid.uuid4()}" if place == "abstract" else f"{folders[place]}/s"
        server.bind(address)
        server.listen()
        auto = start_auto()
        assert auto.run(connecting("AF_UNIX", address)).error
        assert not auto.run(connecting("AF_UNIX", address), unsandboxed=True).error


def test_a_host_socket_bound_by_a_relative_name_is_out_of_reach(repo, auto, monkeypatch):
    monkeypatch.chdir(repo.root)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("my app.sock")
        server.listen()
        assert auto.run(connecting("AF_UNIX", "my app.sock")).error
        assert not auto.run(connecting("AF_UNIX", "my app.sock"), unsandboxed=True).error


def test_a_test_can_serve_and_call_itself(repo, auto):
    repo.write(
        "t.py",
        "import multiprocessing, os, socket\n"
        "server = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(('localhost', server.getsockname()[1]))\n"
        "os.openpty()\n"
        "multiprocessing.Manager().list()  # Needs a Unix socket.\n"
        "multiprocessing.Lock()  # Needs /dev/shm.\n",
    )
    assert auto.run(f"{PYTHON} t.py").text == "(no output)\nExit code 0."


def start_server(auto):
    return int(re.search(r"is listening on port (\d+)\.", auto.run(SERVER).text)[1])


def test_commands_share_a_loopback_that_no_one_else_reaches(start_auto, short_waits, overlay_method):
    auto = start_auto()
    ports = [start_server(auto), start_server(auto)]
    assert [job.ports() for job in auto.agent.jobs.background()] == [[port] for port in ports]
    command = connecting("AF_INET", ("127.0.0.1", ports[0]))
    assert not auto.run(command).error
    assert auto.run(command, unsandboxed=True).error
    assert start_auto().run(command).error


def test_without_nsenter_each_command_has_its_own_loopback(start_auto, short_waits, monkeypatch):
    monkeypatch.setattr("agent.execution.sandbox.loopback.find_program", lambda name, root: None)
    auto = start_auto()
    assert "No other command reaches it" in auto.run(SERVER).text
    assert "eth" not in auto.run("cat /proc/net/dev").text


def test_the_model_learns_that_no_browser_reaches_a_server_that_is_still_starting(auto, short_waits):
    text = auto.run(f"sleep 60; {SERVER}", timeout=1).text
    assert "still running" in text and "The user's browser cannot: tell them so" in text


def test_a_server_becomes_a_job_and_only_one_outside_can_be_reached(auto, user, short_waits):
    inside = auto.run(SERVER).text
    port = re.search(r"Serving HTTP on \S+ port (\d+)", inside)[1]
    assert f"Job 1 is listening on port {port}." in inside and "unsandboxed=true" in inside
    auto.use("manage_job", action="stop", job_id=1)
    assert auto.agent.session.jobs.running() == [] and user.asked == []
    outside = auto.run(SERVER, unsandboxed=True).text
    port = re.search(r"Job 2 is listening on port (\d+)", outside)[1]
    assert "sandbox" not in outside and urlopen(f"http://127.0.0.1:{port}/").status == 200
