"""A query that the command server runs behaves as one in its own process."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from cli import forwarding
from indexer.common.environment import PACKAGE_FOLDER
from indexer.common.folders import app_folder
from tests.support.repo import MC, wait_until
from tests.support.service import has_exited, service_process
from tests.support.terminal import finish, spawn

# The client alone. It prints "declined" where mc would run the command itself.
CLIENT = """
import sys
from cli.forwarding import forward, server_path
status = forward(server_path(sys.argv[1:]), sys.argv[1:])
sys.exit("declined" if status is None else status)
"""
FORWARDED = [sys.executable, "-P", "-c", CLIENT]


@pytest.fixture
def shop(repo):
    repo.write("web/cart.py", "def total(fee):\n    return fee  # Gebühr " + "x" * 60 + "\n\ntotal(1)\n")
    repo.write("notes.txt", "a late fee\n" * 20_000)
    repo.commit()
    repo.mc("grep", "total")
    return repo


def sockets():
    return list((app_folder("cache") / "commands").glob("*"))


def server_processes():
    """The server, then its forks."""
    folder = str(app_folder("cache") / "commands")
    found = [process for process in psutil.process_iter(["cwd", "cmdline"]) if process.info["cwd"] == folder]
    return [process for process in found if "-IS" not in process.info["cmdline"]]


def start_blocked_search(repo, **options):
    """Return a client whose search waits for input, and the fork that runs it."""
    client = subprocess.Popen([*FORWARDED, "search", "-"], cwd=repo.root, stdin=subprocess.PIPE, **options)
    client.stdin.write(b" " * 100_000)  # More than a pipe holds, so the fork has begun to read.
    client.stdin.flush()
    (server,) = server_processes()
    (fork,) = [child for child in server.children() if not has_exited(child)]
    return client, fork


def outcome(repo, program, line, **options):
    repo.program = program
    done = repo.mc(*line.split(), status=None, **options)
    return done.returncode, done.stdout, done.stderr


def test_each_query_gives_the_same_output_and_status(shop):
    cases = [
        ("search total --mode keyword", {}),
        ("search - --mode keyword -l", {"input": "Gebühr"}),
        ("grep Gebühr --path . --vimgrep", {"cwd": "web", "env": {"PYTHONIOENCODING": "ascii"}}),
        ("-C web symbol total --json", {}),
        ("refs total", {}),
        ("context total", {"env": {"MC_BUDGET": "0"}}),
        ("impact", {}),
        ("status cart.py", {"cwd": "web"}),
        ("grep (", {}),
        ("grep total", {"env": {"MC_MAX_FILE_SIZE": "large"}}),
    ]
    forwarded = [outcome(shop, FORWARDED, line, **options) for line, options in cases]
    folder = app_folder("cache") / "commands"
    shutil.rmtree(folder)
    folder.touch()  # No server can start.
    assert forwarded == [outcome(shop, MC, line, **options) for line, options in cases]
    assert {status for status, _, _ in forwarded} == {0, 1, 2}


def test_a_terminal_gets_its_own_colours_and_width(shop):
    shop.program = FORWARDED
    line = ("search", "total", "--mode", "keyword")
    assert "\x1b[36m" in finish(spawn(shop, *line))
    assert "\x1b[36m" not in finish(spawn(shop, *line, env={"NO_COLOR": "1"}))
    assert "x" * 60 not in finish(spawn(shop, *line))
    assert "x" * 60 in finish(spawn(shop, *line, shell='stty cols 200; unset COLUMNS; exec "$@"'))


@pytest.mark.parametrize(
    ("line", "variables"),
    [
        ("ask search", {}),
        ("grep --help", {}),
        ("grep --nope", {}),
        ("-C nope grep fee", {}),
        ("-C .. grep fee", {}),  # No service runs there.
        ("context fee", {"MC_MODEL": "scripted"}),
    ],
)
def test_any_other_command_is_left_to_the_client(shop, line, variables):
    assert outcome(shop, FORWARDED, line, env=variables) == (1, "", "declined\n")


def test_clients_at_once_get_their_own_answers_from_one_server(shop):
    shop.program = FORWARDED
    with ThreadPoolExecutor(4) as threads:
        pages = threads.map(lambda limit: shop.json("grep", "fee", "--limit", limit), range(1, 9))
        assert [len(page["matches"]) for page in pages] == list(range(1, 9))
    assert len(sockets()) == 1


def test_a_closed_pipe_ends_the_command_quietly(shop):
    shop.program = ["bash", "-c", 'set -o pipefail; "$@" | head -1', "sh", *FORWARDED]
    assert shop.mc("grep", "late", "--vimgrep").stderr == ""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_to_the_client_ends_the_fork(shop, ending):
    client, fork = start_blocked_search(shop, stderr=subprocess.PIPE)
    with client:
        client.send_signal(ending)
        assert client.stderr.read() == b""
    assert client.returncode == (-ending if ending == signal.SIGKILL else 128 + ending)
    wait_until(lambda: has_exited(fork))


def test_ctrl_z_stops_the_fork_until_the_client_continues(shop):
    client, fork = start_blocked_search(shop, stdout=subprocess.PIPE, process_group=0)
    client.send_signal(signal.SIGTSTP)
    for process in (fork, psutil.Process(client.pid)):
        wait_until(lambda process=process: process.status() == psutil.STATUS_STOPPED)
    client.send_signal(signal.SIGCONT)
    assert b"web/cart.py" in client.communicate(b"total")[0]


def test_no_provider_key_is_sent(repo, tmp_path):
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_CUSTOM_HEADERS"), "sk-private")
    client = "from cli.forwarding import forward; import sys; forward(sys.argv[1], ['grep', 'fee'])"
    with socket.socket(socket.AF_UNIX) as listener:
        forwarding._in_folder_of(str(tmp_path / "socket"), listener.bind)
        listener.listen()
        environment = os.environ | keys | {"MC_CHROMA_TOKEN": "for-the-index"}
        command = [sys.executable, "-c", client, tmp_path / "socket"]
        with subprocess.Popen(command, env=environment), listener.accept()[0] as connection:
            sent = connection.recv(1_000_000)
    assert b"for-the-index" in sent and b"sk-private" not in sent


@pytest.mark.real_processes
def test_a_warm_query_imports_nothing_slow_and_no_process_keeps_a_key(repo):
    repo.write("a.py", "fee = 1\n")
    variables = {"OPENAI_API_KEY": "sk-private", "PYTHONPROFILEIMPORTTIME": "1"}
    assert "typer" in repo.mc("grep", "fee", env=variables).stderr.split()
    warm = repo.mc("grep", "fee", env=variables)
    assert "fee = 1" in warm.stdout
    assert not {"typer", "indexer", "typing", "pathlib", "json", "socket"} & set(warm.stderr.split())
    for process in (*server_processes(), service_process(repo)):
        assert "OPENAI_API_KEY" not in process.environ()


@pytest.mark.real_processes
def test_an_upgraded_mc_is_never_answered_by_its_old_server(repo, tmp_path):
    site = tmp_path / "site"
    for package in ("indexer", "agent", "cli"):
        shutil.copytree(PACKAGE_FOLDER.parent / package, site / package)
    variables = {"PYTHONPATH": str(site)}
    for _ in ("here", "in the command server"):
        assert "No matches" in repo.mc("grep", "fee", env=variables).stderr
    source = site / "cli/commands/search.py"
    source.write_text(source.read_text().replace("No matches", "Nothing at all"))
    for _ in ("here", "in the next server"):
        assert "Nothing at all" in repo.mc("grep", "fee", env=variables).stderr


def test_a_killed_server_is_replaced_and_the_last_one_exits_with_the_services(shop):
    assert outcome(shop, FORWARDED, "refs total")[0] == 0
    (server,) = server_processes()
    server.kill()
    wait_until(lambda: has_exited(server))
    assert outcome(shop, MC, "refs total") == outcome(shop, FORWARDED, "refs total")
    shop.client.stop()
    wait_until(lambda: not server_processes() and not sockets())


def test_status_without_a_service_starts_no_process(repo):
    repo.mc("status")
    assert not sockets()


@pytest.mark.parametrize("variables", [{}, {"XDG_CACHE_HOME": "/var/cache/me"}, {"MC_HOME": "~/mc"}])
def test_the_socket_is_in_the_cache_folder(monkeypatch, variables):
    for name in ("MC_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert forwarding.server_path(["grep"]).startswith(f"{app_folder('cache')}/commands/")
