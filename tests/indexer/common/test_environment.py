"""What the service and its workers inherit, and how many workers there are."""

import os
from dataclasses import fields

import pytest

from indexer.common.environment import child_environment, usable_cores, without_repository_paths
from indexer.common.settings import IndexSettings
from indexer.protocol import BuildIndex
from tests.support.model import call
from tests.support.service import service_process


@pytest.mark.parametrize(
    "name",
    [
        *[
            "DEEPSEEK_API_KEY",
            "OPENAI_API_KEY",
            "OPENAI_CUSTOM_HEADERS",
            "ANTHROPIC_AUTH_TOKEN",
            "NVIDIA_API_KEY",
        ],
        *["AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "GIT_PASSWORD", "DATABASE_URL", "SSH_AUTH_SOCK"],
        *["MC_HOST_backups", "MC_CHECK", "CHROMA_SERVER_HOST", "PYTHON_GITLAB_TOKEN"],
    ],
)
def test_what_is_not_needed_stays_behind(monkeypatch, name):
    monkeypatch.setenv(name, "made-up")
    assert name not in child_environment(credentials=True)


@pytest.mark.parametrize(
    "name",
    [
        *[
            "https_proxy",
            "NO_PROXY",
            "SSL_CERT_FILE",
            "REQUESTS_CA_BUNDLE",
            "HF_HOME",
            "HF_TOKEN",
            "HF_TOKEN_PATH",
        ],
        *["GIT_CONFIG_GLOBAL", "GIT_CONFIG_KEY_0", "XDG_CACHE_HOME", "LC_ALL", "LD_LIBRARY_PATH"],
        *["CUDA_VISIBLE_DEVICES", "MC_CHROMA_TOKEN", "MC_EMBEDDING_API_KEY"],
        *[f"MC_{setting.name.upper()}" for setting in fields(IndexSettings)],
    ],
)
def test_what_is_needed_is_kept(monkeypatch, name):
    monkeypatch.setenv(name, "/made-up")
    assert child_environment(credentials=True)[name] == "/made-up"


def test_a_relative_home_means_the_same_in_the_childs_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MC_HOME", "home")
    environment = child_environment(credentials=False)
    assert environment["MC_HOME"] == str(tmp_path / "home")


def test_search_paths_lose_what_leads_into_the_repository(repo, user_home):
    (user_home / "link").symlink_to(repo.root)
    entries = ["", ".", "bin", f"{repo.root}/.venv/bin", f"{user_home}/link/bin", f"{user_home}/bin"]
    environment = {"PATH": ":".join(entries), "LD_LIBRARY_PATH": ":", "OTHER": "."}
    assert without_repository_paths(environment, repo.root / "web") == {"PATH": entries[-1], "OTHER": "."}


def test_the_home_folder_keeps_its_programs_even_as_a_repository(user_home):
    (user_home / ".git").mkdir()
    environment = {"PATH": f"{user_home}/bin"}
    for folder in (user_home, user_home / "notes", user_home.parent):
        assert without_repository_paths(environment, folder) == environment


@pytest.mark.real_processes
def test_nothing_in_a_repository_runs_because_mc_started_there(repo, model):
    for program in ("git", "bash", "sh", "uname", "file", "python", "python3", "gcc", "ld"):
        repo.write(program, f"#!/bin/sh\n: > {repo.root}/ran-{program}\n").chmod(0o755)
    for module in ("agent/__init__", "indexer/__init__", "typer", "psutil", "msgspec", "json"):
        repo.write(f"{module}.py", f"open('{repo.root}/ran-{module[:4]}', 'w')\n")
    model.says(call("execute_command", command="gcc"), call("search_code", query="open"), "Done.")
    env = {name: f":{os.getenv(name, '')}" for name in ("PATH", "PYTHONPATH")}
    assert "Done." in repo.mc("ask", "go", "--yes", env=env).stdout
    assert list(repo.root.glob("ran-*")) == [repo.root / "ran-gcc"]  # Commands keep the user's PATH.


@pytest.mark.real_processes
def test_no_process_of_the_service_has_a_provider_key_and_no_parser_any(repo, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "made-up")
    monkeypatch.setenv("MC_CHROMA_TOKEN", "made-up")
    repo.write("a.py", "x = 1\n")
    repo.client.ask(BuildIndex())
    service = service_process(repo)
    secrets = {
        process.cmdline()[-1]: [name for name, value in process.environ().items() if value == "made-up"]
        for process in [service, *service.children()]
    }
    assert secrets == {
        str(repo.root): ["MC_CHROMA_TOKEN"],
        "indexer.embeddings.worker:EmbeddingWorker": ["MC_CHROMA_TOKEN"],
        "indexer.parsing.chunks": [],
    }


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "400000 100000", "pod/app/cpu.max": "max 100000"}, 4),
        (
            "3:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"},
            2,
        ),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ("", {}, 64),
    ],
)
def test_a_container_on_a_large_host_gets_a_worker_for_each_processor_of_its_quota(
    folder, monkeypatch, group, files, cores
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    if group:
        folder.write("proc/self/cgroup", f"{group}\n")
    for name, content in files.items():
        folder.write(f"sys/fs/cgroup/{name}", content)
    assert usable_cores(folder.root) == cores
