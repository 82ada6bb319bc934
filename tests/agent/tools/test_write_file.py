from tests.support.model import call


def test_write_makes_folders_and_an_overwrite_keeps_the_files_form(repo, agent):
    agent.use("write_file", path="new/deep/a.py", content="x = 1\n")
    assert repo.read("new/deep/a.py") == "x = 1\n"
    file = repo.write("b.txt", "one\r\ntwo\r\n".encode("utf-16"))
    agent.use("read_file", path="b.txt")
    agent.use("write_file", path="b.txt", content="one\n2\nthree\n")
    assert file.read_bytes() == "one\r\n2\r\nthree\r\n".encode("utf-16")


def test_an_overwrite_needs_a_whole_and_current_read(repo, agent):
    def overwrite(content="new\n"):
        return agent.use("write_file", path="a.py", content=content).text

    repo.write("a.py", "one\ntwo\n")
    assert "not read" in overwrite()
    agent.use("read_file", path="a.py", end_line=1)
    assert "not read" in overwrite()
    agent.use("read_file", path="a.py", start_line=2)
    repo.write("a.py", "one\ntwo\nthe user's line\n")
    assert "changed since" in overwrite()
    agent.use("read_file", path="a.py")
    for fragment in (
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "<!-- rest remains the same -->",
    ):
        assert "stands in for code" in overwrite(f"ONE\n{fragment}\n")
    assert repo.read("a.py") == "one\ntwo\nthe user's line\n"
    assert "Changed" in overwrite("# The rest of the file is parsed lazily.\n")


def test_a_read_counts_only_once_the_model_has_had_all_of_it(repo, model, start_agent):
    repo.write("a.txt", "mine\n")
    repo.write("wide.txt", "x" * 9000 + "\n")
    read, write = call("read_file", path="a.txt"), call("write_file", path="a.txt", content="new\n")
    model.says(
        [read, write, call("read_file", path="wide.txt")], call("write_file", path="wide.txt", content="x")
    )
    model.says(write, "Done.")
    start_agent(budget=1).ask("go")
    assert ["Refused" in result for result in model.results()] == [False, True, False, True, False]
