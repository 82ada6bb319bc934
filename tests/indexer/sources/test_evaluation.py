import pytest

from indexer.common.errors import McError
from indexer.sources.evaluation import choose_base_commit, commits_since, copy_at_commit
from indexer.storage.history import CommitHistory

TOPICS = ["invoice", "berth", "crane", "tariff"]


@pytest.fixture
def history(repo):
    for topic in TOPICS:
        repo.write(f"src/{topic}.py", f"def update_{topic}():\n    return 1\n")
        repo.commit(f"Add the {topic} module")
    return repo


def test_eval_scores_each_mode_and_leaves_nothing_behind(history, home):
    for topic in TOPICS[:3]:
        history.write(f"src/{topic}.py", f"def update_{topic}():\n    return 2\n")
        history.commit(f"Correct the {topic} update")
    history.write("src/invoice.py", "unsaved work\n")
    before = {path: path.read_bytes() for path in history.root.rglob("*") if path.is_file()}
    result = history.json("eval")
    assert (result["queries"], result["files"]) == (3, 4)
    assert {mode: scores["hit_at_1"] for mode, scores in result["modes"].items()} == dict.fromkeys(
        ["keyword", "vector", "hybrid"], 1
    )
    assert before == {path: path.read_bytes() for path in history.root.rglob("*") if path.is_file()}
    assert not list(home.rglob("mc-eval-*"))


@pytest.mark.slow
def test_eval_cannot_see_the_future(history):
    history.write("src/crane.py", "# zebra quartz xylophone\n")
    history.commit("zebra quartz xylophone")
    output = history.mc("eval", "--commits", 1).stdout
    assert "1 commit message as" in output and "keyword   0.00   0.00   0.00" in output


def test_eval_says_what_it_lacks(repo):
    assert "git history" in repo.mc("eval", status=1).stderr
    for number in range(2):
        repo.write("a.py", f"x = {number}\n")
        repo.commit("wip")
    assert "--commits" in repo.mc("eval", status=1).stderr


@pytest.mark.slow
def test_eval_reports_a_model_that_cannot_load(history, tmp_path):
    history.write("src/crane.py", "x = 1\n")
    history.commit("Correct the crane update")
    done = history.mc("eval", "--embedding-model", tmp_path, status=1, env={"HF_HUB_OFFLINE": "1"})
    assert "model" in done.stderr


def test_history_of_a_subfolder_with_a_merge(history, tmp_path):
    history.write("src/.env", "TOKEN=1\n")
    (history.root / "src/link.py").symlink_to("crane.py")
    history.commit("Add what must not be copied")
    history.git("checkout", "-qb", "side")
    history.write("src/berth.py", "changed\n")
    history.write("src/new.py", "added\n")
    history.commit("Widen the berth\n\nIt was narrow.\n\nSigned-off-by: Someone")
    history.git("checkout", "-q", "main")
    history.git("merge", "-q", "--no-ff", "side")
    root = history.root / "src"
    base = choose_base_commit(root, 1)
    assert commits_since(root, base) == [("Widen the berth\n\nIt was narrow.", {"berth.py"})]
    (tmp_path / "past").mkdir()
    past = copy_at_commit(root, base, tmp_path / "past")
    assert {file.stem for file in past.iterdir()} == set(TOPICS)
    assert "update_berth" in (past / "berth.py").read_text()
    assert CommitHistory(past).search({"crane": 1}).keys() == {"crane.py"}
    assert CommitHistory(root).search({"narrow": 1}) and not CommitHistory(past).search({"narrow": 1})


def test_the_copy_of_a_shallow_clone_has_its_history(history, tmp_path):
    history.git("clone", "-q", "--depth=3", history.root.as_uri(), str(tmp_path / "shallow"))
    (tmp_path / "past").mkdir()
    past = copy_at_commit(
        tmp_path / "shallow", choose_base_commit(tmp_path / "shallow", 1), tmp_path / "past"
    )
    assert CommitHistory(past).search({"crane": 1, "tariff": 1}).keys() == {"src/crane.py"}


def test_a_partial_clone_fetches_the_past_or_says_that_it_cannot(history, tmp_path):
    history.write("src/crane.py", "x = 1\n")
    history.commit("Correct the crane update")
    history.git("config", "uploadpack.allowFilter", "true")
    for name in ("online", "offline"):
        history.git("clone", "-q", "--filter=blob:none", history.root.as_uri(), str(tmp_path / name))
        (tmp_path / f"{name}-past").mkdir()
    base = choose_base_commit(history.root, 1)
    past = copy_at_commit(tmp_path / "online", base, tmp_path / "online-past")
    assert "update_crane" in (past / "src/crane.py").read_text()
    history.git("-C", str(tmp_path / "offline"), "remote", "set-url", "origin", str(tmp_path / "gone"))
    with pytest.raises(McError, match=r"lacks src/crane\.py.*full clone"):
        copy_at_commit(tmp_path / "offline", base, tmp_path / "offline-past")
