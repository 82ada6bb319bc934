import pytest

REPORT = "The total is rounded twice\nA customer was charged a cent too much."
SOURCE = "def total(rows):\n    return sum(rows)\n"


@pytest.fixture
def twins(repo):
    """Two files that only their history tells apart."""
    for name in ("alpha", "omega"):
        repo.write(f"{name}.py", SOURCE)
    repo.commit("Start")
    return repo


def change(repo, path, message):
    repo.write(path, repo.read(path) + "\n")
    repo.commit(message)


def test_a_report_finds_the_file_that_like_commits_changed_and_follows_head(twins, find):
    assert find(REPORT)[0]["path"] == "alpha.py"
    change(twins, "omega.py", "Stop charging customers an extra cent")
    first = find(REPORT, explain=True)[0]
    assert first["path"] == "omega.py" and first["signals"]["history"] > 0
    twins.git("checkout", "-q", "HEAD~")
    assert not any("history" in hit["signals"] for hit in find(REPORT, explain=True))
