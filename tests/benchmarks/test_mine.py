from benchmarks.quality.mine import qualifying_commits

MESSAGE = "Round the total once. " * 6


def change(repo, message, *paths):
    for path in paths:
        repo.write(path, repo.read(path) + "more\n")
    repo.commit(message)


def test_only_a_well_described_change_to_several_source_files_and_a_test_is_mined(repo):
    for path in ("a.go", "b.go", "a_test.go", "README.md"):
        repo.write(path, "one\ntwo\n")
    repo.commit(MESSAGE)
    change(repo, MESSAGE, "a.go", "b.go", "a_test.go", "README.md")
    change(repo, "Too short", "a.go", "b.go", "a_test.go")
    change(repo, MESSAGE, "a.go", "b.go")
    change(repo, MESSAGE, "a.go", "a_test.go", "README.md")
    (task,) = qualifying_commits(repo.root, {".go"})
    assert task["gold_files"] == ["a.go", "b.go"]
    assert task["gold_tests"] == ["a_test.go"]
    assert task["gold_hunks"] == [{"file": path, "start": 2, "end": 2} for path in ("a.go", "b.go")]
