import os
import re
import signal
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from agent.checks.language_servers import diagnostics
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from indexer.common.folders import indexes_folder
from indexer.files.tree import WorkingTree
from indexer.transport import stop_service
from tests.support import forkserver
from tests.support.agent import AgentDriver
from tests.support.model import ScriptedModel
from tests.support.repo import Repo, open_index

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background command with Ctrl-C ignored, and the mc under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Likewise under nohup.

_OUTSIDE_INFLUENCE = re.compile(
    r"(MC|OPENAI|ANTHROPIC|DEEPSEEK|GEMINI|GOOGLE_GEMINI|OPENROUTER|OLLAMA|LLAMA|VLLM|LM|CHROMA|ORT)_|.*_API_KEY$|(NO|FORCE)_COLOR$"
)
_DOWNLOADS = {"HF_HOME": "~/.cache/huggingface", "RUSTUP_HOME": "~/.rustup"}


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """No test sees the developer's keys, settings, skills, language servers or git config."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(_OUTSIDE_INFLUENCE.match, list(os.environ)):
            patch.delenv(name)
        patch.setenv("MC_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("MC_IDLE_TIMEOUT", "300")
        patch.setenv("MC_SKILL_FOLDERS", os.devnull)
        patch.setenv("MC_MCP_WAIT", "120")  # A busy machine must not make a server late.
        patch.setenv("MC_LANGUAGE_SERVERS", "none")  # Whatever this machine has installed.
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        with forkserver.running_servers() as sockets:
            forkserver.enable(sockets)
            yield sockets
            stop_services()


@pytest.fixture(autouse=True)
def real_processes_if_marked(request, isolated_session):
    if any(map(request.node.get_closest_marker, ("real_processes", "optin"))):
        forkserver.enable(None)
    yield
    forkserver.enable(isolated_session)


def stop_services():
    for folder in indexes_folder().glob("*/*"):
        stop_service(folder)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An MC_HOME of the test's own. Services started in it end with the test."""
    monkeypatch.setenv("MC_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    stop_services()


@pytest.fixture
def folder(tmp_path, home):
    """An empty root with no git."""
    return Repo(tmp_path / "project")


@pytest.fixture
def repo(folder):
    """An empty git repository."""
    folder.git("init", "-q", "-b", "main")
    return folder


@pytest.fixture
def index(repo, tmp_path):
    """The real stage one of `repo`, in this process and without vectors. Call `refresh` after a write."""
    with open_index(repo.root, tmp_path / "index") as opened:
        yield opened


@pytest.fixture
def model(monkeypatch):
    """A scripted model, named as any OpenAI-compatible server would be."""
    server = ScriptedModel()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("MC_MODEL", "scripted")
    yield server
    server.close()


@pytest.fixture
def user_home(tmp_path, monkeypatch):
    """A home folder of the test's own. What was downloaded for the real one is still found."""
    for name, place in _DOWNLOADS.items():
        monkeypatch.setenv(name, os.environ.get(name, os.path.expanduser(place)))
    home = tmp_path.resolve() / "user"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture
def needs_sandbox(folder, user_home):
    """Skips the test, with the reason, where no sandbox starts."""
    try:
        Sandbox(WorkingTree(folder.root)).close()
    except NoSandboxError as error:
        pytest.skip(f"no sandbox: {error}")


@pytest.fixture
def patient_with_servers(monkeypatch):
    """A busy machine makes no language server's errors late."""
    for name in ("FIRST_EDIT_TIMEOUT", "EDIT_TIMEOUT", "ANSWER_TIMEOUT"):
        monkeypatch.setattr(diagnostics, name, 240)
    monkeypatch.setattr(diagnostics, "DEPENDENTS_TIMEOUT", 240)


@pytest.fixture
def start_agent(repo):
    """Makes agents on `repo`, which approve everything but high-risk commands."""
    with ExitStack() as agents:
        yield lambda **options: agents.enter_context(closing(AgentDriver(repo, **options)))


@pytest.fixture
def agent(start_agent):
    return start_agent()
