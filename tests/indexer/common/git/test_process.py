"""No git call runs a program that the repository's config names."""

import os
import subprocess

import pytest

from agent.undo import git as undo_git
from indexer.common.git import history, objects, status
from indexer.common.git.process import PartialCloneError, try_git
from indexer.files.listing import list_tree
from indexer.files.versions import read_versions
from tests.support.repo import Repo

DRIVER_NAMES = ["plain", "a=b", "a.b=c=", "UPPER", os.fsdecode(b"caf\xe9")]


@pytest.fixture
def marker(tmp_path):
    """The file that a configured program creates if it runs."""
    return tmp_path / "ran"


def commit_then_modify(repo, attributes):
    """Leave a change of the same size, so that git must read the file to compare it."""
    repo.write(".gitattributes", os.fsencode(f"*.py {attributes}\n"))
    for value in (1, 2):
        repo.write("a.py", f"def fee():\n    return {value}\n")
        repo.commit()
    repo.write("a.py", "def fee():\n    return 3\n")
    os.utime(
        repo.root / ".git/index", (1, 1)
    )  # An index older than its files makes git distrust their times.


def ask_git_everything(root):
    """Run each of mc's git queries, and check that it still answers."""
    commits = history.newest_commits(root, 10)
    head = undo_git.read_head(root)
    assert status.read_git_state(root).changes["changed"] == ["a.py"]
    assert "a.py" in [change.path for change in status.work_tree_changes(root, status.base_commit(root, ""))]
    assert [file.path for file in read_versions(root, "", 1000).files] == ["a.py"]
    assert "a.py" in list_tree(root).files
    assert history.read_changes(root, commits)[commits[0]]
    assert history.read_commit_headers(root, commits) and history.read_patches(root, commits)
    assert history.summarize_commits(root, commits, "M")
    assert list(objects.read_blobs(root, ["HEAD:a.py"])) == [b"def fee():\n    return 2\n"]
    assert undo_git.read_reflog(root)[0].commit == head.commit
    assert undo_git.staged_paths(root) == set()
    assert undo_git.find_blob_references(root, {"a.py": 24}) == {}
    assert undo_git.other_branch_that_changed(root, "a.py", 0) == ""


def assert_plain_git_runs_it(repo, marker, *arguments):
    subprocess.run(["git", *arguments], cwd=repo.root, capture_output=True, timeout=60)
    assert marker.exists()


def test_mc_impact_runs_no_filter_whose_name_has_an_equals_sign(repo, marker):
    commit_then_modify(repo, "filter=a=b")
    repo.git("config", "filter.a=b.clean", f"touch {marker}; cat")
    assert "fee" in repo.mc("impact").stdout
    assert not marker.exists()
    assert_plain_git_runs_it(repo, marker, "diff-index", "HEAD")


@pytest.mark.parametrize(("name", "kind"), [*((name, "clean") for name in DRIVER_NAMES), ("a=b", "process")])
def test_no_filter_runs(repo, marker, name, kind):
    commit_then_modify(repo, f"filter={name}")
    repo.git("config", f"filter.{name}.{kind}", f"touch {marker}")
    repo.git("config", f"filter.{name}.required", "true")
    ask_git_everything(repo.root)
    assert not marker.exists()
    assert_plain_git_runs_it(repo, marker, "status")


@pytest.mark.parametrize("key", ["diff.a=b.textconv", "diff.a=b.command", "diff.external", "core.fsmonitor"])
def test_no_diff_driver_or_file_monitor_runs_even_in_a_command_that_mc_does_not_use(repo, marker, key):
    commit_then_modify(repo, "diff=a=b")
    repo.git("config", key, f"touch {marker}; false")
    ask_git_everything(repo.root)
    for arguments in (["diff"], ["show"], ["log", "--patch", "--ext-diff"], ["blame", "a.py"]):
        try_git(repo.root, *arguments)
    assert not marker.exists()
    assert_plain_git_runs_it(repo, marker, "diff")


def test_no_hook_runs(repo, marker):
    repo.commit()
    repo.write(".git/hooks/reference-transaction", f"#!/bin/sh\ntouch {marker}\n").chmod(0o755)
    assert try_git(repo.root, "update-ref", "refs/heads/one", "HEAD") is not None
    assert not marker.exists()
    assert_plain_git_runs_it(repo, marker, "update-ref", "refs/heads/two", "HEAD")


def test_no_signature_checker_runs(repo, marker):
    commit_then_modify(repo, "text")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----"
    repo.write(".git/signed", repo.git("cat-file", "commit", "HEAD").replace("\n\n", f"\n{signature}\n\n", 1))
    repo.git("update-ref", "HEAD", repo.git("hash-object", "-t", "commit", "-w", ".git/signed").strip())
    program = repo.write(".git/gpg", f"#!/bin/sh\ntouch {marker}\n")
    program.chmod(0o755)
    repo.git("config", "gpg.program", str(program))
    repo.git("config", "log.showSignature", "true")
    ask_git_everything(repo.root)
    assert not marker.exists()
    assert_plain_git_runs_it(repo, marker, "log")


def test_no_filter_of_a_submodule_runs(repo, marker):
    inner = Repo(repo.root / "inner")
    inner.git("init", "-q")
    commit_then_modify(inner, "filter=own")
    repo.write(".gitmodules", '[submodule "inner"]\npath = inner\nurl = ./inner\nignore = none\n')
    commit_then_modify(repo, "text")
    inner.git("config", "filter.own.clean", f"touch {marker}; cat")
    ask_git_everything(repo.root)
    assert not marker.exists()
    assert_plain_git_runs_it(repo, marker, "status")


def test_a_filter_is_found_in_an_included_file_whatever_git_config_points_to(repo, marker, monkeypatch):
    commit_then_modify(repo, "filter=included")
    repo.git("config", "--file", ".git/more", "filter.included.clean", f"touch {marker}; cat")
    repo.git("config", "include.path", "more")
    monkeypatch.setenv("GIT_CONFIG", os.devnull)
    ask_git_everything(repo.root)
    assert not marker.exists()
    assert_plain_git_runs_it(repo, marker, "status")


def test_a_partial_clone_fetches_only_when_allowed(repo, marker, tmp_path):
    commit_then_modify(repo, "text")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=tree:0", repo.root.as_uri(), str(tmp_path / "partial"))
    clone = Repo(tmp_path / "partial")
    clone.git("config", "remote.origin.uploadpack", f"touch {marker}; git-upload-pack")
    commits = history.newest_commits(clone.root, 10)
    with pytest.raises(PartialCloneError):
        objects.read_tree(clone.root, "HEAD~")
    with pytest.raises(PartialCloneError):
        history.read_changes(clone.root, commits)
    assert list(objects.read_blobs(clone.root, ["HEAD~:a.py", "HEAD:a.py"])) == [
        None,
        b"def fee():\n    return 2\n",
    ]
    assert len(history.read_commit_headers(clone.root, commits)) == 2
    assert not marker.exists()
    assert "a.py" in objects.read_tree(clone.root, "HEAD~", allow_fetch=True)
