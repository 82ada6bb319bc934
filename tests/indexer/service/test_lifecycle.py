"""A service makes way for an upgrade or for other settings, and for nothing else."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO

import pytest

from indexer import transport
from indexer.common.environment import PACKAGE_FOLDER
from indexer.common.errors import McError
from indexer.common.folders import config_file
from indexer.transport import connect, start_service
from tests.support.repo import wait_until
from tests.support.service import has_notice, service_process

FIRST_VERSION = "22bca20"

# Each is a client that keeps running, as `mc mcp` does, and answers one request for each line of input.
CLIENT = """
import pathlib, sys
from indexer.api import IndexClient, Search
for line in sys.stdin:
    hits = IndexClient(pathlib.Path(sys.argv[1])).ask(Search(line, mode="keyword"))["results"]
    print(hits[0]["path"], flush=True)
"""
FIRST_VERSION_CLIENT = """
import json, pathlib, sys
from indexer.service.client import IndexClient
for line in sys.stdin:
    operation, arguments = json.loads(line)
    print(json.dumps(IndexClient(pathlib.Path(sys.argv[1])).call(operation, **arguments)), flush=True)
"""


@pytest.fixture
def project(repo):
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.write("lib/tax.py", "rate = 1\nuser = 2\n")
    return repo


@pytest.fixture
def run_client(project):
    """Starts a client from an install, and returns a function that gives it a line and reads its answer."""

    def start(site, script=CLIENT, **variables):
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", script, project.root],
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


def install(site, version):
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(PACKAGE_FOLDER, site / "indexer", ignore=shutil.ignore_patterns("__pycache__"))
    (site / "indexer/__init__.py").write_text(f'__version__ = "{version}"\n')
    return site


def install_first_version(site):
    archive = subprocess.run(
        ["git", "archive", FIRST_VERSION, "indexer"], cwd=PACKAGE_FOLDER.parent, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the project's git history")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(site, filter="data")
    return site


def test_an_upgraded_mc_replaces_the_older_service(project, tmp_path):
    assert project.found("send_welcome_email") == ["mail.py"]
    old = service_process(project).pid
    upgraded = install(tmp_path / "upgraded", "99.0")
    found = project.json("search", "send_welcome_email", env={"PYTHONPATH": str(upgraded)})
    assert found["results"][0]["path"] == "mail.py"
    assert transport.lock_owner(project.client.folder) not in (old, None)


@pytest.mark.parametrize("version", ["2.0", "0.5"])
def test_a_client_goes_on_after_its_files_are_replaced(project, run_client, tmp_path, version):
    ask = run_client(install(tmp_path / "site", "1.0"))
    assert ask("welcome") == "mail.py"
    old = service_process(project)
    install(tmp_path / "site", version)
    assert ask("rate") == "lib/tax.py"
    new = service_process(project)
    assert new != old
    assert ask("welcome") == "mail.py"
    assert service_process(project) == new


def test_a_client_of_the_first_version_goes_on_after_an_upgrade(project, run_client, tmp_path):
    site = install_first_version(tmp_path / "site")
    assert run_client(site, FIRST_VERSION_CLIENT)('["status", {}]')
    client = run_client(site, FIRST_VERSION_CLIENT)  # It finds a service running, so it imports less.

    def call(operation, **arguments):
        return json.loads(client(json.dumps([operation, arguments])))

    old = call("status")["pid"]
    install(site, "2.0")
    hits = call("search", query="user", path="lib", language="", limit=5, mode="keyword", explain=False)
    assert [hit["path"] for hit in hits["results"]] == ["lib/tax.py"]
    new = call("status")["pid"]
    assert new != old
    context = call(
        "context", question="x", budget=500, pins=[["lib/tax.py", 1, 1]], held=[["mail.py", 0, 1, 1]]
    )
    assert context["passages"][0]["text"] == "rate = 1"
    assert call("symbol", name="send_welcome_email", offset=0, limit=5)["total_definitions"] == 1
    assert call("grep", pattern="user", path="lib", offset=0, limit=5)["total"] == 1
    assert call("file_status", path="mail.py")["indexed"]
    assert call("index", wait=False)["files"] == 2
    assert call("status")["pid"] == new


def test_an_install_of_the_first_version_beside_this_one_shares_its_service(project, run_client, tmp_path):
    first = run_client(install_first_version(tmp_path / "site"), FIRST_VERSION_CLIENT)
    old = json.loads(first('["status", {}]'))["pid"]
    assert project.found("welcome") == ["mail.py"]
    new = service_process(project).pid
    assert new != old
    assert json.loads(first('["status", {}]'))["pid"] == new


@pytest.mark.parametrize("versions", [("1.9", "1.10"), ("1.0", "1.0")])
def test_of_two_installs_the_newer_serves_both(project, run_client, tmp_path, versions):
    older, newer = (
        run_client(install(tmp_path / name, version)) for name, version in zip("ab", versions, strict=True)
    )
    assert older("welcome") == newer("welcome") == "mail.py"
    service = service_process(project)
    assert service.environ()["PYTHONPATH"] == str(tmp_path / "b")
    assert older("rate") == newer("rate") == "lib/tax.py"
    assert service_process(project) == service


def test_clients_that_disagree_on_a_setting_both_get_their_answers(run_client):
    clients = [run_client(PACKAGE_FOLDER.parent, MC_MAX_FILE_SIZE=size) for size in ("5000", "6000")]
    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(lambda ask: [ask("welcome") for _ in range(3)], clients)
        assert list(answers) == [["mail.py"] * 3] * 2


def test_a_service_answers_its_starter_even_if_a_client_that_disagrees_asks_first(project):
    def search(connection, identity):
        arguments = {"query": "welcome", "mode": "keyword"}
        connection.sendall(
            transport.encode({"identity": identity, "operation": "Search", "arguments": arguments})
        )

    def last_reply(connection):
        return json.loads(connection.makefile("rb").readlines()[-1])

    own = transport.identity()
    other = own | {"variables": own["variables"] | {"MC_MAX_FILE_SIZE": "5000"}}
    with start_service(project.root, erase=False).socket as starter, connect(project.root).socket as rival:
        search(rival, other)
        with connect(project.root).socket as later:  # Its refusal shows that the rival has been heard.
            later.sendall(b"{}\n")
            assert "error" in last_reply(later)
        search(starter, own)
        assert last_reply(starter)["result"]["results"][0]["path"] == "mail.py"
        assert last_reply(rival) == {"outdated": True}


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
    project.search("welcome")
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
