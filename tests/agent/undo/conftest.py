import pytest

from agent.permissions.policy import Policy


@pytest.fixture
def agent(start_agent):
    """Undo is about commands that destroy things, so this agent may run them."""
    return start_agent(policy=Policy(yes=True, allow_risky=True))
