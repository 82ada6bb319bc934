import pytest

from indexer.context.builder import build_context
from indexer.protocol import BuildIndex, GetContext, LineRange, Pin, Search
from indexer.search.search import search
from tests.support.projects import Project
from tests.support.repo import functions, open_index


@pytest.fixture
def find(index):
    """A function that searches the repository as it is now, without vectors."""

    def run(query, **options):
        index.refresh()
        return search(index, Search(query, **options))["results"]

    return run


@pytest.fixture
def pack(index):
    """A function that builds the context for a question, without vectors."""

    def run(question, budget=3000, pins=(), held=(), **options):
        index.refresh()
        pins = tuple(Pin(*pin) for pin in pins)
        held = tuple(LineRange(*lines) for lines in held)
        return build_context(index, GetContext(question, budget, pins, held, **options))

    return run


@pytest.fixture
def indexed(repo):
    """A small repository with a running service that has all its vectors."""
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.write("steps.py", functions(5))
    repo.client.ask(BuildIndex())
    return repo


@pytest.fixture
def twins(repo):
    """A repository in which two committed files have the same text."""
    for name in ("alpha", "omega"):
        repo.write(f"{name}.py", "def total(rows):\n    return sum(rows)\n")
    repo.commit("Start")
    return repo


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    with open_index(project.root, tmp_path_factory.mktemp("index")) as project.index:
        yield project


@pytest.fixture
def project(shared_project):
    """An empty folder without git, for tests of the reference graph."""
    shared_project.clear()
    return shared_project
