"""What a sandboxed command can read and write. Every credential here is made up."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from indexer.common.folders import app_folder, config_file
from indexer.common.secrets.masking import MASK
from tests.support.agent import AgentDriver
from tests.support.repo import Repo
from tests.support.secrets import PASSWORD

CREDENTIALS = [
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".cargo/credentials.toml",
    ".npmrc",
    ".config/gh/hosts.yml",
    ".local/share/keyrings/login",
    ".unheard-of/token",
    "another-project/.env",
]


def test_edits_and_commands_run_unasked_and_write_only_in_the_root(repo, user_home, auto, user):
    assert not auto.use("write_file", path="a.py", content="x = 1\n").error
    assert not auto.run("mkdir web && cp a.py web/ && echo kept > $TMPDIR/note").error
    assert auto.run("cat $TMPDIR/note a.py", working_directory="web").text == "kept\nx = 1\nExit code 0."
    profile = Repo(user_home).write(".profile", "mine")
    (repo.root / "out").symlink_to(repo.root.parent)
    for target in ("../x", "out/x", "~/.profile", "~/x"):
        result = auto.run(f"echo planted > {target}")
        assert result.error and "sandbox" in result.text and "unsandboxed=true" in result.text, target
    assert "outside the repository" in auto.use("write_file", path="out/x", content="").text
    assert profile.read_text() == "mine"
    assert not (repo.root.parent / "x").exists() and not (user_home / "x").exists()
    assert user.asked == []


def test_toolchains_are_readable_and_credentials_beside_them_are_not(
    repo, user_home, start_auto, monkeypatch
):
    home = Repo(user_home)
    for path in CREDENTIALS:
        home.write(path, "made-up-credential")
    tools = [".cargo/registry/a", ".rustup/a", "go/pkg/mod/a", ".nvm/a", ".pyenv/a", "envs/a/lib/a", "bin/a"]
    for path in tools:
        home.write(path, "tool\n")
    home.write("envs/a/pyvenv.cfg", "")
    for mark in (
        "include/a.h",
        ".local/include/a.h",
    ):  # These must not make their folders count as installations.
        home.write(mark, "")
    search_path = [user_home / name for name in ("envs/a/bin", "bin", ".local/bin", ".cargo/bin", "")]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, search_path), os.environ["PATH"]]))
    auto = start_auto()
    assert auto.run(f"cat {' '.join(f'~/{path}' for path in tools)}").text.count("tool\n") == len(tools)
    for path in CREDENTIALS:
        text = auto.run(f"cat ~/{path}").text
        assert "made-up-credential" not in text and f"{user_home / path} is hidden" in text
    assert auto.run("echo planted > ~/.rustup/a").error
    auto.run("echo planted > ~/.cargo/registry/a")
    assert home.read(".cargo/registry/a") == "tool\n"


def test_a_tools_settings_are_readable_unless_they_hold_a_credential(user_home, start_auto, monkeypatch):
    monkeypatch.delenv("GIT_CONFIG_GLOBAL")
    Repo(user_home).write(".gitconfig", "[user]\nname = Ada\n")
    Repo(user_home).write(".cargo/config.toml", '[registry]\ntoken = "made-up"\n')
    auto = start_auto()
    assert auto.run("git config user.name").text.startswith("Ada\n")
    assert "made-up" not in auto.run("cat ~/.cargo/config.toml").text


def test_a_symlink_that_a_command_makes_exposes_nothing(repo, user_home, start_auto, monkeypatch):
    Repo(user_home).write(".ssh/key", "made-up-credential")
    repo.write("gitconfig", "")
    (user_home / ".gitconfig").symlink_to(repo.root / "gitconfig")
    monkeypatch.setenv("PATH", f"{repo.root}/bin{os.pathsep}{os.environ['PATH']}")
    assert (
        not start_auto()
        .run("ln -s ~/.ssh bin; ln -sf ~/.ssh/key gitconfig; mkdir a; ln -s ~/.ssh a/.git")
        .error
    )
    assert "made-up-credential" not in start_auto().run("cat bin/key gitconfig ~/.ssh/key ~/.gitconfig").text


def test_the_user_can_name_more_to_read(user_home, start_auto):
    Repo(user_home).write("shared/a", "shared\n")
    auto = start_auto(sandbox_read=("~/shared",))
    assert auto.run("cat ~/shared/a").text.startswith("shared\n")
    assert auto.run("touch ~/shared/b").error


def test_a_root_in_the_home_folder_exposes_nothing_else_there(
    needs_sandbox, user_home, tmp_path, monkeypatch
):
    (tmp_path / "linked").symlink_to(user_home)
    monkeypatch.setenv("HOME", str(tmp_path / "linked"))
    Repo(user_home).write(".pyenv/a", "tool\n")
    Repo(user_home).write("src/other/a", "made-up-credential")
    with closing(AgentDriver(Repo(user_home / "src/my shop's"), auto=True)) as auto:
        assert auto.run("touch a && cat ~/.pyenv/a").text == "tool\nExit code 0."
        assert auto.run("cat ../other/a").error and auto.run("touch ../b").error


@pytest.mark.parametrize("place", ["../home", ".tools/mc"])
def test_mcs_own_files_are_out_of_reach(repo, user_home, start_auto, user, monkeypatch, place):
    monkeypatch.setenv("MC_HOME", str((repo.root / place).resolve()))
    Repo(app_folder("data")).write("notes/user.md", "private note")
    auto = start_auto()
    assert "private note" not in auto.run(f"cat {place}/data/notes/user.md").text
    for command in (
        f"echo > {place}/config/config.toml",
        f"mv {place} moved",
        f"mv {place.split('/')[0]} moved",
    ):
        assert auto.run(command).error, command
    assert not config_file().exists() and user.asked == []
    auto.use("write_file", path=".tools/mc/config/config.toml", content="")
    assert len(user.asked) == (1 if place == ".tools/mc" else 0)


def test_a_config_that_is_a_link_into_the_root_is_protected(repo, user_home, start_auto, user):
    Repo(app_folder("config"))
    config_file().symlink_to(repo.write("mc/config.toml", "budget = 1\n"))
    auto = start_auto()
    assert auto.run("echo >> mc/config.toml").error and auto.run("mv mc other").error
    assert not auto.run("touch mc/other && cat mc/config.toml").error
    auto.use("edit_file", path="mc/config.toml", old_text="1", new_text="2")
    assert user.subjects == ["mc/config.toml"] and user.asked[0].grants == ()


def test_the_environment_has_no_secret_and_the_projects_env_file_is_masked(repo, auto, monkeypatch):
    secrets = {"AWS_SECRET_ACCESS_KEY": PASSWORD, "DATABASE_URL": f"postgres://a:{PASSWORD}@db/a"}
    for name, value in (secrets | {"ORDINARY": "kept", "SSH_AUTH_SOCK": "/none", "https_proxy": "a"}).items():
        monkeypatch.setenv(name, value)
    auto.run("env > seen; cat /proc/*/environ >> seen")
    assert "ORDINARY=kept" in repo.read("seen")
    assert not any(word in repo.read("seen") for word in (PASSWORD, "SSH_AUTH_SOCK", "https_proxy"))
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    assert auto.run("cat .env").text == f"DB_PASSWORD={MASK}\nExit code 0."


def test_caches_are_the_sandboxs_own_and_end_with_it(repo, user_home, start_auto, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("GOCACHE", str(user_home / "go-build"))
    with closing(AgentDriver(repo, auto=True)) as auto:
        assert not auto.run('mkdir -p "$GOCACHE" && touch "$GOCACHE/planted"').error
        assert len(list(tmp_path.glob("temporary/*/*/GOCACHE/planted"))) == 1
        assert start_auto().run('ls "$GOCACHE/planted"').error
    assert list(tmp_path.rglob("planted")) == []


def test_a_virtual_environment_on_the_path_works(user_home, start_auto, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", user_home / "env"], check=True)
    monkeypatch.setenv("PATH", f"{user_home}/env/bin{os.pathsep}{os.environ['PATH']}")
    assert start_auto().run("python -c 'import sys; print(sys.prefix)'").text.startswith(f"{user_home}/env\n")


def test_paths_can_be_made_read_only_for_one_command(repo, auto):
    data = repo.write("data/large.db", "kept")
    sandbox = auto.agent.session.modes.sandbox.with_read_only([data])
    script = "echo > data/large.db; rm -r data; touch other && mv other data/large.db"
    command, environment = sandbox.wrap(["/bin/sh", "-c", script], repo.root, os.environ)
    errors = subprocess.run(command, env=environment, cwd=repo.root, capture_output=True, text=True).stderr
    assert data.read_text() == "kept" and (repo.root / "other").exists()
    assert f"{data} is read-only" in sandbox.explain_denials(script, errors, repo.root)[0]
    assert not auto.run("rm data/large.db").error


def test_a_command_runs_the_projects_programs_and_mc_does_not(repo, start_auto, monkeypatch):
    for name in ("bash", "bwrap", "cp", "git", "mount", "tool"):
        repo.write(f".venv/bin/{name}", f"#!/bin/sh\n: > {repo.root}/ran-{name}\n").chmod(0o755)
    Repo(repo.root.parent / "user").write(".m2/repository/a", "")
    monkeypatch.setenv("PATH", f"{repo.root}/.venv/bin{os.pathsep}{os.environ['PATH']}")
    assert not start_auto().run("tool").error
    assert [path.name for path in repo.root.glob("ran-*")] == ["ran-tool"]


def test_a_program_on_the_path_that_is_a_link_works(user_home, start_auto, monkeypatch):
    home = Repo(user_home)
    program = home.write("npm/lib/node_modules/a/cli", "#!/bin/sh\ncat ~/npm/lib/node_modules/b/data\n")
    program.chmod(0o755)
    home.write("npm/lib/node_modules/b/data", "tool\n")
    home.write("npm/etc/npmrc", "made-up-credential")
    (Repo(user_home / "npm/bin").root / "a").symlink_to(program)
    monkeypatch.setenv("PATH", f"{user_home}/npm/bin{os.pathsep}{os.environ['PATH']}")
    assert start_auto().run("a && ! test -r ~/npm/etc/npmrc").text == "tool\nExit code 0."
