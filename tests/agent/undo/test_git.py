"""Undo across commits and branch switches, and with git's blobs in place of copies."""

import os
import random
import shutil

import pytest

from agent.undo import snapshots
from agent.undo.commands import list_turns, list_undo_data, redo_last_turn, undo_last_turn
from tests.support.agent import AgentDriver
from tests.support.repo import Repo


@pytest.fixture(autouse=True)
def always_use_blob_references(monkeypatch):
    """Use git's blobs even in the smallest repository."""
    monkeypatch.setattr(snapshots, "MIN_BYTES_FOR_BLOB_REFERENCES", 0)


@pytest.fixture
def branches(repo):
    repo.write("a.py", "main\n")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("a.py", "topic\n")
    repo.write("only/topic.py", "topic\n")
    repo.commit()
    repo.git("switch", "-q", "main")


@pytest.mark.parametrize("command", ["git checkout topic", "git switch --detach topic"])
def test_a_switch_is_reported_and_its_files_are_left_to_git(repo, agent, branches, command):
    agent.turn("switch", f"{command} && echo new > new.py")
    said = repo.mc("undo").stdout
    assert "HEAD moved from main (" in said and "removed   new.py" in said
    assert repo.git("status", "--porcelain") == "" and repo.read("a.py") == "topic\n"


@pytest.mark.parametrize("command", ["git commit -qm x --allow-empty", "git switch -c new"])
def test_a_turn_that_only_moved_head_is_not_skipped(repo, agent, branches, command):
    agent.turn("first", "echo b > b.py")
    agent.turn("second", command)
    undone = undo_last_turn(repo.root)
    assert undone.request == "second" and undone.head and repo.read("b.py") == "b\n"


@pytest.mark.parametrize(
    ("command", "staged"),
    [("git mv a.py b.py", "a.py, b.py"), ("git rm a.py", "a.py"), ("echo x > a.py; git add a.py", "a.py")],
)
def test_what_is_still_staged_is_reported(repo, agent, branches, command, staged):
    agent.turn("stage", command)
    assert f"Still staged in git: {staged}." in repo.mc("undo").stdout
    assert repo.read("a.py") == "main\n"


def test_a_turn_waits_on_another_branch(repo, agent, branches):
    agent.turn("edit", "echo topic > a.py")  # The other branch has the same text, which is not this turn's.
    repo.commit()
    repo.git("switch", "-q", "topic")
    assert "changed on the branch main" in undo_last_turn(repo.root).conflicts["a.py"]
    assert repo.read("a.py") == "topic\n"
    repo.git("switch", "-q", "main")
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "main\n"


def test_a_turn_that_was_carried_to_a_new_branch_is_undone_there(repo, agent, branches):
    agent.turn("edit", "echo agent > a.py")
    repo.git("switch", "-qc", "new")
    repo.commit()
    assert undo_last_turn(repo.root).restored == ["a.py"]


def test_a_turn_waits_while_it_is_stashed(repo, agent, branches):
    agent.turn("edit", "echo agent > a.py")
    repo.git("stash", "-q")
    assert "stash" in undo_last_turn(repo.root).conflicts["a.py"]
    repo.git("stash", "pop", "-q")
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "main\n"


@pytest.mark.parametrize("command", ["git checkout a.py", "git reset -q --hard", "git stash -q"])
def test_work_that_git_threw_away_comes_back(repo, agent, branches, command):
    repo.write("a.py", "the user's\n")
    agent.turn("reset", command)
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "the user's\n"


def test_work_that_a_forced_switch_threw_away_comes_back_on_its_branch(repo, agent, branches):
    repo.write("a.py", "the user's\n")
    agent.turn("switch", "git checkout -qf topic")
    assert "branch main" in undo_last_turn(repo.root).conflicts["a.py"]
    repo.git("switch", "-q", "main")
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "the user's\n"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_clean_files_are_not_copied_until_they_change(repo, agent, line_end):
    repo.git("config", "core.autocrlf", "true")
    rng = random.Random(0)
    texts = {f"{name}.txt": rng.randbytes(100_000).hex().encode() + line_end for name in range(20)}
    for name, text in texts.items():
        repo.write(name, text)
    repo.commit()
    agent.turn("delete one", "ls", "rm 7.txt")
    assert list_undo_data()[0].size < 300_000
    shutil.rmtree(repo.root / ".git")
    assert undo_last_turn(repo.root).restored == ["7.txt"]
    assert (repo.root / "7.txt").read_bytes() == texts["7.txt"]


