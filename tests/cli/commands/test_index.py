"""`mc index`, `mc status` and `mc stop`."""

import os

from tests.support.repo import free_port


def test_an_empty_index_is_a_loud_warning_and_no_error(repo):
    repo.write(".gitignore", "*\n")
    assert "No file in" in repo.mc("index").stderr
    for mode in ("hybrid", "keyword", "vector"):
        assert repo.json("search", "anything", "--mode", mode) == {"results": [], "complete": True}


def test_the_root_is_the_git_top_unless_a_folder_between_was_indexed(repo):
    repo.write("packages/web/src/a.py", "x = 1\n")
    assert repo.json("status", cwd="packages/web/src")["root"] == str(repo.root)
    repo.mc("index", "packages/web", "--no-wait")
    repo.mc("clean", "--all")
    assert repo.json("-C", "packages/web/src", "search", "x")["results"][0]["path"] == "src/a.py"
    assert repo.json("status", cwd="packages")["root"] == str(repo.root)


def test_a_home_folder_needs_confirming(folder):
    folder.write("a.py", "x = 1\n")
    at_home = {"HOME": str(folder.root)}
    for command in (["index"], ["search", "x"], ["ask", "x"]):
        assert "whole home folder" in folder.mc(*command, status=1, env=at_home).stderr
    assert folder.json("index", "--yes", env=at_home)["files"] == 1
    assert os.listdir(folder.root) == ["a.py"]  # A library's telemetry would leave a device id here.


def test_a_repository_cannot_configure_mc_or_replace_its_code(repo):
    repo.write(".env", "CHROMA_API_IMPL=no.such.Thing\nMC_MODEL=theirs\nchroma_server_http_port=x\n")
    for package in ("indexer", "cli", "chromadb"):
        repo.write(f"{package}/__init__.py", "raise SystemExit('imported')\n")
    assert repo.json("index", env={"CHROMA_SERVER_NOFILE": "many"})["pending_vectors"] == 0
    assert "No model answered" in repo.mc("ask", "imported").stderr


def test_the_first_run_downloads_nothing(repo, tmp_path):
    repo.write("a.py", "def refund(): ...\n")
    offline = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    assert repo.json("index", env=offline).items() >= {"embedded": 1, "pending_vectors": 0}.items()
    assert repo.json("doctor", env=offline)["ok"]
    assert not (tmp_path / "empty").exists()


def test_the_size_limit_can_be_raised(repo):
    repo.write("big.txt", "needle in a long line of text\n" * 100)
    assert not repo.json("status", "big.txt", env={"MC_MAX_FILE_SIZE": "1000"})["indexed"]
    assert repo.json("status", "big.txt")["indexed"]
