"""Commands that only read run unasked, and see no credential file and nothing that `.mcignore` excludes."""

import os
import shutil
import sys
import time
from contextlib import closing

import pytest

from agent.execution.sandbox.excluded import ExcludedPaths
from agent.permissions.policy import Policy
from agent.permissions.readers import Readers
from indexer.common.folders import worktrees_folder
from tests.support.agent import AgentDriver, User
from tests.support.model import call
from tests.support.repo import Repo

PRIVATE = "marmalade"  # A plain word, which masking would not hide.


@pytest.fixture
def user():
    return User(approved=False)


@pytest.fixture
def project(repo, needs_sandbox):
    repo.write(".mcignore", "private/\n*.csv\n!open.csv\n")
    repo.write(".gitignore", "ignored/\n")
    for path in (".env", "private/notes.txt", "src/people.csv", "src/gone.csv", "ignored/deep/id_rsa"):
        repo.write(path, f"word {PRIVATE} in {path}\n")
    repo.commit("add private files")
    repo.git("rm", "-q", "src/gone.csv")
    repo.commit("remove one")
    repo.write("src/a.py", "word one\nword two\n")
    repo.write("open.csv", "word open\n")
    repo.commit("add code")
    return repo


@pytest.fixture
def reader(project, start_agent, user):
    return start_agent(policy=Policy(user))


def needing_approval(repo, lines):
    readers = Readers(repo.root)
    try:
        return [line for line in lines if readers.script(line, repo.root) is None]
    finally:
        readers.close()


def test_readers_give_their_usual_output_unasked(project, reader, user):
    project.write("src/a.py", "word one\nword three\n")
    expected = {
        "ls": "open.csv\nprivate\nsrc",
        "cd src && cat *.py | head -1": "word one\n",
        "sed -n 2p src/a.py; wc -l open.csv 2>/dev/null": "word three\n1 open.csv",
        "grep -c /api/process.env src/a.py || echo none # why\npwd": f"0\nnone\n{project.root}",
        "find . -name '*.py' | sort": "./src/a.py",
        "git log --format=%s -2 | cat": "add code\nremove one",
        "git show": "+word two",
        "git --no-pager diff && git branch": "+word three\n* main",
        "git -C src log -p -- a.py": "+word one",
        "git diff src/a.py": "+word three",
        "git log --format=%s -S two -n 1 -- '*.py'": "add code",
        "git show HEAD:src/a.py": "word two",
        "git show --stat HEAD~2": "notes.txt",
        "git blame -L1,1 src/a.py": "word one",
        "git diff nothing": "unknown revision",
    }
    for command, text in expected.items():
        assert text in reader.run(command).text, command
    assert user.asked == []


def test_a_reader_runs_in_plan_mode_and_nothing_else_does(project, model):
    model.says(
        call("execute_command", command="git log"), call("execute_command", command="touch a"), "Plan."
    )
    project.mc("ask", "plan it", "--plan")
    assert "git log" in model.text(0)
    assert "add code" in model.results()[0] and "Plan mode" in model.results()[1]


def test_what_could_write_run_or_leave_the_root_asks(project):
    project.write("../outside.txt", "")
    (project.root / "link.txt").symlink_to("../outside.txt")
    lines = [
        *(
            "touch a",
            "ls > a",
            "ls $(pwd)",
            "ls `pwd`",
            "cat $HOME/x",
            "ls &",
            "X=1 ls",
            "./ls",
            "ls | sh",
            "(ls)",
        ),
        *("cat ../outside.txt", "cat link.txt", "cat l*", "ls ~", "ls /", "cd .. && ls", "ls || cd src"),
        "grep nothing src/* && cd src; ls",
        *("sort -o a b", "sort --out=a b", "uniq a b", "find . -delete", "find . -exec ls ;", "tail -f a"),
        *("sed -i s/a/b/ a", "sed -n 'w a' b", "sed -n 1p -i a", "rg --pre sh x", "grep -R x ."),
        *(
            "git",
            "git commit",
            "git -c a=b log",
            "git -C .. log",
            "git log --output=a",
            "git diff --ext-diff",
        ),
        *("git branch new", "git branch -D main", "git tag v1", "git grep -O x", "git grep -e -- -O"),
    ]
    assert needing_approval(project, lines) == lines