@pytest.mark.parametrize(
    ("setting", "attributes", "text"),
    [
        ("core.autocrlf true", "", b"one\r\ntwo\r\n"),
        ("core.autocrlf true", "", b"one\ntwo\n"),
        ("core.autocrlf input", "", b"one\r\ntwo\r\n"),
        ("core.autocrlf input", "", b"mixed\r\nends\n"),
        ("core.eol crlf", "text", b"one\r\ntwo\r\n"),
        ("core.eol lf", "ident", b"$Id: anything $\n"),
        ("core.eol lf", "working-tree-encoding=UTF-16LE", "café\n".encode("utf-16-le")),
        ("filter.upper.clean tr a-z A-Z", "filter=upper", b"the same size\n"),
    ],
)
def test_the_exact_bytes_come_back_whatever_git_made_of_them(repo, agent, setting, attributes, text):
    repo.git("config", *setting.split(maxsplit=1))
    repo.write(".gitattributes", f"a.txt {attributes}\n")
    os.utime(repo.write("a.txt", text), (0, 1e9))  # So that git trusts its own record of the file.
    repo.commit()
    agent.turn("overwrite", "echo new > a.txt")
    assert undo_last_turn(repo.root).restored == ["a.txt"]
    assert (repo.root / "a.txt").read_bytes() == text


def test_undo_runs_no_filter(repo, agent):
    repo.write(".gitattributes", "*.txt filter=spy\n")
    repo.write("a.txt", "old\n")
    repo.commit()
    repo.git("config", "filter.spy.clean", "touch ran; cat")
    repo.write("a.txt", "odd\n")
    agent.turn("overwrite", "echo new > a.txt")
    assert undo_last_turn(repo.root).restored == ["a.txt"] and not (repo.root / "ran").exists()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_was_told_to_overlook_is_kept(repo, agent, branches, flag):
    repo.git("update-index", flag, "a.py")
    repo.write("a.py", "mine\n")  # As long as what git has.
    agent.turn("overwrite", "echo new > a.py")
    undo_last_turn(repo.root)
    assert repo.read("a.py") == "mine\n"


def test_a_file_that_git_has_dropped_since_the_last_command_is_copied(repo, agent):
    repo.write("a.py", "staged only\n")
    repo.git("add", "a.py")
    agent.turn("look", "sleep 0.1", "ls")
    repo.git("rm", "-q", "--cached", "a.py")
    repo.git("prune")
    agent.turn("delete", "rm a.py")
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "staged only\n"


def test_a_file_that_is_lost_with_git_itself_is_named(repo, agent, branches):
    agent.turn("destroy", "rm -rf .git a.py")
    assert "git has lost it" in undo_last_turn(repo.root).conflicts["a.py"]
    assert list_turns(repo.root) == []


@pytest.mark.parametrize("place", ["project/sub", "worktree/sub"])
def test_a_root_in_a_subfolder_or_a_worktree_refers_to_its_own_blobs(repo, place):
    repo.write("a.py", "outer\n")
    repo.write("sub/a.py", "inner\n")
    repo.commit()
    repo.git("worktree", "add", "-q", "../worktree")
    inner = Repo(repo.root.parent / place)
    agent = AgentDriver(inner)
    agent.turn("overwrite", "echo new > a.py")
    agent.close()
    assert undo_last_turn(inner.root).restored == ["a.py"] and inner.read("a.py") == "inner\n"


def test_what_a_command_committed_on_a_new_branch_is_undone_there(repo, agent, branches):
    agent.turn("fix", "echo agent > a.py && git switch -qc fix && git commit -qam fix")
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "main\n"


