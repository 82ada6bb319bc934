import pytest


@pytest.fixture(autouse=True)
def no_environment(monkeypatch):
    """The environment that runs the tests is no test project's."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"):
        monkeypatch.delenv(name, raising=False)
