"""Crashes, full disks and a second conversation, one at a time. test_simulation.py mixes them."""

import asyncio
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from agent.undo.commands import list_turns, undo_last_turn
from agent.undo.journal import Journal
from agent.undo.recorder import UndoRecorder
from indexer.files.tree import WorkingTree
from tests.support.model import call
from tests.support.repo import MC, Repo, wait_until
from tests.support.undo.processes import KILLED, Fault, Process

LINES = "one\ntwo\nthree\nfour\nfive\n"


def wait_for_a_heartbeat(repo):
    moment = time.time_ns() + 100_000_000

    def has_beaten():
        with closing(Journal(repo.root)) as journal, journal.transaction():
            return any(interval.last_heartbeat > moment for interval in journal.open_intervals())

    wait_until(has_beaten)


def is_unlocked(repo):
    with closing(Journal(repo.root)) as journal:
        return journal.is_exclusive


@pytest.fixture
def crashed(repo, model):
    """mc was killed in a command that had changed a.py, deleted b.py and made c.py."""
    repo.write("a.py", LINES)
    repo.write("b.py", "b\n")
    repo.write("edited.py", "x = 1\n")
    model.says(call("edit_file", path="edited.py", old_text="1", new_text="2"))
    model.says(call("execute_command", command="echo six >> a.py; rm b.py; echo c > c.py; sleep 600"))
    with subprocess.Popen([*MC, "ask", "go", "--yes"], cwd=repo.root, stdin=subprocess.DEVNULL) as mc:
        try:
            wait_until((repo.root / "c.py").exists)
            assert "A turn is changing files" in repo.mc("undo", status=1).stderr
            wait_for_a_heartbeat(repo)
        finally:
            mc.kill()
    wait_until(lambda: is_unlocked(repo))


def test_undo_after_a_crash_in_a_command(repo, crashed):
    repo.write("later.py", "mine\n")
    assert list(repo.json("undo", status=1)["conflicts"]) == ["later.py"]
    assert {path.name: path.read_text() for path in repo.root.glob("*.py")} == {
        "a.py": LINES,
        "b.py": "b\n",
        "edited.py": "x = 1\n",
        "later.py": "mine\n",
    }


def test_what_the_user_does_after_a_crash_is_a_conflict_and_is_left_alone(repo, crashed):
    repo.write("a.py", repo.read("a.py").replace("one", "mine"))
    (repo.root / "edited.py").unlink()
    undone = undo_last_turn(repo.root)
    assert sorted(undone.conflicts) == ["a.py", "edited.py"] and undone.stays
    assert repo.read("a.py") == LINES.replace("one", "mine") + "six\n"
    assert Path(undone.copies, "a.py").read_text() == LINES
    assert not (repo.root / "edited.py").exists()


def test_a_kill_in_an_edit_leaves_no_temporary_file_and_no_turn(repo):
    repo.write("a.py", "old\n")
    mc = Process(repo.root)
    mc.ask("begin_turn", "edit", "")
    assert mc.ask("edit", "a.py", b"old\n", b"new\n", fault=Fault(KILLED, after=3)) == KILLED
    mc.kill()
    assert list(repo.root.glob(".mc-*.tmp"))
    assert undo_last_turn(repo.root) is None
    assert not list(repo.root.glob(".mc-*.tmp")) and repo.read("a.py") == "old\n"


@pytest.mark.parametrize("writes", range(1, 12, 2))
def test_an_undo_that_was_killed_resumes_with_the_same_turn(repo, agent, writes):
    repo.write("a.py", "old\n")
    agent.turn("first", "echo b > b.py")
    agent.turn("second", "echo new > a.py; echo c > c.py; echo d > d.py")
    mc = Process(repo.root)
    assert mc.ask("undo", None, fault=Fault(KILLED, writes)) == KILLED
    mc.kill()
    undone = undo_last_turn(repo.root)
    assert (undone.request, undone.restored, undone.removed) == ("second", ["a.py"], ["c.py", "d.py"])
    assert sorted(path.name for path in repo.root.iterdir()) == [".git", "a.py", "b.py"]


@contextmanager
def small_disk(folder):
    folder.mkdir(exist_ok=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("mounting a small file system needs root")
    try:
        yield folder / "filler"
    finally:
        subprocess.run(["umount", "-l", folder], check=True)


def fill(filler, but=0):
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)
    with filler.open("r+b") as file:
        file.truncate(filler.stat().st_size - but)


