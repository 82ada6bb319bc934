from contextlib import closing

import pytest

from agent.execution.sandbox.bubblewrap import Bubblewrap
from agent.execution.sandbox.sandbox import Sandbox
from agent.permissions.policy import Policy
from indexer.files.tree import WorkingTree
from tests.support.agent import User


@pytest.fixture
def user():
    return User()


@pytest.fixture
def start_auto(needs_sandbox, start_agent, user):
    """Makes agents as `--auto` does."""
    return lambda **options: start_agent(policy=Policy(user), auto=True, **options)


@pytest.fixture
def auto(start_auto):
    return start_auto()


@pytest.fixture(params=["option", "mount", ""], ids=["bwrap's overlay", "mounted overlay", "no overlay"])
def overlay_method(request, needs_sandbox, folder, monkeypatch):
    """Runs a test with each method of making overlays that works here, and with none, as on macOS."""
    monkeypatch.setattr(Bubblewrap, "overlay_methods", (request.param,) if request.param else ())
    with closing(Sandbox(WorkingTree(folder.root))) as sandbox:
        if request.param and not sandbox.has_overlay():
            pytest.skip("this method does not work here")
    return request.param


@pytest.fixture
def needs_overlay(overlay_method):
    if not overlay_method:
        pytest.skip("packages are read-only without an overlay")