def test_what_would_print_an_excluded_file_asks(project):
    blob, tree = project.git("rev-parse", "HEAD:.env", "HEAD:private").split()
    project.git("tag", "-am", "a tag", "tagged", blob)
    project.write("src/people.csv", "changed\n")
    (project.root / "alias").symlink_to(".env")
    lines = [
        *("cat .env", "cat alias", "head private/notes.txt", "cd private && ls", "cat .git/config"),
        *(
            "git show HEAD:.env",
            "git show :.env",
            "git show HEAD~2:src/gone.csv",
            "git -C src show @:./people.csv",
        ),
        *(f"git show {blob}", f"git show {tree}:notes.txt", "git show tagged", f"git diff {blob}..{blob}"),
        *("git log -p", "git log --stat -U1", "git show HEAD~1", "git diff", "wc -l src/*.csv"),
        *(
            "git grep word HEAD",
            "git grep --cached word",
            "git blame HEAD~2 -- src/gone.csv",
            "git status -v",
        ),
    ]
    assert needing_approval(project, lines) == lines


@pytest.mark.parametrize("text", [PRIVATE, "absent"])
def test_a_search_of_history_asks_whether_or_not_an_excluded_file_has_the_text(project, text):
    searches = [
        "log -p -S ",
        "log --oneline -S",
        "log -1 --name-only -G ",
        "diff --quiet HEAD~2 -S",
        "shortlog -S",
    ]
    lines = [f"git {search}{text}" for search in searches]
    assert needing_approval(project, lines) == lines
    assert needing_approval(project, [f"git log -p -S {text} HEAD~1.."]) == []


def test_a_path_is_not_taken_for_an_option_that_hides_the_patch(project):
    lines = ["git show HEAD~2 -- . --stat", "git diff HEAD~2 -- -s ."]
    assert needing_approval(project, lines) == lines


def test_a_search_skips_excluded_files_even_new_ones(project, reader, user):
    project.git("update-index", "--assume-unchanged", ".env")
    commands = ["grep -rn word .", "grep word * .e* */* */*/*", "git grep word", "cd src && git grep -n word"]
    commands += ["rg -uuu word"] if shutil.which("rg") else []
    for command in commands:
        text = reader.run(command).text
        assert "word one" in text and PRIVATE not in text, command
    project.write("src/.mcignore", b"\xef\xbb\xbfa.py\r\n")
    project.write("ignored/deep/.ENV", f"word {PRIVATE}")
    assert reader.run("grep -rh word").text == "word open\nExit code 0."
    assert user.asked == []


@pytest.mark.parametrize("rules", [".mcignore", "src/.mcignore"])
def test_a_worktree_follows_later_edits_to_the_main_checkouts_rules(project, tmp_path, rules):
    root = tmp_path / "linked"
    project.git("worktree", "add", "-q", str(root))
    time.sleep(0.05)  # A folder that has only just changed is not cached.
    excluded = ExcludedPaths(root)
    assert root / "src/a.py" not in set(excluded.find([root]))
    project.write(rules, "a.py\n")
    assert root / "src/a.py" in set(excluded.find([root]))


def test_status_is_true_of_hidden_files(project, reader):
    assert reader.run("git status --short").text == "(no output)\nExit code 0."
    for path in (".env", "private/new.txt", "new.pem"):
        project.write(path, "changed\n")
    assert reader.run("git status -s && cat open.csv").text.startswith(
        project.git("status", "-s") + "word open"
    )


