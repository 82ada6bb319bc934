"""The first run, and completion of a model's name."""

import pytest

from indexer.common.settings import load_settings
from tests.support.model import Http, call
from tests.support.terminal import finish, plain, spawn

KEY = "made-up-first-run-key"
LIST = {
    "data": [
        {"id": "older", "created": 1},
        {"id": "text-embedding-3", "created": 3},
        {"id": "newer", "created": 2},
    ]
}


@pytest.fixture
def no_model(model, monkeypatch):
    monkeypatch.delenv("MC_MODEL")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("MC_BASE_URLS", f"deepseek={model.url},ollama={model.url}")
    model.pages["/v1/models"] = LIST


def answer(child, question, text):
    child.expect_exact(question)
    child.send(f"{text}\r")


def leave(child):
    child.expect_exact("\x1b[?2004h")
    child.sendeof()
    return plain(finish(child))


def test_a_provider_a_key_and_a_model_are_chosen_and_the_model_saved(repo, model, home, no_model):
    model.says(call("execute_command", command="env"), "Hello.")
    model.pages["/v1/models"] = Http(401, "no")
    child = spawn(repo, "chat", "--yes", env={"GEMINI_API_KEY": "made-up-gemini-key"})
    answer(child, "Enter skips", "42")
    child.expect("Type a number")
    answer(child, "Enter skips", "2")
    child.expect("Key for deepseek")
    assert not model.visits
    child.send("wrong\r")
    child.expect("refused the key")
    model.pages["/v1/models"] = LIST
    answer(child, "Enter skips", "DeepSeek")
    answer(child, "Key for deepseek", KEY)
    child.expect("DEEPSEEK_API_KEY")
    answer(child, "Model (", "/exit")
    answer(child, "Model (", "newr")
    child.expect("The nearest: newer")
    answer(child, "Model (", "1")
    child.expect("Saved deepseek:newer")
    answer(child, "\x1b[?2004h", "hello")
    child.expect("Tokens")
    screen = leave(child)
    assert "gemini      ✓ key is set (GEMINI_API_KEY)" in screen and "text-embedding" not in screen
    assert (model.requests[0]["model"], model.headers[0]["Authorization"]) == ("newer", f"Bearer {KEY}")
    assert load_settings().model == "deepseek:newer"
    stored = b"".join(
        file.read_bytes() for file in home.rglob("*") if file.is_file() and "indexes" not in file.parts
    )
    assert KEY not in screen + model.text() and KEY.encode() not in stored


def test_a_request_in_place_of_a_choice_is_answered_with_code(repo, model, no_model):
    repo.write("fees.py", "def late_fee(): ...\n")
    child = spawn(repo)
    answer(child, "Enter skips", "where is late_fee?")
    child.expect("No model answered")
    assert "fees.py" in leave(child)
    assert not model.visits and not load_settings().model


def test_model_completes_a_provider_and_then_its_names(repo, model, no_model):
    child = spawn(repo, "chat", "-m", "deepseek:older")
    child.expect_exact("\x1b[?2004h")
    child.send("/model anthropic:haiku-4")
    child.expect("claude-haiku-4-5")
    assert not model.visits
    child.send("\x15/model oll")
    child.expect("ollama:")
    child.send("\t\r")
    child.expect("ollama:newer")
    child.send("\t\r")
    child.expect("ollama:newer, with a window")
    leave(child)
