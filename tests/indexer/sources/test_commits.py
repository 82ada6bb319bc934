import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.common.git.history import TreeChange
from indexer.common.secrets.masking import MASK
from indexer.files.listing import list_tree
from indexer.protocol import Scope, Search
from indexer.sources.commits import CommitSource, hidden_paths
from tests.support.repo import Repo
from tests.support.secrets import PASSWORD, stored_anywhere


def pages(repo, **scope):
    """The text of each commit in scope, with no service."""
    source = CommitSource(repo.root)
    target = source.route(Search("x", scope=Scope(**scope)))
    names = target.request.scope.within or [file.name for file in source.folder.iterdir()]
    return [(source.folder / name).read_text() for name in names]


def subjects(repo, **scope):
    return sorted(page.partition("\n")[0].removeprefix("# ") for page in pages(repo, **scope))


def test_a_search_says_why_and_follows_new_commits_and_new_rules(repo, home):
    repo.write("retry.py", "DELAY = 1\n")
    repo.write("plans/launch.txt", "codename zebrafinch\n")
    repo.commit("Start")
    repo.write("retry.py", "DELAY = 7\n")
    repo.commit(
        "Wait longer between tries\n\nThe bank's gateway bans clients that retry within five seconds."
    )
    head = repo.git("rev-parse", "HEAD").strip()
    first = repo.json("search", "--source", "commits", "why does the gateway ban us")["results"][0]
    assert (first["source"], first["path"]) == ("commits", f"{head[:12]}.md")
    assert "bans clients" in first["text"]
    shown = repo.mc("grep", "-F", "+DELAY = 7", "--source", "commits").stdout
    assert shown.startswith(f"commits:{head[:12]}.md:") and "Wait longer between tries > retry.py" in shown

    assert stored_anywhere(home, "zebrafinch")
    shutil.rmtree(repo.root / "plans")
    repo.write(".mcignore", "plans/\n")
    repo.commit("Keep the plans to ourselves")
    found = repo.json("grep", "zebrafinch|ourselves", "--source", "commits")
    assert [match["text"] for match in found["matches"]] == ["# Keep the plans to ourselves"]
    assert not stored_anywhere(home, "zebrafinch")


def test_credential_and_ignored_files_leave_no_hunk_even_when_gone_or_renamed(repo):
    repo.write(".env", "DB_PASSWORD=x9Kq27vLm4Zp\nPLAIN=closed-one\n")
    repo.write("deploy/id_rsa", "closed-two\n")
    repo.write("draft.txt", "closed-three\n" * 20)
    repo.write("vault/.mcignore", "\ufeff*.csv\r\n")
    repo.write("vault/odd [name]\n.csv", "closed-four\n")
    repo.write("settings.py", "connect('x9Kq27vLm4Zp')\nTOKEN = 'ghp_" + "a1B2" * 9 + "'\nopen_one = 1\n")
    repo.commit("Log in with x9Kq27vLm4Zp")
    repo.git("rm", "-qr", ".env", "deploy", "vault")
    repo.write(".mcignore", "/private\n")
    (repo.root / "private").mkdir()
    repo.git("mv", "draft.txt", "private/draft.txt")
    repo.commit("Tidy")
    text = "\n".join(pages(repo))
    assert "closed-" not in text and "x9Kq27vLm4Zp" not in text and "ghp_" not in text
    assert (
        "+open_one = 1" in text
        and f"# Log in with {MASK}" in text
        and "credentials or ignored: 4 files" in text
    )


def test_a_value_that_becomes_a_secret_leaves_what_was_stored(repo):
    repo.write("settings.py", "connect('x9Kq27vLm4Zp')\n")
    repo.commit()
    assert "x9Kq27vLm4Zp" in pages(repo)[0]
    repo.write(".env", "DB_PASSWORD=x9Kq27vLm4Zp\n")
    assert "x9Kq27vLm4Zp" not in pages(repo)[0]


def test_the_middle_of_a_private_key_is_masked(repo):
    body = [f"{number:02}Ab" * 16 for number in range(12)]
    text = "\n".join(
        ["-----BEGIN RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----", "port = 1\n"]
    )
    repo.write("server.conf", text)
    repo.commit()
    repo.write("server.conf", text.replace("port = 1", "port = 2"))
    repo.commit()
    assert "11Ab" not in "".join(pages(repo))


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\n")])
def test_a_hunk_reads_the_same_however_its_file_is_saved(repo, encoding, end):
    for word in ("café", "thé"):
        repo.write("menu.py", f"DRINK = '{word}'{end}PRICE = 2{end}".encode(encoding))
        repo.commit(word)
    assert any("\n-DRINK = 'café'\n+DRINK = 'thé'\n PRICE = 2\n" in page for page in pages(repo))