def test_a_switch_to_the_commit_that_a_command_began_on_is_left_to_git(repo, agent, branches):
    repo.git("switch", "-qc", "new")
    repo.write("a.py", "the user's\n")
    agent.turn("put away", "git commit -qam mine && git switch -q main")
    assert undo_last_turn(repo.root).restored == [] and repo.git("status", "--porcelain") == ""


def test_a_turn_that_was_committed_on_another_branch_waits_for_it(repo, agent, branches):
    agent.turn("edit", "echo agent > a.py")
    repo.git("switch", "-qc", "new")
    repo.commit()
    repo.git("switch", "-q", "main")
    assert "may be on the branch new" in undo_last_turn(repo.root).conflicts["a.py"]
    repo.git("switch", "-q", "new")
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "main\n"


def test_a_file_that_came_along_says_nothing_of_those_that_stayed_behind(repo, agent, branches):
    agent.turn("edit", "echo topic > a.py; echo new > new.py")
    repo.git("commit", "-qam", "without new.py")
    repo.git("switch", "-q", "topic")
    undone = undo_last_turn(repo.root)
    assert undone.removed == ["new.py"] and undone.stays and repo.read("a.py") == "topic\n"


def test_redo_does_not_bring_back_what_the_user_reverted(repo, agent):
    repo.write("a.py", "old\n")
    agent.turn("edit", "echo new > a.py; echo new > b.py")
    repo.write("a.py", "old\n")
    undo_last_turn(repo.root)
    assert redo_last_turn(repo.root).restored == ["b.py"] and repo.read("a.py") == "old\n"


@pytest.mark.parametrize("edit", ["sed -i.x /mine/d a.py", "sed -i.x -e /mine/d -e s/two/2/ a.py"])
def test_a_line_that_only_another_branch_lost_is_not_put_into_this_one(repo, agent, edit):
    repo.write("a.py", "one\ngap\ntwo\n")
    repo.commit()
    repo.write("a.py", "mine\none\ngap\ntwo\n")
    agent.turn("edit", f"{edit}; rm a.py.x")
    repo.git("switch", "-qc", "new")
    repo.write("b.py", "b\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    assert "may be on the branch new" in undo_last_turn(repo.root).conflicts["a.py"]
    assert repo.git("status", "--porcelain") == ""
    repo.git("switch", "-q", "new")
    assert undo_last_turn(repo.root).restored == ["a.py"] and repo.read("a.py") == "mine\none\ngap\ntwo\n"


def test_uncommitted_work_that_went_to_another_branch_and_back_is_undone(repo, agent, branches):
    agent.turn("edit", "echo agent > a.py")
    repo.git("switch", "-qc", "new")
    repo.git("commit", "-qm", "other", "--allow-empty")
    repo.git("switch", "-q", "main")
    assert undo_last_turn(repo.root).restored == ["a.py"]


@pytest.mark.parametrize("ignored", ["", "tools/"])
def test_a_folder_goes_back_with_the_repository_in_it(repo, agent, ignored):
    repo.write(".gitignore", ignored)
    repo.write("tools/run.sh", "run\n")
    repo.git("-C", "tools", "init", "-q")
    agent.turn("rename", "mv tools scripts")
    repo.git("-C", "scripts", "add", ".")
    assert undo_last_turn(repo.root).conflicts == {} and not (repo.root / "scripts").exists()
    assert repo.git("-C", "tools", "ls-files").split() == ["run.sh"]
    assert redo_last_turn(repo.root).conflicts == {} and (repo.root / "scripts/.git/HEAD").exists()


def test_a_nested_repository_that_was_deleted_is_a_conflict(repo, agent):
    repo.write("tools/run.sh", "run\n")
    repo.git("-C", "tools", "init", "-q")
    agent.turn("delete", "rm -rf tools")
    undone = undo_last_turn(repo.root)
    assert (undone.restored, list(undone.conflicts)) == (["tools/run.sh"], ["tools/.git"])
