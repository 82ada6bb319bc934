from indexer.common.git.history import list_commits, summarize_commits
from indexer.storage.history import CommitHistory
from tests.support.repo import change


def test_a_sweep_and_a_trailer_say_nothing_of_a_file(twins):
    change(twins, "omega.py", "Tidy\n\nSigned-off-by: Zebra")
    for number in range(11):
        twins.write(f"{number}.py", "")
    twins.commit("Zebra")
    history = CommitHistory(twins.root)
    assert history.search({"tidi": 1}).keys() == {"omega.py"}
    assert not history.search({"zebra": 1})


def test_history_follows_a_moved_file_unless_it_could_be_either_of_two(twins):
    change(twins, "omega.py", "Zebra")
    change(twins, "alpha.py", "Zebra")
    for path in ("src/omega.py", "src/alpha.py", "tests/alpha.py"):
        twins.write(path, "Rewritten")
    twins.git("rm", "-q", "omega.py", "alpha.py")
    twins.commit("Move")
    assert CommitHistory(twins.root).search({"zebra": 1}).keys() == {"src/omega.py"}


def test_odd_commits_are_read(twins):
    twins.git("config", "i18n.logOutputEncoding", "UTF-16")
    twins.write("größe\n.py", "")
    twins.git("add", "-A")
    twins.git("commit", "-q", "--allow-empty-message", "-m", "")
    twins.commit("Nothing")
    change(twins, "omega.py", "%x00 Größe")
    commits = summarize_commits(twins.root, list_commits(twins.root, "HEAD"), "ADM")
    assert list(commits.values()) == [("%x00 Größe", {"omega.py"}), ("", {"größe\n.py"})]


def test_no_history_is_no_error(repo, tmp_path):
    (tmp_path / "plain").mkdir()
    assert not CommitHistory(repo.root).search({"cent": 1})
    assert not CommitHistory(tmp_path / "plain").search({"cent": 1})


def test_a_partial_clone_fetches_nothing(twins, tmp_path):
    change(twins, "omega.py", "A cent")
    twins.git("config", "uploadpack.allowFilter", "true")
    clone, ran = tmp_path / "partial", tmp_path / "ran"
    twins.git("clone", "-q", "--filter=tree:0", twins.root.as_uri(), str(clone))
    twins.git("-C", str(clone), "config", "remote.origin.uploadpack", f"touch {ran}; git-upload-pack")
    assert not CommitHistory(clone).search({"cent": 1})
    assert not ran.exists()
