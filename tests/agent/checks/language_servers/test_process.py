"""Where a server may run. Each program here only creates a marker file, or prints its variables."""

import os

import pytest

from agent.permissions.trust import grant_trust, revoke_trust
from tests.support.language_servers import (
    TY,
    edit,
    errors_in,
    hide_sandbox,
    notices,
    servers_of,
    write_script,
)

pytestmark = pytest.mark.usefixtures("shop")

BREAK = edit("fees.py", "days: int", "days: str")
MARKING = f'touch mark 2>/dev/null; exec {TY} "$@"'


def languages(repo, **variables):
    checks = repo.json("doctor", status=None, env=variables)["checks"]
    return next((check["status"], check["detail"]) for check in checks if check["name"] == "languages")


@pytest.mark.parametrize(
    ("is_trusted", "auto", "is_outside"), [(False, False, False), (True, False, True), (True, True, False)]
)
def test_a_project_s_own_server_leaves_the_sandbox_only_with_trust(
    shop, needs_sandbox, model, start_agent, is_trusted, auto, is_outside
):
    write_script(shop.root / ".venv/bin/ty", MARKING)
    if is_trusted:
        grant_trust(shop.root, {})
    model.says(BREAK, "Done.")
    start_agent(auto=auto).ask("go")
    assert errors_in(model.results()[0]) and (shop.root / "mark").exists() == is_outside


def test_a_running_server_follows_a_change_of_trust(shop, needs_sandbox, model, start_agent):
    write_script(shop.root / ".venv/bin/ty", MARKING)
    model.says(BREAK, "Done.", edit("bill.py", "1", "2"), "Done.", edit("bill.py", "2", "3"), "Done.")
    agent = start_agent()
    agent.ask("go")
    grant_trust(shop.root, {})
    agent.ask("go")
    (shop.root / "mark").unlink()
    revoke_trust(shop.root)
    agent.ask("go")
    assert not (shop.root / "mark").exists()
    (server,) = servers_of(os.getpid(), shop.root, "ty")
    assert server.ppid() != os.getpid()


def test_with_no_sandbox_only_a_server_that_runs_no_repository_code_starts(
    shop, programs, model, start_agent, monkeypatch
):
    hide_sandbox(programs)
    write_script(programs / "basedpyright-langserver", MARKING)
    write_script(shop.root / ".venv/bin/ty", MARKING)
    monkeypatch.setenv("PATH", f".venv/bin{os.pathsep}{os.environ['PATH']}")
    model.says(BREAK, edit("bill.py", "total", "sum"), "Done.")
    agent = start_agent(language_servers=("basedpyright", "ty"))
    agent.ask("go")
    refusal, _ = notices(agent)
    assert (
        "basedpyright was not started" in refusal and "`mc trust`" in refusal and "no namespaces" in refusal
    )
    assert errors_in(model.results()[0]) and not (shop.root / "mark").exists()


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_server_gets_no_key(shop, programs, model, start_agent, monkeypatch, is_trusted):
    for name, value in {"OPENAI_API_KEY": "x", "DEPLOY_TOKEN": "zq81Kd02xx7Pq", "SHOP_MODE": "on"}.items():
        monkeypatch.setenv(name, value)
    write_script(programs / "ty", 'echo "got [$OPENAI_API_KEY$DEPLOY_TOKEN$SHOP_MODE]" >&2')
    if is_trusted:
        grant_trust(shop.root, {})
    model.says(BREAK, "Done.")
    agent = start_agent()
    agent.ask("go")
    assert notices(agent) == ["The language server ty has ended: got [on]."]


def test_a_link_on_the_path_to_a_package_works_in_the_sandbox(
    needs_sandbox, programs, tmp_path, model, start_agent
):
    packages = tmp_path / "elsewhere/node_modules"
    write_script(packages / "library/main", f'exec {TY} "$@"')
    write_script(packages / "server/cli", f'exec {packages}/library/main "$@"')
    (programs / "ty").unlink()
    (programs / "ty").symlink_to(packages / "server/cli")
    model.says(BREAK, "Done.")
    start_agent().ask("go")
    assert errors_in(model.results()[0])


def test_doctor_says_which_servers_would_be_used(shop, needs_sandbox, programs):
    assert languages(shop) == ("ok", "Python: ty, in the sandbox.")
    shop.write("main.go", "package main\n")
    write_script(programs / "gopls", "echo 'go: not found' >&2")
    grant_trust(shop.root, {})
    assert languages(shop, MC_LANGUAGE_SERVERS="ty,gopls") == (
        "note",
        "Python: ty, outside the sandbox. Go: none, as that needs gopls. "
        "The language server gopls has ended: go: not found.",
    )
    assert languages(shop, MC_LANGUAGE_SERVERS="pyrite")[0] == "fail"
