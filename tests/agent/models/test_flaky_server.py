"""Many turns against a seeded server that fails at random. Each turn is correct, or reports an error."""

import json
import random
import threading
from collections import Counter

import pytest

from agent.permissions.effects import Effect
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolOutcome
from tests.agent.models.helpers import ON_EACH_API, error, shown
from tests.support.apis import ScriptedReply, delta, steps_in
from tests.support.model import Events, Http

RARE_FAULTS = {"stall": 0.05, "tools refused": 0.1}


class Ticket(ToolArguments):
    ticket: str


class Punch(Tool[Ticket]):
    name = label = description = "punch"
    arguments = Ticket
    effect = Effect.READ

    def __init__(self):
        self.runs = Counter()

    async def run(self, arguments, context):
        self.runs[arguments.ticket] += 1
        return ToolOutcome(f"punched {arguments.ticket}")


class FlakyServer:
    """Plays a model that punches two tickets and then answers. It decides from the request alone."""

    def __init__(self, model, seed):
        self.model, self.random, self.turn = model, random.Random(seed), 0
        self.faults, self.broken_rules, self.ended = Counter(), [], threading.Event()

    def __call__(self, request):
        try:
            steps = steps_in(self.model.apis[-1], request)
        except (AssertionError, LookupError) as broken:
            self.broken_rules.append(broken)
            raise
        if not request.get("tools"):
            return "A summary."
        punched = str([value for kind, value in steps if kind == "result"])
        left = [
            ticket
            for ticket in (self.turn * 10 + 1, self.turn * 10 + 2)
            if f"punched {ticket}'" not in punched and f"punched {ticket}\\n" not in punched
        ]
        calls = [
            {"name": "punch", "arguments": self.arguments(ticket)}
            for ticket in left[: self.random.choice([1, 2])]
        ]
        said = ScriptedReply(
            "" if left else f"Turn {self.turn} is done, and all is well.",
            calls,
            self.random.choice(["", "Let me see."]),
        )
        if self.random.random() < 0.55:
            return said
        faults = self.faults_for(said)
        fault = self.random.choices(list(faults), [RARE_FAULTS.get(name, 1) for name in faults])[0]
        self.faults[fault] += 1
        return faults[fault]

    def arguments(self, ticket):
        plain = {"ticket": str(ticket)}
        return json.dumps(
            self.random.choice([plain, plain, {"ticket": ticket}, {"ticket": [ticket]}, json.dumps(plain)])
        )

    def faults_for(self, said):
        events = self.model.events_for(said)
        start = events[: self.random.randrange(len(events))]
        at = self.random.randrange(len(events))
        field = self.random.choice(
            ["stream_options", "include", "cache_control", "reasoning_effort", "thinking"]
        )
        mistyped = [with_wrong_types(event) for event in events]
        return {
            "cut": Events(start),
            "cut in an event": Events([*start, 'data: {"choices": [{"del']),
            "dropped": Events(start, {"Content-Length": "999999"}),
            "stall": Events(self.stalled(start)),
            "error in the stream": Events(
                [*start[:2], {"type": "error", "error": {"message": "upstream went away"}}]
            ),
            "bad ending": Events([*start[:2], delta("insufficient_system_resource")]),
            "noise": Events(
                [*events[:at], "data: null\n\n", ": keep-alive\n\n", {"type": "other"}, *events[at:]]
            ),
            "wrong types and no finish_reason": Events(mistyped),
            "empty": "",
            "no body": Events([]),
            "think tags": ScriptedReply(f"<think>Not a.py:1.</think>\n{said.text}", said.calls),
            "call as text": '<tool_call>{"name": "punch", "arguments": {"ticket": "0"}}</tool_call>',
            "429": Http(429, {"error": "slow"}, {"retry-after-ms": "20"}),
            "5xx": Http(self.random.choice([500, 502, 529]), "<html>Bad gateway</html>"),
            "too long": self.random.choice(
                [Http(413, ""), error(400, message="Context size has been exceeded.")]
            ),
            "bad sample": error(400, message="Failed to call a function.", code="tool_use_failed"),
            "stale signature": error(400, message="messages.1.content.0: Invalid `signature`"),
            "tools refused": error(400, message="This model does not support tools"),
            "refused field": error(400, message=f"Unknown: {field}"),
        }

    def stalled(self, start):
        yield from start
        while not self.ended.wait(0.05):
            yield ": keep-alive\n\n"


def with_wrong_types(value):
    """Return an event with quoted numbers, text in parts, and no finish reason."""
    if isinstance(value, dict):
        changed = {name: with_wrong_types(inner) for name, inner in value.items() if name != "finish_reason"}
        if isinstance(value.get("content"), str):
            changed["content"] = [{"type": "text", "text": value["content"]}]
        return changed
    if isinstance(value, list):
        return list(map(with_wrong_types, value))
    return str(value) if isinstance(value, int) else value


@pytest.mark.parametrize(
    ("seed", "turns", "min_completed"),
    [(0, 20, 10), *(pytest.param(seed, 100, 75, marks=pytest.mark.slow) for seed in range(5))],
)
def test_no_traceback_no_hang_no_call_run_twice_and_no_silent_success(
    model, providers, start_agent, seed, turns, min_completed
):
    server = model.default = FlakyServer(model, seed)
    punch = Punch()
    agent = start_agent(tools=[punch], budget=0, model_timeout=1, effort="low")
    endings = Counter()
    try:
        for server.turn in range(1, turns + 1):
            if server.turn % 10 == 1:
                agent.start_over()
            agent.switch_model(server.random.choice(list(ON_EACH_API.values())))
            done = agent.ask(f"turn {server.turn}")
            endings[done.stop_reason] += 1
            if done.stop_reason == "complete":
                assert done.answer == f"Turn {server.turn} is done, and all is well."
                assert shown(agent.events).strip() == done.answer
                assert punch.runs[f"{server.turn}1"] and punch.runs[f"{server.turn}2"]
            else:
                (failure,) = agent.of_type("error")
                assert "fault in mc" not in failure.message
    finally:
        server.ended.set()
    print(endings, server.faults.total())
    assert not server.broken_rules
    assert set(punch.runs.values()) == {1} and "0" not in punch.runs
    assert len(server.faults) >= 14 and endings["complete"] > min_completed
