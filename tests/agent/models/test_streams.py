"""Replies that are odd, cut, silent or endless."""

import asyncio
import json
import threading
from itertools import repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.models import client
from agent.models.api_chat import ChatParser
from agent.models.api_messages import MessagesParser
from agent.models.api_responses import ResponsesParser
from agent.models.cost import UsageMeter
from agent.models.errors import ErrorResponse
from agent.models.inline_markup import ThinkingFilter, has_unparsed_tool_call, strip_thinking
from agent.models.types import ModelRequest
from indexer.common.errors import McError
from indexer.common.lenient_json import LenientJson
from tests.agent.models.helpers import HELLO, ask, notices, part, shown
from tests.support.apis import ScriptedReply, named
from tests.support.model import Events, Http, call, delta

DONE = "data: [DONE]\n\n"
HI = delta(content="Hi")
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}


@pytest.mark.parametrize(
    "reply",
    [
        Events([HI, DONE]),
        Events([HI, "data: [DONE]"]),
        Events([HI, delta("stop")]),
        Events([HI, delta("eos_token")]),
        Events(
            [
                "data: null\n\n",
                "data:\n\n",
                "data: ping\n\n",
                HI,
                {"choices": None},
                {"choices": [None]},
                DONE,
            ]
        ),
        Events([delta(content=[THINKING]), delta("stop", content=[{"type": "text", "text": "H"}, "i"])]),
        Events([delta("stop", content={"type": "text", "text": "Hi"}, tool_calls=[{}])]),
        Events([delta(content="<th"), delta(content="ink>a.py:1</thi"), delta(content="nk>\n\nHi"), DONE]),
        Events([delta(content="See a.py:1.\n"), delta(content="</think>\n\nHi"), DONE]),
        Events([HI, DONE], {"Content-Type": "application/json"}),
        Events([f"\r\ndata:{json.dumps(HI)}\r\n\r\n", DONE], {"Content-Type": "text/plain"}),
        Http(200, {"choices": [{"message": {"content": "Hi"}}]}),
    ],
)
def test_an_odd_reply_is_accepted_once(model, connect, reply):
    model.says(reply)
    events = []
    assert ask(connect("vllm:m"), events=events).message.content == shown(events) == "Hi"


@pytest.mark.parametrize(
    ("name", "body"),
    [
        (
            "openai:m",
            {
                "object": "response",
                "status": "completed",
                "output": [{"type": "message", "content": [{"text": "Hi"}]}],
            },
        ),
        (
            "anthropic:m",
            {"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"},
        ),
    ],
)
def test_a_server_that_does_not_stream(model, connect, name, body):
    model.says(Http(200, body))
    events = []
    assert ask(connect(name), events=events).message.content == shown(events) == "Hi"


def test_numbers_and_strings_in_each_others_places_and_a_call_sent_twice(model, connect):
    usage = {"prompt_tokens": "12", "completion_tokens": "3.0", "prompt_tokens_details": "none"}
    twice = part({"n": 1}, "f", id=7, index="0")
    model.says(Events([twice, twice, delta("stop") | {"usage": usage}]))
    reply = ask(connect("vllm:m"))
    assert [(call.id, call.arguments) for call in reply.message.calls] == [("7", '{"n": 1}')]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (12, 3)


@pytest.mark.parametrize(
    "ending",
    [
        "insufficient_system_resource",
        "function_call_filter: MALFORMED_FUNCTION_CALL",
        "abort",
        "network_error",
        "tool_calls",
    ],
)
def test_a_reply_that_ends_badly_is_tried_again(model, connect, ending):
    model.says(Events([delta(content="Half"), delta(ending), DONE]), "Whole.")
    events = []
    assert ask(connect("deepseek:m"), events=events).message.content == shown(events) == "Whole."


@pytest.mark.parametrize(
    "fault", ["cut", "cut in an event", "short of its length", "empty", "only reasoning"]
)
def test_a_cut_or_empty_reply_is_tried_again_and_its_text_retracted(model, connect, name, fault):
    def faulty(_):
        events = model.events_for("A long first answer, which never ends.")[:5]
        return {
            "cut": Events(events),
            "cut in an event": Events([*events, 'data: {"choi']),
            "short of its length": Events(events, {"Content-Length": "99999"}),
            "empty": " \n",
            "only reasoning": ScriptedReply(thinking="Hm."),
        }[fault]

    model.says(faulty, "Whole.")
    events = []
    assert ask(connect(name), events=events).message.content == shown(events) == "Whole."
    assert "Trying again in 0.5 s" in notices(events)[-1]


