"""The command line as a whole, as scripts see it."""

import subprocess
import sys

import pytest

from tests.support.repo import functions
from tests.support.terminal import finish, spawn

PASSAGE_KEYS = {"path", "start_line", "end_line", "symbol", "language", "score", "text"}


def test_the_json_that_is_promised(repo):
    repo.write("a.py", functions(3))
    assert repo.json("status").items() >= {"root": str(repo.root), "files": 0, "pid": None}.items()
    assert repo.json("index").items() >= {"files": 1, "chunks": 3, "embedded": 3}.items()
    assert repo.json("index")["embedded"] == 0
    assert repo.json("status").keys() >= {"root", "files", "chunks", "pending_vectors", "pid"}
    hits = repo.json("search", "-", "-k", "500", input="step_1")["results"]
    assert len(hits) == 3 and hits[0].keys() == {*PASSAGE_KEYS, "line"} and hits[0]["symbol"] == "step_1"
    explained = repo.json("search", "step_1", "--explain")["results"][0]
    assert sum(explained["signals"].values()) == pytest.approx(explained["score"], abs=0.01)
    packed = repo.json("context", "step_1", "--budget", "400")
    assert packed["passages"][0].keys() >= PASSAGE_KEYS and packed["tokens"] <= 400
    assert (repo.json("stop"), repo.json("stop")) == ({"stopped": True}, {"stopped": False})
    assert repo.json("status").items() >= {"chunks": 3, "pending_vectors": 0, "pid": None}.items()
    assert sorted(path.name for path in repo.root.iterdir()) == [".git", "a.py"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", " "], "query is empty"),
        (["search", "x", "-k", "0"], "whole number"),
        (["search", "x", "--lang", "klingon"], "not a known language"),
        (["context", "x", "--file", "nope.py"], "is not a file"),
        (["context", "x", "--file", "a.py:9-12"], "past its end"),
        (["context", "x", "--file", "a.py:3-1"], "lines count from 1"),
        (["context", "x", "--file", "../x"], "outside the repository"),
        (["history", "--delete", ""], "id is empty"),
        (["index", "~nobody9"], "not a folder"),
        (["index", "a.py"], "not a folder"),
        (["-C", "nope", "status"], "not a folder"),
        (["ask", ""], "question is empty"),
        (["chat"], "needs a terminal"),
        (["config", "modle", "x"], "Did you mean `model`?"),
        (["config", "max_steps", "many"], "whole number"),
        (["config", "api_key", "x"], "mc auth"),
    ],
)
def test_wrong_usage_says_what_to_do(repo, arguments, message):
    repo.write("a.py", "x = 1\n")
    assert message in repo.mc(*arguments, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["serach", "x"], "Did you mean 'search'?"),
        (["search", "x", "--jsn"], "--json"),
        (["search", "x", "--mode", "fuzzy"], "'--mode': 'fuzzy' is not one of 'hybrid'"),
        (["ask", "--check", "--read-only", "go"], "'--check' requires an argument.\nTry `mc ask --help`."),
        (["ask", "--resume", "", "-c", "go"], "either --continue or --resume"),
        (["symbol", "x", "--limit", "9" * 5000], "whole number"),
    ],
)
def test_a_mistake_in_the_line_is_named(repo, arguments, message):
    done = repo.mc(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("line", ["{}", "search x --{}", "search x -k {}", "stop {}", "-C {} stop"])
def test_an_error_repeats_the_users_text_as_text(repo, line):
    arguments = line.format("[/bold]:smile:\x1b]0;title\x07\u202e").split()
    screen = finish(spawn(repo, *arguments), status=2)
    assert "[/bold]:smile:" in screen
    assert not {"\x1b", "\x07", "\u202e"} & set(screen)


def test_the_app_imports_nothing_slow():
    program = "import sys, cli.commands.app; cli.commands.app.build_app(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split()
    assert "typer" in modules
    assert not {"agent.loop", "openai", "mcp", "acp", "pygls", "prompt_toolkit", "rich"} & set(modules)
    assert not {"chromadb", "tantivy", "rignore"} & set(modules)
