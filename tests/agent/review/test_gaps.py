"""A review or an impact that could not read a change never reports that there is none."""

import pytest

from tests.support.repo import Repo
from tests.support.reviews import NONE


def clone(repo, tmp_path, *options):
    """Clone a repository whose branch `work` changed a.py, and added b.py, since `main`."""
    repo.git("checkout", "-qB", "main")
    repo.write("src/a.py", "def fee():\n    return 1\n")
    repo.commit()
    repo.git("checkout", "-qb", "work")
    repo.write("src/a.py", "def fee():\n    return 2\n")
    repo.write("src/b.py", "def tax():\n    return 3\n")
    repo.commit()
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", *options, repo.root.as_uri(), str(tmp_path / "clone"))
    return Repo(tmp_path / "clone")


def paths(files):
    return [file["path"] for file in files]


def test_a_blobless_clone_fails_the_review_until_it_follows_the_advice(repo, model, tmp_path):
    copy = clone(repo, tmp_path, "--filter=blob:none")
    model.says(NONE, NONE)
    review = copy.json("review", "origin/main", status=1)
    assert (review["complete"], review["reviewed"]) == (False, ["src/b.py"])
    assert paths(review["unreviewed"]) == ["src/a.py"]
    assert "git diff BASE..." in copy.mc("impact", "origin/main", status=1).stderr
    copy.git("diff", "origin/main...")
    assert copy.json("review", "origin/main")["reviewed"] == ["src/a.py", "src/b.py"]


@pytest.mark.parametrize(
    ("options", "advice"), [("--filter=tree:0", "git diff"), ("--depth=1 --no-single-branch", "--unshallow")]
)
def test_a_clone_that_lacks_the_base_fails_with_json_and_advice(repo, tmp_path, options, advice):
    copy = clone(repo, tmp_path, *options.split())
    review = copy.json("review", "origin/main", status=1)
    assert not review["complete"] and advice in review["unreviewed"][0]["reason"]
    assert advice in copy.mc("impact", "origin/main", status=1).stderr


def test_a_damaged_git_index_fails_the_review(repo):
    repo.write("a.py", "x = 1\n")
    repo.commit()
    repo.write(".git/index", "damaged")
    assert "git fails here" in repo.json("review", status=1)["unreviewed"][0]["reason"]


def test_a_sparse_checkout_reviews_the_files_that_are_not_on_disk(repo, model, tmp_path):
    copy = clone(repo, tmp_path, "--sparse")
    model.says(NONE)
    assert copy.json("review", "origin/main")["reviewed"] == ["src/a.py", "src/b.py"]
    impact = copy.json("impact", "origin/main")
    assert not impact["symbols"] and "src/a.py" in impact["notice"]


def test_a_local_base_that_is_behind_its_remote_adds_nothing_to_the_change(repo, tmp_path):
    copy = clone(repo, tmp_path)
    copy.git("branch", "main", "origin/main")
    repo.git("checkout", "-q", "main")
    repo.write("theirs.py", "x = 1\n")
    repo.commit()
    copy.git("fetch", "-q")
    copy.git("checkout", "-qb", "mine", "origin/main")
    copy.write("mine.py", "x = 1\n")
    copy.commit()
    assert paths(copy.json("impact", "main")["symbols"]) == ["mine.py"]
    copy.git("branch", "-f", "main", "HEAD")  # Now the local one is ahead.
    assert paths(copy.json("impact", "main")["symbols"]) == []


@pytest.mark.parametrize("state", ["edited", "bumped", "staged"])
def test_a_changed_submodule_is_named_and_fails_nothing(repo, state):
    inner = Repo(repo.root / "lib")
    inner.git("init", "-q")
    inner.write("a.py", "x = 1\n")
    inner.commit()
    repo.write(".gitmodules", '[submodule "lib"]\npath = lib\nurl = ./lib\nignore = all\n')
    repo.commit()
    assert repo.json("review")["skipped"] == []
    inner.write("a.py", "x = 2\n")
    if state != "edited":
        inner.commit()
    if state == "staged":
        repo.git("add", "lib")
    review = repo.json("review")
    assert review["complete"] and paths(review["skipped"]) == ["lib"]
    assert "lib, as it is a submodule" in repo.mc("impact").stderr


def test_modes_on_disk_do_not_count_if_git_ignores_them(repo, model):
    for name in "ab":
        repo.write(f"{name}.py", "x = 1\n")
    repo.commit()
    repo.git("config", "core.fileMode", "false")
    repo.write("a.py", "x = 2\n")
    for name in "ab":
        (repo.root / f"{name}.py").chmod(0o755)
    model.says(NONE)
    assert repo.json("review")["reviewed"] == ["a.py"]
    assert "executable" not in model.text()


def test_a_functions_own_recursion_is_not_among_its_callers(repo, model):
    code = (
        "def walk(node):\n    print(1)\n" + "    walk(node.next)\n" * 5 + "\n\ndef main():\n    walk(None)\n"
    )
    repo.write("tree.py", code)
    repo.commit()
    repo.write("tree.py", code.replace("print(1)", "print(2)"))
    model.says(NONE)
    repo.mc("review")
    assert model.text().count("uses walk") == 1


@pytest.mark.parametrize(("remote", "tracking"), [("company", "--track"), ("upstream", "--no-track")])
def test_in_a_fork_the_commits_of_others_are_not_part_of_the_change(repo, tmp_path, remote, tracking):
    copy = clone(repo, tmp_path, "--origin", remote)
    copy.git("branch", "--no-track", "main", f"{remote}/main")
    copy.git("update-ref", f"refs/remotes/{remote}/main", "HEAD")
    copy.git("checkout", "-qb", "mine", tracking, f"{remote}/main")
    copy.write("mine.py", "x = 1\n")
    copy.commit()
    copy.git("update-ref", "refs/remotes/staging/main", "HEAD")
    assert paths(copy.json("impact", "main")["symbols"]) == ["mine.py"]


def test_a_change_outside_the_root_fails_the_review(repo):
    repo.write("web/a.py", "x = 1\n")
    repo.commit()
    repo.mc("index", "web")
    repo.write("cart.py", "x = 1\n")
    repo.commit()
    assert paths(repo.json("review", "HEAD~", cwd="web", status=1)["unreviewed"]) == ["../cart.py"]
    assert "../cart.py, as it is outside the root" in repo.mc("impact", "HEAD~", cwd="web").stderr
