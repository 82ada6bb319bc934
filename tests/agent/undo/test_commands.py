import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agent.permissions.policy import Policy
from agent.undo.commands import redo_last_turn, undo_last_turn
from tests.support.agent import AgentDriver
from tests.support.repo import MC, Repo, wait_until

TEN_LINES = "".join(f"line {number}\n" for number in range(10))


def everything_in(root):
    return {
        str(path.relative_to(root)): (
            os.readlink(path)
            if path.is_symlink()
            else path.is_dir() or (path.read_bytes(), path.stat().st_mode)
        )
        for path in root.rglob("*")
    }


STEPS = st.sampled_from(
    [
        ("write_file", {"path": "new/deep/n.txt", "content": "new\n"}),
        ("edit_file", {"path": "a.txt", "old_text": "line 3", "new_text": "line 3\nthree"}),
        ("edit_file", {"path": "src/b.txt", "old_text": "é", "new_text": "e"}),
        *(
            ("execute_command", {"command": command})
            for command in (
                "echo more >> a.txt",
                "rm -r src",
                "mv src moved",
                "chmod +x a.txt",
                "printf '\\0\\377' > data.bin",
                "rm a.txt; mkdir a.txt; echo x > a.txt/inner",
                "rm -r src; echo x > src",
                "ln -sf src/b.txt a.txt",
                "mv src real; ln -s real src",
                "rm link; ln -s nowhere link",
                "rm .gitignore",
                "echo soon-ignored >> .gitignore",
                "touch scratch; rm scratch",
                "rmdir empty; mkdir -p other/empty",
            )
        ),
    ]
)


