import json

import pytest

from tests.support.apis import ScriptedReply
from tests.support.model import Events, call, delta
from tests.support.terminal import finish, plain, spawn


def test_a_models_text_stays_text(repo, model):
    model.says(
        "Use Vec<T> in __init__.py, [red]not[/red] \x1b[2J this.\n\n```py\nx = 1\n\ny = 2\n```\n\nSee made/up.py:3."
    )
    screen = finish(spawn(repo, "ask", "go"))
    assert "Use Vec<T> in __init__.py, [red]not[/red] ␛[2J this." in plain(screen)
    assert "\x1b[2J" not in screen and "Unverified  made/up.py:3" in plain(screen)


def test_a_pipe_gets_only_the_answer(repo, model):
    model.says(ScriptedReply("Let me look.", [call("list_directory")]), "Fix the fee")
    done = repo.mc("ask", "write a commit message")
    assert (
        done.stdout == "Fix the fee\n" and "Let me look." in done.stderr and "Fix the fee" not in done.stderr
    )
    model.says(ScriptedReply("Let me look.", [call("list_directory")]))
    assert repo.mc("ask", "--max-steps", "1", "again", status=1).stdout == ""


STEP = (100_000, 50_000, 1000)  # $0.13 at the prices below.


@pytest.fixture
def priced(monkeypatch):
    monkeypatch.setenv("MC_PRICES", "scripted=2/5/0.5")
    monkeypatch.setenv("MC_CONTEXT_WINDOW", "1000000")


def step(number):
    return ScriptedReply(
        calls=[call("write_file", path=f"{number}.txt", content="x")], usage=(2000, 0, 25_200)
    )


def test_a_turn_shows_its_tokens_the_cached_share_and_its_price(repo, model, monkeypatch):
    model.default = ScriptedReply("Hi.", usage=STEP)
    assert "100,000 in (50% cached), 1,000 out, price unknown" in repo.mc("ask", "hi").stderr
    assert json.loads(repo.mc("ask", "hi", "--json").stdout.splitlines()[-1])["usage"]["cost"] is None
    assert "1,000 out, $0.13\n" in repo.mc("ask", "hi", env={"MC_PRICES": "scripted=2/5/0.5"}).stderr


def test_max_cost_stops_before_the_next_request_and_keeps_the_conversation(repo, model, priced):
    model.says(step(1), step(2), "Finished.")
    lines = repo.mc("ask", "go", "--yes", "--max-cost", "$0.20", "--json", status=1).stdout.splitlines()
    done = json.loads(lines[-1])
    assert (done["stop_reason"], done["usage"]["cost"], done["changed"]) == (
        "max_cost",
        0.26,
        ["1.txt", "2.txt"],
    )
    assert len(model.requests) == 2
    assert "Finished." in repo.mc("ask", "-c", "go on", "--max-cost", "0.2").stdout
    assert len(model.results()) == 2


def test_max_cost_holds_where_the_server_counts_nothing(repo, model, priced):
    nameless = {"function": {"name": "list_directory", "arguments": "{}"}}
    model.default = Events([delta("tool_calls", tool_calls=[nameless])])
    said = repo.mc("ask", "go", "--max-cost", "0.001", status=1).stderr
    assert len(model.requests) == 1 and "not counted by the server, about $0.00" in said


@pytest.mark.parametrize(
    ("amount", "message"),
    [("1", "is unknown"), ("-1", "not an amount"), ("nan", "not an amount"), ("1,5", "not an amount")],
)
def test_max_cost_is_refused_without_a_price_or_an_amount(repo, model, amount, message):
    assert message in repo.mc("ask", "go", f"--max-cost={amount}", status=2).stderr
    assert not model.requests


def test_a_chat_keeps_a_total_and_holds_it_to_the_limit(repo, model, priced):
    model.default = ScriptedReply("Hi.", thinking="A private thought.", usage=(2000, 0, 25_200))
    child = spawn(repo, "chat", "--max-cost", "0.2")
    for line, expected in [
        ("hi", "$0.13 ($0.13 in total)"),
        ("/model other", "is unknown"),
        ("/clear", "A new conversation"),
        ("hi", "$0.13 ($0.26 in total)"),
        ("hi", "Stopped at $0.26"),
    ]:
        child.expect_exact("\x1b[?2004h")
        child.send(f"{line}\r")
        child.expect_exact(expected)
    child.expect_exact("\x1b[?2004h")
    child.sendeof()
    screen = plain(finish(child))
    assert len(model.requests) == 2 and "Thought for" in screen and "private" not in screen
