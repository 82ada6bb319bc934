"""A service is replaced for another build or for other settings, and for nothing else."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from indexer import transport
from indexer.common.environment import PACKAGE_FOLDER
from indexer.common.errors import McError
from indexer.common.folders import config_file
from indexer.protocol import BuildIndex
from indexer.transport import connect, start_service
from tests.support.repo import wait_until
from tests.support.service import has_notice, service_process

# A client that keeps running, as `mc mcp` does, and sends one request for each line of input.
CLIENT = """
import pathlib, sys
from indexer.client import IndexClient
from indexer.protocol import Search
for line in sys.stdin:
    try:
        hits = IndexClient(pathlib.Path(sys.argv[1])).ask(Search(line, mode="keyword"))["results"]
        print(hits[0]["path"], flush=True)
    except Exception as error:
        print(error, flush=True)
"""


@pytest.fixture
def project(repo):
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.write("lib/tax.py", "rate = 1\nuser = 2\n")
    return repo


@pytest.fixture
def run_client(project):
    """A function that starts a client from an install, and returns a function to send it a query."""

    def start(site, **variables):
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", CLIENT, project.root],
            env=os.environ | {"PYTHONPATH": str(site), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        processes.enter_context(process)

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        return ask

    with ExitStack() as processes:
        yield start


def final_reply(connection):
    return json.loads(connection.makefile("rb").readlines()[-1])


def install(site, version=None):
    """Copy the indexer to a folder. With a version, the copy is another build."""
    shutil.copytree(PACKAGE_FOLDER, site / "indexer", dirs_exist_ok=True, copy_function=replace_file)
    if version:
        (site / "indexer/__init__.py").write_text(f'__version__ = "{version}"\n')
    return site


def replace_file(source, target):
    Path(target).unlink(missing_ok=True)
    shutil.copy2(source, target)  # It keeps the times, so the compiled files stay valid.


def test_another_build_replaces_the_service_and_rebuilds_the_index_but_not_the_vectors(indexed, tmp_path):
    old = service_process(indexed)
    upgraded = install(tmp_path / "upgraded", "99.0")
    done = indexed.mc("index", "--json", env={"PYTHONPATH": str(upgraded)})
    assert json.loads(done.stdout).items() >= {"files": 2, "embedded": 0, "pending_vectors": 0}.items()
    assert "another version of mc" in done.stderr
    assert service_process(indexed) != old
    assert indexed.found("send_welcome_email") == ["mail.py"]  # The older build replaces it in turn.
    assert list(indexed.client.folder.parent.iterdir()) == [indexed.client.folder]


def test_a_client_that_outlives_an_upgrade_is_told_to_restart(project, run_client, tmp_path):
    old_client = run_client(install(tmp_path / "site"))
    assert old_client("welcome") == "mail.py"
    old = service_process(project)
    install(tmp_path / "site", "99.0")
    assert "Restart the program" in old_client("rate")
    new = service_process(project)
    assert new != old
    assert run_client(tmp_path / "site")("rate") == "lib/tax.py"
    assert "Restart the program" in old_client("rate")
    assert service_process(project) == new


def test_installs_of_the_same_build_share_a_service(project, run_client, tmp_path):
    assert project.found("welcome") == ["mail.py"]
    service = service_process(project)
    client = run_client(install(tmp_path / "site"))
    assert client("rate") == "lib/tax.py"
    install(tmp_path / "site")
    assert client("welcome") == "mail.py"
    assert service_process(project) == service


def test_a_request_in_an_unknown_format_is_answered_with_advice(project):
    with start_service(project.root, erase=False).socket as connection:
        connection.sendall(b'{"operation": "search", "arguments": {}}\n')
        assert "restart this program" in final_reply(connection)["error"]


def test_an_old_index_folder_blocks_nothing_and_is_deleted_once_its_service_has_gone(project):
    old_folder = project.client.folder.with_name("v1")
    old_folder.mkdir(parents=True)
    with (old_folder / transport.LOCK_FILE).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(os.getpid(), file=lock, flush=True)
        assert project.found("welcome") == ["mail.py"]
        assert has_notice(project, "another version of mc")
        project.client.stop()
        assert [file.name for file in old_folder.iterdir()] == [transport.LOCK_FILE]
    assert project.found("welcome") == ["mail.py"]
    wait_until(lambda: not old_folder.exists())


def test_clients_that_disagree_on_a_setting_both_get_their_answers(run_client):
    clients = [run_client(PACKAGE_FOLDER.parent, MC_MAX_FILE_SIZE=size) for size in ("5000", "6000")]
    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(lambda ask: [ask("welcome") for _ in range(3)], clients)
        assert list(answers) == [["mail.py"] * 3] * 2


def test_a_service_answers_its_starter_even_if_a_client_that_disagrees_asks_first(project):
    def search(connection, client):
        arguments = {"query": "welcome", "mode": "keyword"}
        connection.sendall(
            transport.encode({"client": client, "operation": "Search", "arguments": arguments})
        )

    own = transport.client_info()
    other = own | {"variables": own["variables"] | {"MC_MAX_FILE_SIZE": "5000"}}
    with start_service(project.root, erase=False).socket as starter, connect(project.root).socket as rival:
        search(rival, other)
        with connect(project.root).socket as later:  # Its error shows that the rival was accepted.
            later.sendall(b"{}\n")
            assert "error" in final_reply(later)
        search(starter, own)
        assert final_reply(starter)["result"]["results"][0]["path"] == "mail.py"
        assert final_reply(rival) == {"retry": True}


def test_only_a_setting_that_the_service_uses_replaces_it(project, monkeypatch):
    assert project.found("welcome") == ["mail.py"]
    service = service_process(project)
    project.mc("config", "max_steps", "20")
    assert project.found("welcome") == ["mail.py"]
    config_file().write_text("# The default, spelled out.\nmax_file_size = 1000000\nmodel = 'x'\n")
    monkeypatch.setenv("MC_BUDGET", "100")
    monkeypatch.setenv("MC_VECTOR_CACHE_SIZE", "1000")
    assert project.found("welcome") == ["mail.py"]
    assert service_process(project) == service
    project.mc("config", "max_file_size", "20")
    assert project.found("welcome rate") == ["lib/tax.py"]


def test_a_new_idle_timeout_takes_effect_in_the_running_service(project, monkeypatch):
    project.client.ask(BuildIndex())
    monkeypatch.setenv("MC_IDLE_TIMEOUT", "1")
    assert project.client.status()["pid"]
    wait_until(lambda: transport.lock_owner(project.client.folder) is None)


@pytest.mark.parametrize("service_runs", [True, False])
def test_a_mistake_in_the_config_is_reported_and_erases_nothing(project, service_runs):
    project.mc("config", "max_steps", "20")
    project.search("welcome")
    if not service_runs:
        project.client.stop()
    config_file().write_text("max_file_size = 'large'\n")
    with pytest.raises(McError, match="must be a whole number"):
        project.search("welcome")
    config_file().unlink()
    assert project.found("welcome") == ["mail.py"]
    assert not has_notice(project, "Rebuilding")
