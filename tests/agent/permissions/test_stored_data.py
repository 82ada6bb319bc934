"""Approvals and trust that an earlier release stored still apply. Never regenerate these fixtures."""

from pathlib import Path

import pytest

from agent.permissions.allowlist import allowlist_file, load_allowlist
from agent.permissions.policy import Policy
from agent.permissions.trust import is_trusted, read_repository_configs
from indexer.common.folders import root_key
from tests.support.agent import User
from tests.support.repo import FIXTURES

STORED = FIXTURES / "stored/3"
PREFIXES = ["npm run build", "git status", "pytest", "CI=1 make", "python -c 'print(\"é\")'"]


def restore(fixture, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes((STORED / fixture).read_bytes())


def test_a_repository_keeps_its_file_name(home):
    assert allowlist_file(Path("/project")) == home / "data/approvals/project-ea0135bca5e3.txt"


def test_stored_approvals_are_listed_applied_and_extended(repo, home, start_agent):
    restore("approvals.txt", home / f"data/approvals/{root_key(repo.root)}.txt")
    assert repo.mc("approvals").stdout.splitlines() == PREFIXES
    user = User(always="repository")
    agent = start_agent(policy=Policy(user))
    assert not agent.run("git status --short").error and not agent.run("touch a").error
    assert user.subjects == ["touch a"]
    assert load_allowlist(repo.root) == [*PREFIXES, "touch"]


@pytest.mark.parametrize("config", [".mcp.json", ".cursor/mcp.json"])
def test_stored_trust_applies_until_a_config_changes(folder, home, config):
    restore("trusted-mcp.json", folder.root / ".mcp.json")
    restore("trusted-cursor-mcp.json", folder.root / ".cursor/mcp.json")
    assert not is_trusted(folder.root, read_repository_configs(folder.root))
    restore("trust.txt", home / "data/trust" / root_key(folder.root))
    assert is_trusted(folder.root, read_repository_configs(folder.root))
    folder.write(config, "{}")
    assert not is_trusted(folder.root, read_repository_configs(folder.root))
