import pytest

from agent.permissions.policy import Policy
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
