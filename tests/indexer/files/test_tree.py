"""The list of files follows the disk."""

import os
import shutil
import sys
import unicodedata
from pathlib import Path

import pytest

from indexer.files.listing import list_tree
from indexer.files.tree import WorkingTree
from indexer.protocol import BuildIndex
from tests.support.repo import Repo


@pytest.mark.parametrize("with_git", [True, False])
def test_rule_changes_apply_live(folder, with_git):
    if with_git:
        folder.git("init", "-q")
    folder.write("web/.gitignore", "gen/\n")
    folder.write("web/app.js", "x")
    (folder.root / "empty").mkdir()
    tree = WorkingTree(folder.root)

    def scripts():
        return sorted(path for path in tree.stat_files().stamps if path.endswith(".js"))

    assert scripts() == ["web/app.js"]
    folder.write("web/gen/a.js", "x")
    folder.write("empty/new.js", "x")
    assert scripts() == ["empty/new.js", "web/app.js"]
    folder.write("web/.gitignore", "")
    assert scripts() == ["empty/new.js", "web/app.js", "web/gen/a.js"]
    folder.write("web/.mcignore", "\ufeffapp.js\r\ngen/\r\n")
    folder.write("web/gen/b.js", "x")
    assert scripts() == ["empty/new.js"]
    (folder.root / "web/.mcignore").unlink()
    shutil.rmtree(folder.root / "empty")
    assert scripts() == ["web/app.js", "web/gen/a.js", "web/gen/b.js"]


def test_a_tracked_file_is_listed_although_a_rule_ignores_it(repo):
    repo.write(".gitignore", "build/\n")
    repo.write("build/keep.py", "x")
    tree = WorkingTree(repo.root)
    assert "build/keep.py" not in tree.stat_files().stamps
    repo.git("add", "-f", "build/keep.py")
    assert "build/keep.py" in tree.stat_files().stamps
    repo.write(".git/info/exclude", ".gitignore\n")
    assert list(tree.stat_files().stamps) == ["build/keep.py"]


def test_a_checked_out_submodule_is_listed_by_its_own_rules(repo, tmp_path):
    library = Repo(tmp_path / "library")
    library.git("init", "-q")
    library.write("lib.py", "x")
    library.write(".gitignore", "*.tmp.py\n")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "deps/library")
    tree = WorkingTree(repo.root)
    assert "deps/library/lib.py" in tree.stat_files().stamps
    repo.write("deps/library/new.py", "x")
    repo.write("deps/library/a.tmp.py", "x")
    assert {os.path.basename(path) for path in tree.stat_files().stamps if path.endswith(".py")} == {
        "lib.py",
        "new.py",
    }


def test_an_ignored_tree_is_neither_walked_nor_watched(repo):
    repo.write(".gitignore", "node_modules/\n__pycache__/\n")
    repo.write("web/src/a.js", "x")
    repo.write("api/deep/__pycache__/a.pyc", "x")
    for number in range(5000):
        (repo.root / f"web/node_modules/p{number}").mkdir(parents=True)
    tree = WorkingTree(repo.root)
    tree.stat_files()
    assert tree.folders.keys() == {"", "web", "web/src", "api", "api/deep"}
    if sys.platform == "linux":
        repo.client.ask(BuildIndex())
        details = Path(f"/proc/{repo.client.status()['pid']}/fdinfo").iterdir()
        watches = sum(file.read_text().count("inotify wd") for file in details if file.exists())
        assert watches == len(tree.folders) + 1  # And one in the index folder.


@pytest.mark.parametrize("name", ["über.py", "src/über.py", "größe/a.py"])
def test_a_decomposed_name_is_listed_although_git_composes_it(repo, name):
    """Only on macOS does git compose names. Elsewhere, an index that it wrote there has the same effect."""
    repo.git("config", "core.precomposeUnicode", "true")
    repo.write(".mcignore", "*.log\n")
    repo.write("src/a.py", "x")
    tree = WorkingTree(repo.root)
    tree.stat_files()
    on_disk = unicodedata.normalize("NFD", name)
    repo.write(on_disk, "x")
    blob = repo.git("hash-object", "-w", on_disk).strip()
    repo.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
    assert tree.stat_files().stamps.keys() == {".mcignore", "src/a.py", on_disk}
    assert list_tree(repo.root).files == {".mcignore", "src/a.py", on_disk}


@pytest.mark.parametrize(
    ("fault", "fix"), [("owner", "safe.directory"), ("index", "git status"), ("absent", "Install")]
)
def test_git_failing_is_reported_once_with_a_fix(repo, monkeypatch, fault, fix):
    repo.write("a.py", "x")
    if fault == "owner":
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    elif fault == "index":
        repo.write(".git/index", "damaged" * 10)
    else:
        monkeypatch.setenv("PATH", str(repo.root.parent / "no-programs"))
    notices = []
    tree = WorkingTree(repo.root, notices.append)
    assert list(tree.stat_files().stamps) == ["a.py"]
    repo.write(".gitignore", "a.py\n")
    assert list(tree.stat_files().stamps) == [".gitignore"]
    (notice,) = notices
    assert fix in notice


def test_ignored_entries_are_known_but_not_what_is_in_them(repo):
    repo.write(".gitignore", "build/\n*.log\n")
    for path in ("src/a.py", "src/a.log", "build/out"):
        repo.write(path, "")
    tree = WorkingTree(repo.root)
    tree.refresh()
    assert tree.files == {".gitignore", "src/a.py"}
    assert tree.entries() - tree.files == {".git", "build", "src", "src/a.log"}
