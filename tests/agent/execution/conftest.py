import pytest


@pytest.fixture
def short_waits(monkeypatch):
    """Detect servers and background jobs, and escalate to SIGKILL, in a fraction of the usual time."""
    monkeypatch.setattr("agent.execution.jobs._SAMPLE_SECONDS", 0.1)
    monkeypatch.setattr("agent.execution.jobs._QUIET_SERVER_SECONDS", 0.5)
    monkeypatch.setattr("agent.execution.jobs._SIGNAL_GRACE_SECONDS", 0.5)
    monkeypatch.setattr("agent.tools.builtin.shell._BACKGROUND_WAIT_SECONDS", 0.1)
