"""One suite of conversations, on each of the three APIs. `model.steps` fails where a real server would refuse."""

import base64
import io
import json
from itertools import permutations

import pytest
from PIL import Image

from agent.conversation.images import image_from_bytes
from agent.conversation.storage import find_conversation, load_conversation
from tests.agent.models.helpers import ON_EACH_API, error, notices, shown
from tests.support.apis import ScriptedReply
from tests.support.images import png
from tests.support.model import call, count_tokens
from tests.support.repo import functions


def values(steps, kind):
    return [value for found, value in steps if found == kind]


def sizes(steps):
    return [
        Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size for url in values(steps, "image")
    ]


def test_parallel_calls_with_reasoning_then_an_answer(repo, model, start_agent, name):
    repo.write("a.py", "x = 1\n")
    calls = [call("read_file", path="a.py"), call("edit_file", path="a.py", old_text="1", new_text="2")]
    model.says(
        ScriptedReply("Looking.", calls, thinking="First read b.py:7."),
        ScriptedReply("It is 2 in a.py:1.", thinking="See c.py:9."),
    )
    agent = start_agent(model=name, budget=0)
    done = agent.ask("raise x")
    assert (done.stop_reason, done.answer, repo.read("a.py")) == ("complete", "It is 2 in a.py:1.", "x = 2\n")
    assert [citation["path"] for citation in done.citations] == ["a.py"]
    assert shown(agent.events) == "Looking.It is 2 in a.py:1."
    assert "".join(event.text for event in agent.of_type("reasoning")) == "First read b.py:7.See c.py:9."
    kinds = [kind for kind, _ in model.steps()]
    assert kinds == ["user", "thinking", "assistant", "call", "call", "result", "result"]
    assert notices(agent.events) == []


@pytest.mark.parametrize(("first", "second"), list(permutations(ON_EACH_API.values(), 2)))
def test_the_model_changes_in_the_middle_and_back(repo, model, providers, start_agent, first, second):
    repo.write("shot.png", png())
    agent = start_agent(model=first, budget=0)
    for turn, name in enumerate([first, second, first]):
        calls = [call("read_file", path="shot.png"), call("grep", pattern=f"w{turn}")]
        model.says(ScriptedReply(calls=calls, thinking=f"thought {turn}"), f"Answer {turn}.")
        agent.switch_model(name)
        assert agent.ask(f"request {turn}").answer == f"Answer {turn}."
        steps = model.steps()
        assert values(steps, "thinking") == [f"thought {own}" for own in range(turn % 2, turn + 1, 2)]
        assert len(values(steps, "result")) == 2 * len(values(steps, "image")) == 2 * (turn + 1)
        assert values(steps, "assistant") == [f"Answer {earlier}." for earlier in range(turn)]


def test_a_conversation_continues_after_a_failed_turn(model, start_agent, name):
    model.says(call("list_directory"), error(403, message="no"), "Here.")
    agent = start_agent(model=name, budget=0)
    assert agent.ask("first").stop_reason == "error"
    assert agent.ask("second").answer == "Here."
    assert [kind for kind, _ in model.steps()] == ["user", "call", "result", "user"]


def test_a_window_of_4000_tokens_holds_a_long_task_with_images(repo, model, start_agent, name):
    repo.write("long.py", functions(30))
    repo.write("shot.png", png(1500, 1500))
    reads = iter(
        [
            call("read_file", path="shot.png"),
            *(call("read_file", path="long.py", start_line=at) for at in range(1, 400, 50)),
        ]
    )
    model.default = lambda request: next(reads, "Done.") if request.get("tools") else "A summary."
    agent = start_agent(model=name, context_window=4000)
    assert agent.ask("review long.py", images=(image_from_bytes(png(1500, 1000), "a.png"),)).answer == "Done."
    for number, request in enumerate(model.requests):
        pixels = sum(width * height for width, height in sizes(model.steps(number)))
        assert count_tokens(request) + pixels / 750 < 4000
    assert sizes(model.steps(0)) and sizes(model.steps(1)) and not sizes(model.steps())


def test_images_from_a_flag_and_a_mention_survive_continue(repo, model, name, tmp_path):
    (tmp_path / "my shot.PNG").write_bytes(png(30, 20))
    repo.write("web/logo.png", png(10, 10))
    model.default = "Seen."
    repo.mc("ask", "-m", name, "--image", tmp_path / "my shot.PNG", "compare with @logo.png.", cwd="web")
    assert sizes(model.steps()) == [(30, 20), (10, 10)]
    (tmp_path / "my shot.PNG").unlink()
    repo.mc("ask", "-m", name, "--continue", "and now?")
    assert sizes(model.steps()) == [(30, 20), (10, 10)]


def test_a_model_that_refuses_images_gets_words_and_the_user_a_notice(repo, model, start_agent, name):
    refusal = error(400, message="This model does not support image input")
    model.default = lambda _: refusal if sizes(model.steps()) else "Blind."
    agent = start_agent(model=name, budget=0)
    for number, has_image in enumerate([True, False, True]):
        images = (image_from_bytes(png(), "shot.png"),) if has_image else ()
        assert agent.ask(f"look {number}", images=images).stop_reason == "complete"
        assert ["cannot see an image" in notice for notice in notices(agent.events)] == [True] * has_image
        assert not sizes(model.steps()) and "cannot see this image" in str(model.steps())
    assert load_conversation(find_conversation(repo.root)).messages[0].images


def test_an_image_that_is_refused_does_not_keep_the_next_from_being_seen(repo, model, start_agent, name):
    repo.write("good.png", png(10, 10))
    model.says(error(400, message="Could not process image"), call("read_file", path="good.png"), "Seen.")
    start_agent(model=name, budget=0).ask("look", images=(image_from_bytes(png(), "bad.png"),))
    assert sizes(model.steps()) == [(10, 10)]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "write_file", "arguments": {"path": "a", "content": "b"}}\n</tool_call>',
        "I will look.\n<function=read_file>\n<parameter=path>a.py</parameter>\n</function>",
    ],
)
def test_a_call_written_as_text_is_asked_for_again_and_never_a_success(repo, model, start_agent, name, text):
    model.says(text, call("list_directory"), "Done.")
    agent = start_agent(model=name, budget=0)
    assert agent.ask("go").answer == shown(agent.events) == "Done."
    assert "as text" in values(model.steps(1), "user")[-1]
    model.default = text
    done = agent.ask("again")
    assert (done.stop_reason, done.answer, len(model.requests)) == ("error", "", 6)
    assert not (repo.root / "a").exists()


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": 404}, "404"),
        ({"pattern": ["404"], "path": ["a.py"], "context": "", "offset": "0"}, "404"),
        (json.dumps({"pattern": "404"}), "404"),
        ([{"pattern": "404"}], "404"),
        ({"pattern": ["404", "500"]}, "must be a string"),
    ],
)
def test_arguments_of_the_wrong_type(repo, model, start_agent, name, arguments, found):
    repo.write("a.py", "status = 404\n")
    model.says({"name": "grep", "arguments": json.dumps(arguments)}, "Done.")
    start_agent(model=name, budget=0).ask("go")
    ((_, result),) = values(model.steps(), "result")
    assert found in result and ("Error" in result) == (found != "404")