@pytest.mark.parametrize("examples", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_undo_and_redo_restore_every_byte_turn_by_turn(tmp_path_factory, home, examples):
    @settings(max_examples=examples)
    @given(st.lists(st.lists(STEPS, min_size=1, max_size=3), min_size=1, max_size=2), st.booleans())
    @example([[("execute_command", {"command": "rm -r src"})]], False)
    def check(turns, with_git):
        repo = Repo(tmp_path_factory.mktemp("undo"))
        repo.write("a.txt", TEN_LINES.replace("\n", "\r\n"))
        repo.write("src/b.txt", "café\n".encode("utf-16"))
        repo.write("soon-ignored", "stays")
        repo.write("data.bin", b"\0\1\2")
        repo.write(".gitignore", "ignored/\n")
        repo.write("ignored/keep.txt", "the user's")
        (repo.root / "empty").mkdir()
        os.symlink("a.txt", repo.root / "link")
        if with_git:
            repo.git("init", "-q")
            repo.commit()
        states = [everything_in(repo.root)]
        with closing(AgentDriver(repo, policy=Policy(yes=True, allow_risky=True))) as agent:
            for steps in turns:
                for name, arguments in steps:
                    agent.use(name, **arguments)
                agent.end_turn()
                if (state := everything_in(repo.root)) != states[-1]:
                    states.append(state)
        for expected in reversed(states[:-1]):
            assert undo_last_turn(repo.root).conflicts == {}
            assert everything_in(repo.root) == expected
        assert undo_last_turn(repo.root) is None
        for expected in states[1:]:
            assert redo_last_turn(repo.root).conflicts == {}
            assert everything_in(repo.root) == expected
        assert redo_last_turn(repo.root) is None

    check()


def test_the_users_work_stays_whether_it_came_during_the_turn_or_after(repo, agent):
    repo.write("a.py", TEN_LINES)
    agent.use("edit_file", path="a.py", old_text="line 1", new_text="agent 1")
    repo.write("a.py", repo.read("a.py").replace("line 4", "user 4"))
    repo.write("during.py", "mine\n")
    agent.use("execute_command", command="sed 's/line 6/agent 6/' a.py > t; mv t a.py")
    agent.end_turn()
    repo.write("a.py", repo.read("a.py") + "user's end\n")
    repo.write("b.py", "mine\n")
    diff = repo.mc("diff").stdout
    assert "+agent 1" in diff and "+agent 6" in diff and "+user" not in diff and "during" not in diff
    assert "restored  a.py" in repo.mc("undo").stdout
    assert repo.read("a.py") == TEN_LINES.replace("line 4", "user 4") + "user's end\n"
    assert repo.read("b.py") == repo.read("during.py") == "mine\n"


def test_a_conflict_is_reported_and_nothing_is_lost(repo, agent):
    repo.write("a.py", "x = 1\n")
    agent.use("edit_file", path="a.py", old_text="1", new_text="2")
    for name in ("new.py", "untouched.py"):
        agent.use("write_file", path=name, content="y = 1\n")
    agent.end_turn()
    repo.write("a.py", "x = 3\n")
    repo.write("new.py", "y = 1\nmine = 2\n")
    result = repo.json("undo", status=1)
    assert (list(result["conflicts"]), result["removed"]) == (["new.py", "a.py"], ["untouched.py"])
    assert (repo.read("a.py"), repo.read("new.py")) == ("x = 3\n", "y = 1\nmine = 2\n")
    assert Path(result["copies"], "a.py").read_text() == "x = 1\n"


def test_the_diff_is_a_patch(repo, agent):
    repo.write("a.txt", "one\r\ntwo")
    agent.use("edit_file", path="a.txt", old_text="two", new_text="2")
    agent.use("write_file", path="b.txt", content="new\n")
    agent.end_turn()
    patch = subprocess.check_output([*MC, "diff"], cwd=repo.root)
    subprocess.run(["git", "apply", "--reverse"], input=patch, cwd=repo.root, check=True)
    assert repo.read("a.txt") == "one\r\ntwo" and not (repo.root / "b.txt").exists()


def test_undo_data_outlives_the_index(repo, agent):
    agent.use("write_file", path="a.py", content="x = 1\n")
    agent.end_turn()
    repo.mc("search", "x")
    repo.mc("clean", "--all")
    assert repo.json("undo")["removed"] == ["a.py"]


def test_what_undo_replaces_is_kept(repo, agent):
    repo.write("a.txt", "old\n")
    agent.use("execute_command", command="echo 'saved while it ran' > a.txt")
    agent.end_turn()
    assert Path(undo_last_turn(repo.root).copies, "a.txt").read_text() == "saved while it ran\n"


def test_a_file_that_was_ignored_is_not_taken_for_a_new_one(repo, agent):
    repo.write(".gitignore", "app.db\n")
    repo.write("app.db", "data\n")
    agent.use("execute_command", command="echo dist > .gitignore; echo more >> app.db")
    agent.end_turn()
    assert undo_last_turn(repo.root).restored == [".gitignore", "app.db"]
    assert repo.read("app.db") == "data\n"


def test_what_changes_beside_a_running_job_is_a_conflict_with_the_old_text_kept(repo, agent):
    repo.write("a.txt", "old\n")
    agent.use("execute_command", command="until [ -e go ]; do sleep 0.05; done; echo new > a.txt", timeout=1)
    repo.write("go", "")
    wait_until(lambda: repo.read("a.txt") == "new\n")
    agent.end_turn()
    undone = undo_last_turn(repo.root)
    assert sorted(undone.conflicts) == ["a.txt", "go"] and Path(undone.copies, "a.txt").read_text() == "old\n"


def test_a_turn_in_conflict_stays_on_the_list_and_is_named_when_it_is_passed(repo, agent):
    repo.write("a.py", "x = 1\n")
    agent.turn("add b", "echo b > b.py")
    agent.turn("raise x", "echo 'x = 2' > a.py")
    repo.write("a.py", "x = 3\n")
    assert "stays on the list" in repo.mc("undo", status=1).stdout
    assert [(turn["request"], turn["waits"]) for turn in repo.json("undo", "--list")["turns"]] == [
        ("raise x", True),
        ("add b", False),
    ]
    assert repo.mc("undo").stdout.startswith("Skipped, as it is still blocked: raise x\nUndid: add b\n")
    repo.write("a.py", "x = 2\n")
    assert repo.json("undo")["restored"] == ["a.py"] and repo.read("a.py") == "x = 1\n"


def test_the_list_shows_both_directions_and_changes_nothing(repo, agent):
    assert "nothing to undo" in repo.mc("undo", "--list").stderr
    agent.turn("first\n[bold]\x1b[2J", "echo a > a.py; echo b > b.py")
    agent.turn("only looks", "ls")
    agent.turn("second", "echo c > c.py")
    repo.mc("undo")
    applied, undone = repo.mc("undo", "--list").stdout.split("Undone, for `mc redo`:")
    assert "2 files" in applied and "first [bold]" in applied and "\x1b" not in applied
    assert "second" in undone and "only looks" not in applied + undone
    assert repo.read("a.py") == "a\n"


def test_redo_keeps_the_users_work_as_undo_does(repo, agent):
    repo.write("a.py", TEN_LINES)
    agent.turn("edit", "sed 's/line 1/agent 1/' a.py > t; mv t a.py; echo new > new.py")
    repo.mc("undo")
    repo.write("a.py", TEN_LINES.replace("line 8", "user 8"))
    repo.write("new.py", "mine\n")
    result = repo.json("redo", status=1)
    assert (result["restored"], list(result["conflicts"])) == (["a.py"], ["new.py"])
    assert repo.read("a.py") == TEN_LINES.replace("line 8", "user 8").replace("line 1", "agent 1")
    assert repo.read("new.py") == "mine\n"


def test_a_name_that_is_not_utf_8_comes_back(repo, agent):
    file = repo.write(os.fsdecode(b"caf\xe9.txt"), "old\n")
    agent.turn("delete", "rm caf*")
    repo.mc("undo", "--list")
    assert "restored  caf" in repo.mc("undo").stdout and file.read_text() == "old\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize(
    "command",
    [
        "echo new > src/a",
        "echo new > t; mv t src/a",
        "rm -r src",
        "mv src lib",
        "chown -hR 0:0 src",
        "chmod 755 src",
    ],
)
def test_owners_and_the_permissions_of_folders_are_restored(repo, agent, command):
    paths = [repo.write("src/a", "old\n"), repo.root / "src/link", repo.root / "src"]
    paths[1].symlink_to("a")
    for path in paths:
        os.lchown(path, 1000, 1001)
    paths[0].chmod(0o4750)
    paths[2].chmod(0o700)
    before = [(status.st_uid, status.st_gid, status.st_mode) for status in map(os.lstat, paths)]
    agent.turn("change", command)
    assert undo_last_turn(repo.root).conflicts == {}
    assert [(status.st_uid, status.st_gid, status.st_mode) for status in map(os.lstat, paths)] == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_undoing_an_edit_keeps_the_owner(repo, agent):
    file = repo.write("a.py", "x = 1\n")
    os.chown(file, 1000, 1001)
    agent.use("edit_file", path="a.py", old_text="1", new_text="2")
    agent.end_turn()
    assert undo_last_turn(repo.root).restored == ["a.py"]
    assert (file.stat().st_uid, file.stat().st_gid) == (1000, 1001)


@pytest.mark.parametrize(("answer", "kept"), [("", ["notes.md", "out.txt"]), ("2", ["notes.md"]), ("y", [])])
def test_a_terminal_is_asked_about_files_that_the_command_did_not_name(repo, agent, answer, kept):
    names = ["notes.md", "out.txt", "src/a.py", "src/b.go"]
    for name in names:
        repo.write(name, "old\n")
    repo.write("meanwhile.sh", "echo new | tee notes.md out.txt")
    agent.turn("build", "sh meanwhile.sh; cd src; echo new | tee ./a.py *.go")
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run([*MC, "undo"], cwd=repo.root, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "1  notes.md\n  2  out.txt\nRevert them too?" in done.stderr
    assert [name for name in names if repo.read(name) == "new\n"] == kept
