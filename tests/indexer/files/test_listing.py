"""One rule decides which files belong."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.files.listing import explain_unlisted, list_tree
from indexer.files.tree import WorkingTree
from tests.support.repo import Repo

FILES = ["a.py", "a.log", "plugins/x.js", "plugins/app/y.js", "plugins/other/z.js", "Library/a.cs"]

FILES += ["src/Library/b.cs", "web/gen/a.js", "web/b.js"]

RULES = [
    "plugins/*",
    "!plugins/app",
    "/Library/",
    "*.log",
    "gen/",
    "!*.js",
    "**/app/**",
    "*",
    "!*/",
    "web/*.js",
]


@pytest.mark.parametrize("examples", [10, pytest.param(40, marks=pytest.mark.slow)])
def test_without_git_the_same_files_are_listed_as_git_lists(tmp_path, home, examples):
    @settings(max_examples=examples)
    @given(st.lists(st.sampled_from(RULES), max_size=4), st.lists(st.sampled_from(RULES), max_size=2))
    def check(top, nested):
        copies = Repo(tmp_path / "with"), Repo(tmp_path / "without")
        copies[0].git("init", "-q")
        for copy in copies:
            for path in FILES:
                copy.write(path, "x")
            copy.write(".gitignore", "\n".join(top))
            copy.write("web/.gitignore", "\n".join(nested))
        expected = set(copies[0].git("ls-files", "-co", "--exclude-standard").split())
        assert [list_tree(copy.root).files for copy in copies] == [expected, expected]

    check()


def test_re_included_and_anchored_folders(repo):
    for path in FILES:
        repo.write(path, "x")
    repo.write(".gitignore", "plugins/*\n!plugins/app\n/Library/\n")
    assert set(FILES) - WorkingTree(repo.root).stat_files().stamps.keys() == {
        "plugins/x.js",
        "plugins/other/z.js",
        "Library/a.cs",
    }


def test_a_root_that_the_outer_repository_ignores_stands_alone(repo):
    repo.write(".gitignore", "vendor/\n")
    repo.write("vendor/lib/a.py", "x")
    assert list(WorkingTree(repo.root / "vendor/lib").stat_files().stamps) == ["a.py"]


def test_a_repository_cannot_run_a_command_through_git_config(repo):
    repo.write("a.py", "x")
    repo.commit()
    repo.git("config", "core.fsmonitor", f"touch {repo.root}/ran; false")
    assert list(WorkingTree(repo.root).stat_files().stamps) == ["a.py"]
    assert not (repo.root / "ran").exists()


def test_other_work_trees_are_left_out_but_nested_clones_are_not(repo):
    repo.write("a.py", "x")
    repo.commit()
    tree = WorkingTree(repo.root)
    tree.refresh()
    for path in (".claude/worktrees/x", "ünï/z z"):
        repo.git("worktree", "add", "--detach", path)
    repo.git("clone", "-q", ".", "copy")
    repo.git("clone", "-q", "--separate-git-dir=.git/other", ".", "linked")
    repo.git("-C", "copy", "worktree", "add", "--detach", "inner")
    tree.refresh()
    assert tree.files == list_tree(repo.root).files == {"a.py", "copy/a.py", "linked/a.py"}
    assert "another work tree" in explain_unlisted(repo.root, "ünï/z z/a.py")
    repo.git("worktree", "add", "--detach", ".claude/worktrees/x/y")
    assert list_tree(repo.root / ".claude/worktrees/x").files == {"a.py"}
