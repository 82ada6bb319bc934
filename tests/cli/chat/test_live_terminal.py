"""Typing while the agent works."""

import time

from tests.support.apis import ScriptedReply
from tests.support.model import Events, call
from tests.support.screen import ESC, SHIFT_TAB, UP, HeldReply


def test_a_line_typed_while_text_streams_is_queued_and_is_no_answer_to_an_approval(repo, model, open_chat):
    held = HeldReply(None)

    def stream(request):
        events = model.events_for(
            ScriptedReply(
                "First paragraph.\n\nSecond paragraph.", [call("write_file", path="a.py", content="x")]
            )
        )
        yield from events[:4]
        held(request)
        yield from events[4:]

    model.says(lambda request: Events(stream(request)), "Understood.")
    chat = open_chat()
    chat.enter("go", "First paragraph.")
    chat.enter("y", "queued: y")
    chat.type("and half a")
    chat.wait_for("> and half a")
    held.release()
    chat.wait_for("Create it?")
    assert not (repo.root / "a.py").exists() and "\a" in chat.raw
    chat.enter("a", "You were typing a message")
    assert not (repo.root / "a.py").exists()
    chat.enter("no need for it", "Understood.")
    assert model.text().endswith("last step:\n\ny") and "reason: no need for it" in model.results()[0]
    chat.wait_until_idle()
    assert "First paragraph.\n\nSecond paragraph.\n" in chat.text and "queued" not in chat.text
    assert chat.text.splitlines()[-2] == "> and half a" and chat.text.count("half a") == 1
    chat.leave()


def test_a_question_waits_until_the_user_stops_typing(repo, model, open_chat):
    model.says(call("write_file", path="a.py", content="x"))
    chat = open_chat(env={"TEST_TYPING_PAUSE": "600"})
    chat.enter("go", "waits until you pause")
    chat.enter("y", "queued: y")
    assert "Create it?" not in chat.text and not (repo.root / "a.py").exists()


def test_a_sentence_typed_at_an_approval_goes_to_the_model(repo, model, open_chat):
    model.says(call("write_file", path="a.py", content="x"), "Done.")
    chat = open_chat()
    chat.enter("go", "Create it?")
    chat.enter("不要", "queued: 不要")
    chat.enter("also add a test", "queued: also add a test")
    chat.enter("y", "Done.")
    assert model.text().endswith("\nalso add a test") and repo.read("a.py") == "x"
    chat.leave()


def test_up_takes_a_line_back_and_esc_stops_the_turn_and_loses_nothing(model, open_chat):
    held = HeldReply("Late.")
    model.says(held, "Fresh.")
    chat = open_chat()
    chat.enter("go")
    assert held.requested.wait(60)
    chat.enter("first thought", "queued: first thought")
    chat.enter("second thought", "queued: second thought")
    chat.type(UP)
    chat.wait_for("> second thought")
    assert "queued: second" not in chat.text
    chat.type(ESC)
    chat.wait_for("Stopped. The conversation is kept.")
    chat.wait_for("> first thought\n  second thought")
    assert len(model.requests) == 1
    held.release()
    chat.enter("", "Fresh.")
    assert model.text().endswith("first thought\nsecond thought")
    chat.leave()


def test_a_command_waits_for_the_turn_unless_it_only_shows_something(model, open_chat):
    held = HeldReply("One.")
    model.says(held, "Two.")
    chat = open_chat()
    chat.enter("the first request")
    assert held.requested.wait(60)
    chat.enter("/context", "of 32,000 tokens")
    chat.enter("/clear", "queued: /clear")
    chat.enter("the second request", "queued: the second")
    held.release()
    chat.wait_for("Two.")
    assert "first request" not in model.text() and len(model.requests) == 2
    chat.leave()


def test_queued_words_never_join_a_queued_command(repo, model, open_chat):
    model.says("Done.")
    chat = open_chat()
    chat.enter("!sleep 600", "Esc stops")
    chat.enter("!true", "queued: !true")
    chat.enter("touch up the docs", "queued: touch up")
    chat.type(ESC)
    chat.wait_for("Not run: !true")
    chat.wait_for("> touch up the docs")
    assert not model.requests
    chat.enter("", "Done.")
    assert model.text().endswith("touch up the docs") and not (repo.root / "up").exists()


def test_a_folded_paste_is_never_a_command(repo, model, open_chat):
    model.says("Done.")
    chat = open_chat()
    chat.enter("\x1b[200~!important\r" + "touch ran\r" * 8 + "\x1b[201~", "Done.")
    assert "!important" in model.text() and not (repo.root / "ran").exists()


def test_a_mode_that_is_only_passed_through_runs_nothing(repo, model, open_chat, needs_sandbox):
    held = HeldReply(call("write_file", path="a.py", content="x"))
    model.says(held, "A plan.")
    chat = open_chat()
    chat.enter("go")
    assert held.requested.wait(60)
    chat.type(SHIFT_TAB)
    chat.wait_for("auto mode")
    held.release()
    chat.type(SHIFT_TAB)
    chat.wait_for("A plan.")
    assert not (repo.root / "a.py").exists()


def test_one_key_answers_an_approval(repo, model, open_chat):
    model.says(call("write_file", path="a.py", content="x"), "Done.")
    chat = open_chat()
    chat.enter("go", "Create it?")
    chat.type("y")
    chat.wait_for("Done.")
    assert repo.read("a.py") == "x"


def test_erasing_a_sentence_down_to_its_first_letter_is_no_answer(repo, model, open_chat):
    model.says(call("write_file", path="a.py", content="x"), "Done.")
    chat = open_chat()
    chat.enter("go", "Create it?")
    chat.type("add\x7f\x7f")
    time.sleep(1.3)  # Longer than a single key waits.
    chat.type("\x7fn")
    chat.wait_for("Done.")
    assert not (repo.root / "a.py").exists()
