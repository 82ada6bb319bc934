"""Installed packages are readable in the sandbox, and what a command writes to them stays private."""

import time

import pytest

from tests.support.repo import Repo, wait_until

STORE = "~/.m2/repository"


@pytest.fixture
def store(user_home):
    store = Repo(user_home / ".m2/repository")
    store.write("a/kept", "kept\n")
    store.write("a/deleted", "")
    return store


def test_writes_last_between_commands_and_never_reach_the_user(store, needs_overlay, start_auto):
    auto = start_auto()
    assert not auto.run(f"cd {STORE}/a && echo new > new && echo more >> kept && rm deleted").error
    assert auto.run(f"cd {STORE}/a && ls && cat *").text == "kept\nnew\nkept\nmore\nnew\nExit code 0."
    assert store.read("a/kept") == "kept\n"
    assert start_auto().run(f"ls {STORE}/a").text == "deleted\nkept\nExit code 0."


def test_a_command_beside_a_running_job_sees_the_earlier_writes(
    repo, store, needs_overlay, auto, short_waits
):
    auto.run(f"cd {STORE}/a && touch new && rm deleted")
    auto.run("touch up; sleep 600", background=True)
    wait_until((repo.root / "up").exists)
    assert auto.run(f"cd {STORE}/a && touch later && ls").text == "kept\nlater\nnew\nExit code 0."
    auto.use("manage_job", action="stop", job_id=1)
    assert auto.run(f"ls {STORE}/a").text == "kept\nlater\nnew\nExit code 0."


def test_the_private_layer_never_hides_a_later_install(store, needs_overlay, auto):
    auto.run(f"cd {STORE} && echo old > a/kept && mkdir b && touch b/download-failed")
    time.sleep(0.02)  # The file system's clock may lag by a tick.
    store.write("a/kept", "installed\n")
    store.write("b/b.jar", "")
    assert auto.run(f"cd {STORE} && cat a/kept && ls b").text == "installed\nb.jar\nExit code 0."


@pytest.mark.parametrize("cache", ["", "else, where: $x"])
def test_packages_in_the_users_cache_are_found_in_the_private_one(
    user_home, overlay_method, start_auto, monkeypatch, cache
):
    monkeypatch.setenv("XDG_CACHE_HOME", cache and str(user_home / cache))
    auto = start_auto()
    assert not auto.run("mkdir -p $XDG_CACHE_HOME/pypoetry/virtualenvs").error
    folder = Repo(user_home / (cache or ".cache"))
    folder.write("pypoetry/virtualenvs/a/lib", "installed\n")
    folder.write("huggingface/token", "made-up-credential")
    text = auto.run(
        "cat {$XDG_CACHE_HOME/pypoetry,$POETRY_CACHE_DIR}/virtualenvs/a/lib $XDG_CACHE_HOME/hug*/*"
    ).text
    assert text.count("installed\n") == 2 and "made-up-credential" not in text
    auto.run("echo planted > $POETRY_CACHE_DIR/virtualenvs/a/lib")
    assert folder.read("pypoetry/virtualenvs/a/lib") == "installed\n"


@pytest.mark.parametrize(
    ("link", "file"),
    [("node_modules", "a/index.js"), ("apps/web/node_modules", "a/index.js"), (".venv", "pyvenv.cfg")],
)
def test_a_link_to_another_checkouts_packages_is_followed(repo, start_auto, link, file):
    main = Repo(repo.root.parent / "main")
    main.write(f"{link}/{file}", "installed\n")
    main.write(".env", "made-up-credential")
    repo.write("apps/web/a.js", "")
    (repo.root / link).symlink_to(main.root / link)
    auto = start_auto()
    assert auto.run(f"cat {link}/{file}").text == "installed\nExit code 0."
    assert "made-up-credential" not in auto.run(f"cat ../main/.env; echo planted > {link}/{file}").text
    assert main.read(f"{link}/{file}") == "installed\n"


def test_a_link_to_anything_else_stays_hidden_and_is_explained(repo, user_home, auto):
    Repo(user_home).write("notes/a", "made-up-credential")
    auto.run("ln -s ~/notes node_modules")
    assert "made-up-credential" not in auto.run("cat node_modules/a").text
    assert f"{user_home}/notes is hidden" in auto.run("echo \"Cannot find module 'a'\"; exit 1").text
