"""Files of which git knows nothing: ignored ones, credentials and large ones."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from agent.undo import snapshots
from agent.undo.commands import list_turns, redo_last_turn, undo_last_turn
from tests.support.model import call


@pytest.fixture(autouse=True)
def rules(repo):
    repo.write("package.json", "{}")
    repo.write(
        ".gitignore", "*.db*\n*.log\nlocal_*\nuploads/\n.env\n.npmrc\n*.pem\nbuild/\ncache/\n__pycache__/\n"
    )


@pytest.mark.parametrize("name", [".env", "web/.env", ".npmrc", "server.pem"])
@pytest.mark.parametrize("command", ["cp .env.example {}", "rm {}", "echo MORE=2 >> {}"])
def test_a_credential_file_comes_back(repo, agent, name, command):
    repo.write(".env.example", "TOKEN=\n")
    file = repo.write(name, "TOKEN=made-up-7f3a9c21\n")
    file.chmod(0o600)
    agent.turn("set up", command.format(name))
    assert undo_last_turn(repo.root).restored == [name]
    assert file.read_text() == "TOKEN=made-up-7f3a9c21\n" and file.stat().st_mode & 0o777 == 0o600


def test_a_credential_is_in_no_diff_and_its_copies_are_private(repo, agent, home):
    repo.write(".env", "TOKEN=made-up-7f3a9c21\n")
    agent.turn("set up", "echo TOKEN=made-up-55d0e8b4 > .env")
    assert repo.mc("diff").stdout == ".env: modified, with no text to compare\n"
    repo.mc("undo")
    assert {path.stat().st_mode & 0o077 for path in home.glob("data/undo/*/turn-*/**/*")} == {0}


def test_small_ignored_files_come_back_and_are_in_no_diff(repo, agent):
    repo.write("dev.db", b"\0rows")
    repo.write("local_settings.py", "DEBUG = 'private'\n")
    agent.turn("reset", "rm dev.db; sed -i.log s/private/new/ local_settings.py")
    assert "private" not in repo.mc("diff").stdout
    undone = undo_last_turn(repo.root)
    assert (undone.restored, undone.removed) == (["dev.db", "local_settings.py"], ["local_settings.py.log"])
    assert (repo.read("dev.db"), repo.read("local_settings.py")) == ("\0rows", "DEBUG = 'private'\n")


@pytest.mark.parametrize(
    ("rule", "path"), [("*.csv", "a.csv"), ("data/", "data/a"), ("vendor/", "vendor/x/a")]
)
def test_uncommitted_work_in_a_file_that_mcignore_excludes_comes_back(repo, agent, rule, path):
    repo.write(".mcignore", rule)
    repo.write(path, "committed\n")
    repo.commit()
    repo.write(path, "uncommitted\n")
    agent.turn("overwrite", f"echo new > {path}")
    assert undo_last_turn(repo.root).restored == [path] and repo.read(path) == "uncommitted\n"


@pytest.mark.parametrize("name", ["uploads", "build"])
def test_a_deletion_in_an_ignored_folder_of_600_is_the_turn_that_is_undone(repo, agent, name):
    for number in range(600):
        repo.write(f"{name}/{number % 3}/{number}", str(number))
    agent.turn("first", "echo b > b.py")
    for number in (0, 301, 599):
        agent.turn("second", f"rm {name}/*/{number}")
        undone = undo_last_turn(repo.root)
        assert undone.request == "second"
        expected = ([], ["build"]) if name == "build" else ([f"uploads/{number % 3}/{number}"], [])
        assert (undone.restored, undone.ignored) == expected


@pytest.mark.parametrize("name", ["target", "vendor"])
def test_data_in_an_ignored_folder_comes_back_even_if_it_is_named_like_a_build(repo, agent, name):
    file = repo.write(f"uploads/{name}/labels.csv", "1,2\n")
    agent.turn("overwrite", f"echo lost > uploads/{name}/labels.csv")
    undo_last_turn(repo.root)
    assert file.read_text() == "1,2\n"


@pytest.mark.parametrize(
    ("name", "beside", "is_copied"),
    [("build", "a.py", True), ("target", "package.json", True), ("target", "Cargo.toml", False)],
)
def test_a_folder_is_a_build_only_beside_a_manifest_that_makes_it(repo, agent, name, beside, is_copied):
    repo.write("app/.gitignore", name)
    repo.write(f"app/{beside}", "")
    script = repo.write(f"app/{name}/release.sh", "by hand\n")
    agent.turn("overwrite", f"echo lost > app/{name}/release.sh")
    said = repo.mc("undo", status=0 if is_copied else 1).stdout
    assert (script.read_text() == "by hand\n") == is_copied == ("Could not undo" not in said)


@pytest.mark.parametrize(
    ("command", "path"),
    [("echo exit > .git/hooks/pre-commit", ".git/hooks"), ("git config core.hooksPath x", ".git/config")],
)
def test_a_turn_that_changes_only_gits_settings_is_the_one_reported(repo, agent, command, path):
    (repo.root / ".git/hooks").mkdir(exist_ok=True)
    agent.turn("first", "echo b > b.py")
    agent.turn("second", command)
    undone = repo.json("undo", status=1)
    assert (undone["request"], undone["ignored"]) == ("second", [path]) and (repo.root / "b.py").exists()


def test_a_folder_is_restored_before_its_uncopied_content_and_gets_its_mode_last(repo, agent):
    repo.write("web/node_modules/a.js", "")
    repo.write("web/.gitignore", "node_modules\n")
    (repo.root / "web").chmod(0o550)
    agent.turn("move", "chmod u+w web && mv web site")
    assert undo_last_turn(repo.root).conflicts == {}
    assert (repo.root / "web").stat().st_mode & 0o777 == 0o550 and not (repo.root / "site").exists()
    assert redo_last_turn(repo.root).conflicts == {} and not (repo.root / "web").exists()


def test_the_turn_that_deleted_a_build_is_the_one_reported(repo, agent):
    repo.write("build/out.js", "built")
    agent.turn("first", "echo b > b.py")
    agent.turn("second", "rm -r build")
    said = repo.mc("undo", status=1).stdout
    assert "Could not undo: second" in said and "build: it was deleted and cannot come back" in said
    assert undo_last_turn(repo.root).removed == ["b.py"]


def test_a_build_that_was_renamed_to_a_listed_name_goes_back(repo, agent):
    repo.write("build/out.js", "built")
    agent.turn("rename", "mv build site")
    assert undo_last_turn(repo.root).restored == ["build"] and not (repo.root / "site").exists()


def test_a_folder_with_too_many_files_is_not_copied_but_its_turn_is_listed(repo, agent, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILES_IN_FOLDER", 3)
    for name in ("many/a", "many/b", "many/c", "many/d", "small"):
        repo.write(f"uploads/{name}", name)
    agent.turn("delete", "rm uploads/many/a uploads/small")
    undone = undo_last_turn(repo.root)
    assert (undone.restored, list(undone.conflicts)) == (["uploads/small"], ["uploads/many"])


def test_ignored_files_do_not_take_the_room_of_listed_ones(repo, agent, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_COPIED_BYTES", 1000)
    for number in range(10):
        repo.write(f"uploads/{number}", "x" * 100)
    repo.write("a.py", "y" * 500)
    agent.turn("delete", "rm a.py")
    assert undo_last_turn(repo.root).restored == ["a.py"]


@pytest.mark.parametrize("mode", ["a", "r"])
def test_a_file_that_a_program_holds_open_is_a_conflict_until_it_is_closed(repo, agent, mode):
    log = repo.write("app.log", "old\n")
    agent.turn("write", "echo new >> app.log; echo b > b.py")
    with log.open(mode):
        undone = undo_last_turn(repo.root)
    assert "has it open" in undone.conflicts["app.log"] and undone.removed == ["b.py"]
    assert undo_last_turn(repo.root).restored == ["app.log"] and repo.read("app.log") == "old\n"


INSERT_AND_CRASH = """import os, sqlite3, sys
db = sqlite3.connect("dev.db", isolation_level=None)
db.executescript(f"PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS t (x); INSERT INTO t VALUES ({sys.argv[1]})")
os._exit(0) if sys.argv[2] == "crash" else db.close()
"""


@pytest.fixture
def insert(repo):
    """A command that adds a row. After a crash, the row is only in the WAL."""
    repo.write("insert.py", INSERT_AND_CRASH)
    return lambda row, ending: f"{sys.executable} -S insert.py {row} {ending}"


def rows(repo, tmp_path):
    """Read a copy, as closing a database moves its WAL into it."""
    with closing(sqlite3.connect(shutil.copytree(repo.root, tmp_path / "copy") / "dev.db")) as db:
        return [row for (row,) in db.execute("SELECT x FROM t")]


@pytest.mark.parametrize("before", ["crash", "close"])
@pytest.mark.parametrize("ending", ["crash", "close"])
@pytest.mark.parametrize("since", [None, "crash", "close"])
def test_a_database_goes_back_with_its_wal_or_not_at_all(
    repo, agent, insert, tmp_path, before, ending, since
):
    subprocess.run(insert(1, before), shell=True, cwd=repo.root, check=True)
    agent.turn("insert", insert(2, ending))
    if since:
        subprocess.run(insert(3, since), shell=True, cwd=repo.root, check=True)
    undone = undo_last_turn(repo.root)
    assert rows(repo, tmp_path) == ([1, 2, 3] if since else [1])
    assert bool(undone.conflicts) == undone.stays == bool(since)
    assert not (since and undone.restored + undone.removed)


def test_a_database_is_redone_with_its_wal(repo, agent, insert, tmp_path):
    subprocess.run(insert(1, "crash"), shell=True, cwd=repo.root, check=True)
    agent.turn("insert", insert(2, "crash"))
    undo_last_turn(repo.root)
    assert redo_last_turn(repo.root).conflicts == {} and rows(repo, tmp_path) == [1, 2]


@pytest.mark.parametrize("target", ["old.db", "data.txt", "moved/data.txt"])
def test_an_ignored_file_that_was_renamed_goes_back(repo, agent, target):
    repo.write("dev.db", "the only copy")
    agent.turn("rename", f"mkdir moved; mv dev.db {target}")
    assert undo_last_turn(repo.root).conflicts == {}
    assert repo.read("dev.db") == "the only copy" and not (repo.root / target).exists()


def test_a_file_from_outside_the_root_is_kept_among_the_copies(repo, agent):
    (repo.root.parent / "thesis.txt").write_text("the only copy")
    agent.turn("fetch", "mv ../thesis.txt .")
    undone = undo_last_turn(repo.root)
    assert Path(undone.copies, "thesis.txt").read_text() == "the only copy"


def test_an_edit_of_an_ignored_file_is_undone(repo, agent):
    repo.write("build/out.js", "old\n")
    agent.use("edit_file", path="build/out.js", old_text="old", new_text="new")
    agent.end_turn()
    assert undo_last_turn(repo.root).restored == ["build/out.js"] and repo.read("build/out.js") == "old\n"


def test_caches_put_no_turn_on_the_list(repo, agent):
    agent.turn("test", "mkdir cache __pycache__; touch cache/CACHEDIR.TAG __pycache__/a.pyc")
    assert list_turns(repo.root) == []


def test_large_files_are_not_copied_in_silence_and_clean_frees_the_rest(repo, model, home):
    for number in range(40):
        with repo.write(f"data/{number}.bin", os.urandom(100)).open("ab") as file:
            file.truncate(15_000_000)
    model.says(call("execute_command", command="ls"), call("execute_command", command="ls"), "Done.")
    done = repo.mc("ask", "list", "--yes")
    assert (done.stdout + done.stderr).count("Undo keeps no copy of 34 large files (510 MB)") == 1
    assert "(undo data)" in repo.mc("clean").stdout
    assert [row["deleted"] for row in repo.json("clean", "--all")["undo"]] == [False]
    cleaned = repo.json("clean", "--undo")
    assert [(row["root"], row["deleted"]) for row in cleaned["undo"]] == [(str(repo.root), True)]
    assert [file.name for file in home.glob("data/undo/*/*")] == ["lock"]


def test_the_smallest_files_get_the_room_and_the_others_are_never_removed(repo, agent, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_COPIED_BYTES", 1000)
    repo.write("small.txt", "old\n")
    repo.write("large.txt", "x" * 2000)
    repo.write("moved.txt", "y" * 2000)
    agent.turn("change", "echo new > small.txt; cp large.txt made.txt; rm large.txt; mv moved.txt there.txt")
    undone = undo_last_turn(repo.root)
    assert sorted(undone.restored) == ["moved.txt", "small.txt"]
    assert sorted(undone.conflicts) == ["large.txt", "made.txt"]
    assert repo.read("made.txt") == "x" * 2000


@pytest.fixture
def nothing_is_copied(monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_COPIED_BYTES", 0)


def test_a_large_file_that_was_written_and_moved_twice_is_moved_back(repo, agent, nothing_is_copied):
    repo.write("dev.db", "rows\n")
    agent.turn("move", "echo more >> dev.db", "mv dev.db old.db", "mv old.db dump.sql")
    undo_last_turn(repo.root)
    assert repo.read("dev.db") == "rows\nmore\n" and not (repo.root / "dump.sql").exists()


def test_a_move_waits_while_its_old_name_is_taken(repo, agent, nothing_is_copied):
    repo.write("dev.db", "rows\n")
    agent.turn("start afresh", "mv dev.db dump.sql", "echo new > dev.db")
    assert "moved to dump.sql" in undo_last_turn(repo.root).conflicts["dev.db"]
    (repo.root / "dev.db").unlink()
    assert undo_last_turn(repo.root).restored == ["dev.db"] and repo.read("dev.db") == "rows\n"


@pytest.mark.parametrize("command", ["rm -f dev.db", "echo x > dev.db", "mv a.py dev.db", "rm -r uploads"])
def test_under_auto_a_file_that_is_too_large_to_copy_cannot_be_destroyed(
    repo, start_agent, needs_sandbox, command
):
    repo.write("a.py", "a\n")
    files = [repo.write(path, "rows") for path in ("dev.db", "uploads/deep/film.mp4")]
    for file in files:
        os.truncate(file, 21_000_000)
    assert start_agent(auto=True).run(command).error
    assert [file.stat().st_size for file in files] == [21_000_000] * 2


def test_under_auto_a_large_file_that_a_command_made_can_be_made_again(repo, start_agent, needs_sandbox):
    agent = start_agent(auto=True)
    agent.turn("build", "dd if=/dev/null of=app.db bs=1 seek=21000000")
    agent.turn("build again", "dd if=/dev/null of=app.db bs=1 seek=22000000", "echo x > app.db")


def test_under_auto_thousands_of_files_with_no_copy_are_protected(
    repo, start_agent, needs_sandbox, nothing_is_copied
):
    files = [repo.write(f"uploads/{number % 40}/{number}", "x") for number in range(3200)]
    agent = start_agent(auto=True)
    assert agent.run("echo y > uploads/7/7").error and not agent.run("touch a.py").error
    assert files[7].read_text() == "x"
