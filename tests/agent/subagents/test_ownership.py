"""Which files a subagent may change, by a tool and by a command."""

from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.errors import ToolError
from agent.subagents.ownership import PathOwners, PathPattern
from agent.workspace.workspace import Workspace
from tests.support.team import ScriptedTeam, delegate, run, write


@pytest.fixture
def files(folder):
    folder.write("web/app.js", "")
    folder.write("Makefile", "")
    (folder.root / "site").symlink_to("web")
    (folder.root / "out").symlink_to(folder.root.parent)
    return Workspace(folder.root, ()).files


@pytest.mark.parametrize(
    ("one", "other", "do_overlap"),
    [
        ("web", "web/new/file.js", True),
        ("new", "new/file.js", True),
        ("web/*", "web/deep/file.js", True),
        ("site/**", "web/app.js", True),
        ("api/../web/", "./web/app.js", True),
        ("WEB/app.js", "web/*.js", True),
        ("caf\u00e9/", "cafe\u0301/a.py", True),
        ("src/a*.py", "src/*b.py", True),
        ("**/*.css", "web/", True),
        ("{api,web}/", "web/app.js", True),
        (".", "a.py", True),
        ("web", "web2", False),
        ("src/**/*.css", "src/**/*.ts", False),
        ("**/*.css", "server.py", False),
        ("**/*.css", "Makefile", False),
        ("*.py", "tests/*.py", False),
        ("app/[id]/", "app/i/", False),
    ],
)
def test_overlap(files, one, other, do_overlap):
    if do_overlap:
        with pytest.raises(ToolError, match="overlap"):
            PathOwners.parse({"a": [one], "b": [other]}, files)
    else:
        PathOwners.parse({"a": [one], "b": [other]}, files)


@pytest.mark.parametrize(
    "path", ["", "../x", "out/x", "/", "/*", "*/../a", ".git/", ".env", "!a", "{a,b}" * 30]
)
def test_paths_that_no_subagent_gets(files, path):
    with pytest.raises(ToolError):
        PathOwners.parse({"a": [path]}, files)


def test_globs_overlap_just_if_some_path_matches_both(files):
    names = ["".join(letters) for size in (1, 2, 3, 4) for letters in product("ab", repeat=size)]
    paths = [f"{folder}{name}.x" for folder in ["", *(f"{name}/" for name in names)] for name in names]
    name = st.sampled_from(["a", "b", "ab", "?", "*", "a*", "*b", "*a*", "??", "b?"])
    pattern = st.tuples(st.just("") | st.just("**/") | name.map("{}/".format), name).map(
        "{0[0]}{0[1]}.x".format
    )

    def fits(path, text):
        if text.startswith("**/"):
            return fnmatchcase(path.rpartition("/")[2], text[3:])
        return path.count("/") == text.count("/") and fnmatchcase(path, text)

    @settings(max_examples=150)
    @given(pattern, pattern, st.sampled_from(paths))
    def check(one, other, path):
        first, second = PathPattern.parse(one, files), PathPattern.parse(other, files)
        assert first.matches(path) == fits(path, one)
        assert first.overlaps(second) == any(fits(path, one) and fits(path, other) for path in paths)

    check()


def test_an_edit_outside_the_paths_is_refused_even_through_a_link(repo, model, agent):
    repo.write("api/a.py", "")
    repo.write("web/own.py", "")
    (repo.root / "web/link").symlink_to("../api")
    edits = [write("web/new/b.py"), write("web/link/a.py"), write("web/../top.py")]
    team = ScriptedTeam(
        model,
        lead=[delegate(front=["web"], back=["api"], reader=[]), "Done."],
        front=[edits, "Done."],
        back=["Done."],
        reader=[write("top.py"), "Done."],
    )
    assert agent.ask("go").changed == ["web/new/b.py"]
    _, by_link, by_dots = team.results("front")
    assert "api/a.py is outside your paths (web). It belongs to back" in by_link
    assert "top.py is outside your paths" in by_dots
    assert not {"write_file", "edit_file", "delegate", "remember"} & set(team.tools("reader"))


def test_the_sandbox_holds_commands_to_the_paths(repo, model, start_agent, needs_sandbox):
    targets = ["web/a.js", "web/new.js", "lib/a.css", "lib/a.py", "lib/new.py", "api/a.py", "top", "build/o"]
    for path in ("lib/a.css", "lib/a.py", "api/a.py", "build/old", "web/a.js"):
        repo.write(path, "")
    repo.write(".gitignore", "build/\n")
    (repo.root / "lib/link.css").symlink_to("../api/a.py")
    targets += ["fresh/a", "lib/link.css", "$TMPDIR/t"]
    attempt = run(f"for f in {' '.join(targets)}; do (echo 1 >> $f) 2>/dev/null && echo $f; done; true")
    team = ScriptedTeam(
        model,
        lead=[delegate(front=["web/**", "lib/*.css", "fresh/"], tests=[]), delegate(whole=["."]), "Done."],
        whole=[run("echo 1 > top"), "Done."],
        front=[attempt, "Done."],
        tests=[attempt, run("touch top"), "Done."],
    )
    start_agent(auto=True).ask("go")

    def written(name):
        return [path for path in team.results(name)[0].splitlines() if path in targets]

    assert written("front") == ["web/a.js", "web/new.js", "lib/a.css", "build/o", "fresh/a"]
    assert written("tests") == ["build/o"]
    assert "/t\n" in team.results("tests")[0]
    assert "Only your own paths" in team.results("tests")[1]
    assert (repo.read("top"), repo.read("api/a.py")) == ("1\n", "")
