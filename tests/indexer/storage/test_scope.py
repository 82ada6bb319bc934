import pytest

from indexer.common.errors import UsageError
from indexer.protocol import Scope
from indexer.storage.scope import paths_in_scope

FILES = ["top.py", "docs/a.md", "pkg/a.py", "pkg/docs/b.md", "pkg/[id]/c.py", "pkg/i/d.py"]


@pytest.fixture
def keep(repo, index):
    for path in FILES:
        repo.write(path, "x\n")
    (repo.root / "pkg/empty").mkdir()
    repo.write("empty/.keep", "")
    index.refresh()
    return lambda *paths, **options: paths_in_scope(index, Scope(paths, **options)) - {"empty/.keep"}


@pytest.mark.parametrize(
    ("start", "path", "expected"),
    [
        ("pkg/docs", ".", "pkg/docs/b.md"),
        ("pkg/docs", "./", "pkg/docs/b.md"),
        ("pkg/docs", "..", "pkg/a.py pkg/docs/b.md pkg/[id]/c.py pkg/i/d.py"),
        ("pkg/docs", "../..", " ".join(FILES)),
        ("pkg/docs", "../[id]/*.py", "pkg/[id]/c.py"),
        ("pkg/[id]", ".", "pkg/[id]/c.py"),
        ("pkg", "./docs", "pkg/docs/b.md"),
        ("pkg", "./*.md", "pkg/docs/b.md"),
        ("pkg", "./empty", ""),
        # All else counts from the root, or is the end of a path.
        ("pkg", "./top.py", "top.py"),
        ("pkg", "docs", "docs/a.md"),
        ("pkg", "/docs/", "docs/a.md"),
        ("docs", "[id]", "pkg/[id]/c.py"),
        ("", "../nowhere", ""),
    ],
)
def test_dots_start_from_the_current_folder(keep, start, path, expected):
    assert keep(path, folder=start) == set(expected.split())


def test_paths_add_up_and_excludes_take_away(repo, keep):
    assert keep("docs", f"{repo.root}/top.py") == {"docs/a.md", "top.py"}
    assert keep("pkg", excludes=("*.md", "pkg/[id]")) == {"pkg/a.py", "pkg/i/d.py"}
    assert keep(excludes=(".", ""), folder="pkg") == {"docs/a.md", "top.py"}


def test_a_folder_outside_the_root_is_refused(keep):
    with pytest.raises(UsageError, match="outside the repository"):
        keep("..")