@pytest.mark.parametrize(
    ("name", "events"),
    [
        ("vllm:m", [delta("null", content="The fee is comp")]),
        (
            "openai:m",
            [
                {"type": f"response.{kind}.delta", "delta": "{"}
                for kind in ("output_text", "function_call_arguments")
            ]
            + [DONE],
        ),
    ],
)
def test_half_a_reply_is_not_taken_for_a_whole_one(model, connect, name, events):
    model.says(Events(events), "Whole.")
    assert ask(connect(name)).message.content == "Whole."


class FakeClock:
    """Stands still until it is started, and then advances each time that it is read."""

    def __init__(self):
        self.now = 0
        self.is_running = False
        self._was_read = threading.Event()

    def advance(self, seconds):
        """Let time pass, once the client has had a few polls to read what was sent."""
        for _ in range(3):
            self._was_read.clear()
            self._was_read.wait(1)
        self.now += seconds

    def monotonic(self):
        self._was_read.set()
        self.now += 0.05 if self.is_running else 0
        return self.now

    async def sleep(self, seconds):
        self.is_running = False  # The retry gets all the real time that it needs.


@pytest.fixture
def forever(providers, monkeypatch):
    """Makes a stream that repeats an event until the test ends. The client's clock runs only meanwhile."""
    ended = threading.Event()
    clock = FakeClock()
    monkeypatch.setattr(client, "time", clock)
    monkeypatch.setattr(client, "sleep", clock.sleep)
    monkeypatch.setattr(client, "POLL_SECONDS", 0.005)

    def stream(start, filler):
        yield from start
        clock.is_running = True
        while not ended.wait(0.005):
            yield filler

    yield stream
    ended.set()


@pytest.mark.parametrize(
    "filler",
    ["", ": keep-alive\n\n", {"type": "ping", **delta(content="")}],
    ids=["silence", "comments", "empty events"],
)
def test_a_stall_gets_a_notice_and_then_another_try(model, connect, name, forever, monkeypatch, filler):
    monkeypatch.setattr(client, "IDLE_NOTICE_SECONDS", 0.3)
    model.says(
        lambda _: Events(forever(model.events_for("A long first answer, which stalls.")[:4], filler)),
        "Whole.",
    )
    events = []
    assert ask(connect(name, model_timeout=1), events=events).message.content == shown(events) == "Whole."
    assert any("Nothing from" in notice for notice in notices(events))
    assert "sent nothing for 1 s" in notices(events)[-1]


def paused(events, at, filler, seconds):
    """Yield a reply that has only `filler` for some seconds of the client's clock."""
    yield from events[:at]
    for _ in range(seconds * 2):
        yield filler
        client.time.advance(0.5)
    yield from events[at:]


THOUGHT = ScriptedReply("Hi", thinking="Hm.")
LONG_CALL = ScriptedReply(calls=[call("f", content="text")])


@pytest.mark.parametrize(
    ("name", "reply", "at", "filler", "seconds", "requests"),
    [
        ("anthropic:m", THOUGHT, 3, named("ping"), 22, 1),
        ("anthropic:m", LONG_CALL, 4, named("ping"), 22, 1),
        ("openai:m", THOUGHT, 1, {"type": "keepalive"}, 22, 1),
        ("openai:m", THOUGHT, 1, ": keep-alive\n\n", 8, 1),
        ("openrouter:m", THOUGHT, 0, ": OPENROUTER PROCESSING\n\n", 8, 1),
        ("anthropic:m", THOUGHT, 3, ": keep-alive\n\n", 30, 2),
        ("anthropic:m", THOUGHT, 2, named("ping"), 8, 2),
    ],
    ids=[
        "thinking",
        "long call",
        "keepalive",
        "comments",
        "openrouter",
        "only comments for long",
        "no open block",
    ],
)
def test_a_model_that_is_still_working_is_not_abandoned(
    model, connect, forever, name, reply, at, filler, seconds, requests
):
    model.says(lambda _: Events(paused(model.events_for(reply), at, filler, seconds)), reply)
    assert ask(connect(name, model_timeout=2)).message.content == reply.text
    assert len(model.requests) == requests


