"""Undo data that is damaged, old or from the first release."""

import random
import sqlite3
import time
import zlib
from contextlib import closing, suppress

import pytest

from agent.undo.commands import check_undo_data, last_changes, list_turns, redo_last_turn, undo_last_turn
from agent.undo.journal import JOURNAL_FILE, journal_folder
from indexer.common.errors import McError
from tests.support.model import call
from tests.support.repo import FIXTURES, Repo

OLD = "".join(f"old line {number}\n" for number in range(50))


def journal_of(repo):
    return journal_folder(repo.root) / JOURNAL_FILE


def flip(file, position):
    data = bytearray(file.read_bytes())
    data[position] ^= 0xFF
    file.write_bytes(data)


@pytest.mark.parametrize(
    "marker",
    [b"SQLite format", b"CREATE TABLE turns", b'["a.py"', zlib.compress(OLD.encode(), 1)],
    ids=["header", "schema", "change", "copy"],
)
def test_a_flipped_byte_is_one_line_and_the_doctor_sees_it(repo, agent, marker):
    repo.write("a.py", OLD)
    agent.turn("overwrite", "echo new > a.py")
    flip(journal_of(repo), journal_of(repo).read_bytes().index(marker) + 4)
    done = repo.mc("undo", status=1)
    assert done.stderr.count("\n") == 1 or "a.py: mc's copy of it is damaged" in done.stdout
    assert repo.read("a.py") == "new\n"
    (finding,) = [check for check in repo.json("doctor", status=1)["checks"] if check["name"] == "undo"]
    assert finding["status"] == "fail" and "mc clean --undo" in finding["detail"]
    repo.mc("clean", "--undo")
    agent.turn("go on", "echo newer > a.py")
    assert undo_last_turn(repo.root).restored == ["a.py"]


@pytest.mark.parametrize("flips", [30, pytest.param(300, marks=pytest.mark.slow)])
def test_no_flipped_byte_makes_undo_write_wrong_text_or_fail_unseen(repo, agent, flips):
    repo.write("a.py", OLD)
    agent.turn("overwrite", "echo new > a.py")
    file = journal_of(repo)
    intact = file.read_bytes()
    used = [position for position, byte in enumerate(intact) if byte]
    for position in random.Random(0).sample(used, flips):
        repo.write("a.py", "new\n")
        file.write_bytes(intact)
        flip(file, position)
        passes_check = False
        with suppress(McError):
            passes_check = bool(check_undo_data(repo.root))
        for use in (list_turns, last_changes, undo_last_turn):
            with suppress(McError):
                use(repo.root)
        assert repo.read("a.py") in ([OLD] if passes_check else [OLD, "new\n"]), position


def test_data_of_a_newer_mc_is_left_as_it_is(repo, agent):
    agent.turn("write", "echo a > a.py")
    with closing(sqlite3.connect(journal_of(repo))) as db:
        db.execute("PRAGMA user_version = 99")
    before = journal_of(repo).read_bytes()
    assert "Upgrade mc" in repo.mc("undo", status=1).stderr
    assert journal_of(repo).read_bytes() == before


def test_old_turns_expire_but_the_copies_of_what_was_undone_stay(repo, agent):
    agent.turn("old", "echo a > a.py")
    agent.turn("undone", "echo b > b.py")
    undo_last_turn(repo.root)
    with closing(sqlite3.connect(journal_of(repo))) as db, db:
        db.execute("UPDATE turns SET began = ?", (time.time() - 31 * 24 * 3600,))
    agent.turn("new", "echo c > c.py")
    assert [listed.turn.request for listed in list_turns(repo.root)] == ["new"]
    assert [copy.read_text() for copy in journal_folder(repo.root).glob("turn-*/*")] == ["b\n"]
    assert check_undo_data(repo.root).startswith("intact")


def test_clean_deletes_only_the_undo_data_that_is_named(repo, agent, tmp_path):
    other = Repo(tmp_path / "other")
    other.mc("undo")
    agent.use("write_file", path="a.py", content="a\n")
    assert "A turn is changing files" in repo.mc("clean", "--undo", status=1).stderr
    agent.end_turn()
    repo.mc("clean", "--undo", other.root)
    assert [row["root"] for row in repo.json("clean")["undo"]] == [str(repo.root)]
    other.mc("clean", "--undo", "--all")
    assert undo_last_turn(repo.root) is None


def test_all_that_format_1_held_is_migrated(folder):
    """The fixture has four turns of the first release, of which the last was killed in a command."""
    journal_of(folder).parent.mkdir(parents=True)
    with closing(sqlite3.connect(journal_of(folder))) as db:
        db.executescript((FIXTURES / "undo_1.sql").read_text())
    files = {"a.py": "edited\n", "new/b.py": "new\n", "job.py": "by the job\n", "crash.py": "half\n"}
    for path, text in files.items():
        folder.write(path, text).chmod(0o644)
    assert [listed.turn.request for listed in list_turns(folder.root)] == ["crash", "job", "command", "edit"]
    assert check_undo_data(folder.root).startswith("intact")
    crash, job, command, edit = (undo_last_turn(folder.root) for _ in range(4))
    assert (list(crash.conflicts), list(job.conflicts)) == (["crash.py"], ["job.py"])
    assert (command.restored, command.removed, edit.restored) == (["gone.py"], ["new/b.py"], ["a.py"])
    assert folder.read("a.py") == folder.read("gone.py") == "old\n" and not (folder.root / "new").exists()
    assert redo_last_turn(folder.root).request == "edit" and folder.read("a.py") == "edited\n"


def test_deleting_conversations_erases_their_requests_and_keeps_their_undo(repo, model, home):
    for word in ("aardvark", "bilberry"):
        model.says(call("write_file", path=f"{word[0]}.py", content="x\n"), "Done.")
        repo.mc("ask", "--yes", word)
    newer, older = repo.json("undo", "--list")["turns"]
    repo.mc("history", "--delete", older["conversation"])
    assert [listed.turn.request for listed in list_turns(repo.root)] == [newer["request"], "(deleted)"]
    repo.mc("history", "--delete", "all")
    stored = b"".join(file.read_bytes() for file in home.glob("data/**/*") if file.is_file())
    assert b"aardvark" not in stored and b"bilberry" not in stored
    assert undo_last_turn(repo.root).removed == ["b.py"]