@pytest.mark.parametrize(("disk", "room"), [("home", 0), ("home", 100_000), ("work", 0)])
def test_after_a_full_disk_the_same_turn_is_undone(tmp_path, home, disk, room):
    with small_disk(tmp_path / disk) as filler:
        repo = Repo(tmp_path / "work/project")
        repo.write("a.py", "old\n" * 100_000)
        record(repo, "first", lambda: repo.write("b.py", "b\n"))
        record(repo, "second", lambda: repo.write("a.py", "new\n" * 100_000))
        fill(filler, but=room)
        failure = repo.mc("undo", status=1).stderr
        assert failure.count("\n") == 1 and ("is full" in failure or "No space" in failure)
        assert repo.read("a.py") == "new\n" * 100_000
        filler.unlink()
        assert repo.json("undo")["request"] == "second"
        assert repo.read("a.py") == "old\n" * 100_000
        assert sorted(path.name for path in repo.root.iterdir()) == ["a.py", "b.py"]


def test_nothing_is_changed_that_cannot_be_recorded(repo, agent, home):
    repo.write("a.py", "old\n")
    with small_disk(home) as filler:
        fill(filler)
        assert "is full" in agent.use("execute_command", command="echo new > a.py").text
        assert "is full" in agent.use("edit_file", path="a.py", old_text="old", new_text="new").text
        assert repo.read("a.py") == "old\n"
        filler.unlink()
        agent.turn("again", "echo new > a.py")
        assert undo_last_turn(repo.root).restored == ["a.py"]


def record(repo, request, command):
    """One turn, with a function in place of its command."""

    async def run():
        async with recorder.recording_command():
            await asyncio.to_thread(command)

    with closing(UndoRecorder(WorkingTree(repo.root), request, conversation=request)) as recorder:
        asyncio.run(run())


def undo_a(repo):
    return undo_last_turn(repo.root, wanted=lambda turn: turn.request == "A")


@pytest.mark.parametrize("path", ["a.py", "b.py"])
def test_the_edit_of_a_second_conversation_stays(repo, agent, path):
    repo.write("a.py", LINES)
    repo.write("b.py", LINES)

    def command_of_a():
        repo.write("a.py", LINES.replace("one", "A"))
        agent.use("edit_file", path=path, old_text="five", new_text="B")
        agent.end_turn()

    record(repo, "A", command_of_a)
    assert undo_a(repo).restored == ["a.py"]
    assert repo.read(path) == LINES.replace("five", "B")
    assert undo_last_turn(repo.root).restored == [path] and repo.read(path) == LINES


def test_what_either_of_two_commands_may_have_done_is_left_by_the_longer_one(repo, agent):
    record(repo, "A", lambda: agent.turn("B", "echo b > b.py"))
    assert list(undo_a(repo).conflicts) == ["b.py"] and repo.read("b.py") == "b\n"
    assert [listed.turn.request for listed in list_turns(repo.root)] == ["A", "B"]


def test_a_save_during_a_command_is_named_and_kept(repo):
    repo.write("notes.md", "old\n")
    record(repo, "A", lambda: repo.write("notes.md", "saved meanwhile\n"))
    undone = undo_a(repo)
    assert undone.restored == ["notes.md"]
    record(repo, "A", lambda: repo.write("notes.md", "saved again\n"))
    undo_a(repo)
    assert Path(undone.copies, "notes.md").read_text() == "saved meanwhile\n"


def test_an_undo_that_was_killed_after_skipping_a_blocked_turn_resumes_there(repo, agent):
    agent.turn("first", "echo a > a.py; echo b > b.py")
    agent.turn("second", "echo c > c.py")
    repo.write("c.py", "mine\n")
    assert undo_last_turn(repo.root).stays
    mc = Process(repo.root)
    assert mc.ask("undo", None, fault=Fault(KILLED, after=6)) == KILLED
    mc.kill()
    repo.write("c.py", "c\n")
    undone = undo_last_turn(repo.root)
    assert (undone.passed_over, undone.removed) == (["second"], ["a.py", "b.py"])


def test_a_change_that_went_with_the_undo_of_an_overlapping_turn_stays_on_the_list(repo, agent):
    record(repo, "A", lambda: agent.turn("B", "echo b > b.py"))
    assert undo_last_turn(repo.root, lambda turn: turn.request == "B").removed == ["b.py"]
    assert "redo would bring it back" in undo_a(repo).conflicts["b.py"]
    assert [listed.turn.request for listed in list_turns(repo.root)] == ["A"]