def test_pings_do_not_excuse_a_reply_that_never_ends(model, connect, forever, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_SECONDS", 3)
    model.says(lambda _: Events(forever(model.events_for(THOUGHT)[:3], named("ping"))))
    with pytest.raises(McError, match="mc cut it off"):
        ask(connect("anthropic:m", model_timeout=2))


def test_a_request_that_was_abandoned_while_it_reasoned_is_on_the_bill(model, connect, forever):
    model.says(
        lambda _: Events(forever(model.events_for(THOUGHT)[:1], "")), ScriptedReply("Hi", usage=(1, 0, 1))
    )
    meter = UsageMeter()
    request = ModelRequest("system", [HELLO], [], 100_000)
    asyncio.run(
        connect("openai:gpt-5", model_timeout=1, prices=("gpt-5=2/0",)).ask(request, lambda _: None, meter)
    )
    assert meter.usage.is_estimate and meter.bill.total == pytest.approx(0.2, abs=0.001)


def test_a_second_stall_ends_the_turn(model, connect, forever):
    model.default = lambda _: Events(forever([], ""))
    with pytest.raises(McError, match=r"sent nothing for 2 s.*`model_timeout`"):
        ask(connect("vllm:m", model_timeout=1))


def test_a_whole_reply_on_a_connection_that_stays_open(model, connect, forever):
    model.says(Events(forever([HI, delta("stop")], ": keep-alive\n\n")))
    assert ask(connect("vllm:m")).message.content == "Hi"


@pytest.mark.parametrize(
    "event", [delta(content="ab " * 3000), delta(reasoning="ab " * 3000), part("ab " * 3000)]
)
def test_a_reply_that_never_ends_is_cut(model, connect, event):
    model.says(Events(repeat(event)))
    with pytest.raises(McError, match="mc cut it off"):
        ask(connect("vllm:m"))


def test_a_trickle_that_never_ends_is_cut(model, connect, forever, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_SECONDS", 0.5)
    model.says(Events(forever([], delta(content="."))))
    with pytest.raises(McError, match="mc cut it off"):
        ask(connect("vllm:m"))


@given(
    st.lists(
        st.sampled_from(["<think>", "</think>", "<thought>", "</thought>", "<", "thi", "nk>", "a", " ", "\n"])
    ),
    st.data(),
)
def test_where_chunks_end_makes_no_difference_to_the_answer(words, data):
    text = "".join(words)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))

    def filtered(chunks):
        thinking = ThinkingFilter()
        return (
            "".join(item.text for chunk in chunks for item in thinking.feed(chunk) if item.kind == "text")
            + thinking.flush()
        )

    assert filtered(
        text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)
    ) == filtered([text])


@pytest.mark.parametrize(
    "answer",
    [
        "It strips <think>this</think>\nfirst.",
        "It ends at `</think>`\nand so on.",
        "```\n</think>\n```",
        "<b>Hi</b>",
        "<thi",
        "  indented",
    ],
)
def test_an_answer_about_tags_stays_whole(answer):
    assert strip_thinking(answer) == answer


@pytest.mark.parametrize(
    ("text", "is_call"),
    [
        ('{"name": "grep", "arguments": {"pattern": "x"}}', True),
        ('Let me look.\n```json\n{\n  "name": "grep",\n  "parameters": {}\n}\n```', True),
        ('[TOOL_CALLS]grep{"pattern": "x"}', True),
        ('<function_calls>\n<invoke name="grep">', True),
        ("<tool_call>grep\n<arg_key>pattern</arg_key>", True),
        ("<|tool_calls_section_begin|><|tool_call_begin|>functions.grep:0", True),
        ('[grep(pattern="x")]', True),
        ('```tool_code\nread_file(path="a.py")\n```', True),
        ('For example:\n```\n<tool_call>{"name": "get_weather", "arguments": {}}</tool_call>\n```', False),
        ("The parser looks for `<tool_call>` in a.py:3.", False),
        ("The parser looks for a <tool_call> tag.", False),
        (
            'It gets:\n```\n<tool_call>{"name": "grep", "arguments": {}}</tool_call>\n```\nand parses it.',
            False,
        ),
        ('```json\n{"name": "shop", "arguments": []}\n```', False),
        ("I used grep(pattern=x) to find it.", False),
    ],
)
def test_an_unparsed_tool_call_is_distinguished_from_an_answer_about_one(text, is_call):
    assert has_unparsed_tool_call(text, ["grep", "read_file"]) == is_call


_NAMES = [
    "choices",
    "delta",
    "message",
    "content",
    "tool_calls",
    "function",
    "arguments",
    "name",
    "id",
    "index",
    "usage",
    "finish_reason",
    "type",
    "item",
    "response",
    "output",
    "content_block",
    "text",
    "thinking",
    "reasoning_details",
    "error",
    "partial_json",
]
_KINDS = [
    "message_start",
    "content_block_start",
    "content_block_delta",
    "message_delta",
    "message",
    "response.completed",
    "response.output_item.done",
    "tool_use",
    "text",
    "thinking",
    "function_call",
    "reasoning",
]
_ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(_KINDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_NAMES), inner, max_size=8),
    max_leaves=25,
)


@pytest.mark.parametrize("kind", [ChatParser, ResponsesParser, MessagesParser])
@given(st.lists(_ANY_JSON, max_size=4))
def test_no_json_breaks_a_parser(kind, events):
    parser = kind()
    try:
        deltas = [item for event in events for item in parser.feed(LenientJson(event))]
    except ErrorResponse as error:
        assert error.summary and error.retry_after >= 0
    else:
        assert all(isinstance(item.text, str) for item in deltas)
        assert all(isinstance(getattr(part, "text", ""), str) for part in parser.parts())
