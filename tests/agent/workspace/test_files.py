import os


def test_file_tools_stay_inside_the_root_and_out_of_git(repo, agent, tmp_path):
    (tmp_path / "outside.txt").write_text("private")
    os.symlink(tmp_path, repo.root / "up")
    os.symlink(".git", repo.root / "inner")
    os.mkfifo(repo.root / "pipe")
    for path in ("../outside.txt", str(tmp_path / "outside.txt"), "up/outside.txt", "up/new.txt"):
        assert "outside the repository" in agent.use("read_file", path=path).text
        assert "outside the repository" in agent.use("write_file", path=path, content="x").text
    assert "outside the repository" in agent.use("list_directory", path="up").text
    for path in (".git/hooks/pre-commit", "inner/hooks/pre-commit", "sub/.GIT/config"):
        assert "inside .git" in agent.use("write_file", path=path, content="x").text
    assert "no regular file" in agent.use("read_file", path="pipe").text
    assert sorted(path.name for path in tmp_path.glob("*.txt")) == ["outside.txt"]


def test_an_edit_through_a_link_changes_its_target(repo, agent):
    repo.write("real.py", "x = 1\n")
    os.symlink("real.py", repo.root / "link.py")
    agent.use("edit_file", path="link.py", old_text="1", new_text="2")
    assert (repo.root / "link.py").is_symlink() and repo.read("real.py") == "x = 2\n"