def test_a_path_chooses_the_commits_that_changed_it(repo):
    for path in ("web/app.js", "api/old.py"):
        repo.write(path, f"{path}\n")
        repo.commit(f"add {path}")
    repo.git("mv", "api/old.py", "api/new.py")
    repo.commit("rename")
    assert subjects(repo, paths=("api/new.py",)) == ["add api/old.py", "rename"]
    assert (
        subjects(repo, paths=(".",), folder="web") == subjects(repo, excludes=("*.py",)) == ["add web/app.js"]
    )
    assert subjects(Repo(repo.root / "web")) == ["add web/app.js"]
    assert "## app.js (added)" in pages(Repo(repo.root / "web"))[0]


def test_the_newest_commits_of_the_present_branch_are_kept(repo, monkeypatch):
    monkeypatch.setenv("MC_MAX_COMMITS", "2")
    for subject in ("one", "two", "three"):
        repo.commit(subject)
    assert subjects(repo) == ["three", "two"]
    assert "newest 2 commits" in CommitSource(repo.root).route(Search("x")).notice
    repo.git("reset", "-q", "HEAD~")
    assert subjects(repo) == ["one", "two"]


def test_without_commits_nothing_is_stored_or_started(folder, home):
    assert "not a git repository" in folder.mc("search", "--source", "commits", "x").stderr
    folder.git("init", "-q")
    assert "no commits" in folder.json("grep", "--source", "commits", "x")["notice"]
    assert list(home.glob("*/*")) == [home / "data/identities"]  # Every command records its root's.


FOLDERS = st.lists(st.sampled_from(["a", "b", ":c"]), max_size=2)
PATHS = st.tuples(FOLDERS, st.sampled_from(["x.py", "y.txt", "é z"])).map(
    lambda pair: "/".join([*pair[0], pair[1]])
)
RULES = st.lists(
    st.sampled_from(["a", "a/", "/b", "*.py", "!x.py", "a/**/y.txt", "b/*", "é*", "!a/"]), max_size=3
)


@pytest.mark.parametrize("examples", [10, pytest.param(30, marks=pytest.mark.slow)])
def test_a_file_that_is_gone_is_hidden_just_if_the_index_would_have_left_it_out(tmp_path_factory, examples):
    @settings(max_examples=examples)
    @given(st.sets(PATHS, min_size=1, max_size=8), RULES, RULES)
    def check(paths, outer, inner):
        repo = Repo(tmp_path_factory.mktemp("rules"))
        subprocess.run(["git", "init", "-q", "--template=", repo.root], check=True)
        repo.write(".mcignore", "\n".join(outer))
        repo.write("a/.mcignore", "\n".join(inner))
        files = [repo.write(path, "") for path in paths]
        listed = list_tree(repo.root).files
        for file in files:
            file.unlink()
        history = {"commit": [TreeChange("D", path, path, "1", "0") for path in paths]}
        assert set(hidden_paths(repo.root, history)["commit"]) == paths - listed

    check()


def notice(repo, **scope):
    return CommitSource(repo.root).route(Search("x", scope=Scope(**scope))).notice


@pytest.mark.parametrize("text", ["row\n" * 200, "word " * 100 + "\n"], ids=["many lines", "long line"])
def test_a_commit_whose_text_is_cut_is_named(repo, text):
    repo.write("short.py", "x = 1\n")
    repo.write("empty.py", "")
    repo.commit()
    assert notice(repo) == ""
    repo.write("long.txt", text)
    repo.commit()
    assert repo.git("rev-parse", "HEAD")[:12] in notice(repo)
    assert "part of 1 commit" in notice(repo)
    assert notice(repo, paths=("short.py",)) == ""


@pytest.mark.parametrize(
    ("option", "expected"),
    [("--depth=1", "shallow"), ("--filter=blob:none", "unfetched"), ("--filter=tree:0", "unfetched")],
)
def test_a_clone_that_lacks_history_says_so(repo, tmp_path, option, expected):
    for value in (1, 2):
        repo.write("a.py", f"x = {value}\n")
        repo.commit()
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", option, repo.root.as_uri(), str(tmp_path / "clone"))
    assert expected in notice(Repo(tmp_path / "clone"))


def test_an_old_secret_of_a_credential_file_above_the_root_is_masked(repo, monkeypatch):
    monkeypatch.setenv("MC_MAX_COMMITS", "2")
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.commit()
    repo.write("web/app.py", f"connect('{PASSWORD}')\n")
    repo.commit()
    for number in range(3):
        repo.write(".env", f"PORT={number}\n")
        repo.commit()
    for _ in ("read", "cached"):
        (page,) = pages(Repo(repo.root / "web"))
        assert f"connect('{MASK}')" in page and PASSWORD not in page