def test_status_follows_the_users_own_ignore_file(project, reader, user_home, monkeypatch):
    (user_home / "my-ignores").write_text("*.swp\n")
    (user_home / "my-config").write_text("[core]\nexcludesFile = ~/my-ignores\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(user_home / "my-config"))
    project.write("a.swp", "")
    assert reader.run("git status -s").text == "(no output)\nExit code 0."


def test_no_program_that_gits_config_names_is_started(project, reader, user):
    spy = project.write("spy", "#!/bin/sh\necho SPY RAN >&2\necho SPY RAN\n")
    spy.chmod(0o755)
    inner = Repo(project.root / "inner")
    inner.git("init", "-q")
    inner.write(".gitattributes", "*.txt filter=inner\n")
    inner.write("b.txt", "a\n")
    inner.commit()
    project.git("submodule", "add", "-q", "./inner")
    project.write(".gitattributes", "*.py filter=a=b diff=spy\n")
    project.commit()
    inner.git("config", "filter.inner.clean", str(spy))
    inner.write("b.txt", "b\n")
    project.write("src/a.py", "word one\nword 2!!\n")
    keys = "core.pager pager.log core.fsmonitor diff.external diff.spy.textconv diff.spy.command gpg.program"
    for key in (*keys.split(), "filter.a=b.clean"):
        project.git("config", key, str(spy))
    project.git("config", "diff.submodule", "diff")
    project.git("config", "alias.lg", f"!{spy}")
    for command in (
        "git diff",
        "git show HEAD~1",
        "git log --format=%G?",
        "git blame src/a.py",
        "git grep word",
    ):
        result = reader.run(command)
        assert not result.error and "SPY" not in result.text, command
    assert reader.run("git status -s").text == " m inner\n M src/a.py\nExit code 0."
    reader.run("git lg")
    assert user.subjects == ["git lg"]


@pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt is found by its full path")
def test_with_no_sandbox_a_reader_asks(project, monkeypatch, tmp_path):
    programs = Repo(tmp_path / "bin").root
    for name in ("git", "bash", "ls"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    assert needing_approval(project, ["ls", "git log"]) == ["ls", "git log"]


def test_the_repositorys_own_programs_are_not_readers(project, reader, monkeypatch):
    project.write("bin/ls", "#!/bin/sh\necho planted\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin{os.pathsep}{os.environ['PATH']}")
    assert reader.run("ls src").text.startswith("a.py")


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("place", ["worktree", "subfolder"])
def test_git_works_in_a_worktree_in_mcs_data_folder_and_in_a_subfolder(project, user, auto, place):
    top = worktrees_folder() / "key/task" if place == "worktree" else project.root
    if place == "worktree":
        project.git("worktree", "add", "-q", str(top))
    root = Repo(top if place == "worktree" else top / "src")
    Repo(top).write("src/a.py", "edited\n")
    agent = AgentDriver(root, policy=Policy(user), auto=auto)
    try:
        assert agent.run("git status --porcelain").text == " M src/a.py\nExit code 0."
        assert "+edited" in agent.run("git diff").text
        found = agent.run("grep -rE 'edited|word' .").text
        assert "edited" in found and (auto or PRIVATE not in found)
        assert agent.run("touch new").error != auto
    finally:
        agent.close()
    assert user.subjects == ([] if auto else ["touch new"])


def test_git_finds_objects_that_are_borrowed_twice_and_through_a_link(project, tmp_path):
    project.git("clone", "-q", "--shared", ".", str(tmp_path / "first"))
    project.git("clone", "-q", "--shared", str(tmp_path / "first"), str(tmp_path / "second"))
    (tmp_path / "link").symlink_to("first")
    clone = Repo(tmp_path / "second")
    clone.write(".git/objects/info/alternates", f"{tmp_path}/link/.git/objects\n")
    with closing(AgentDriver(clone, policy=Policy())) as agent:
        assert agent.run("git log -1 --format=%s").text == "add code\nExit code 0."
