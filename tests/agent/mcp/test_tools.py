"""The names, number and results of MCP tools."""

import base64
import json
import re

import pytest

from agent.permissions.policy import Policy
from tests.agent.mcp.servers import KEY, configure, plain, tool_names
from tests.support.agent import User
from tests.support.model import call, count_tokens

SCHEMA = {"type": "object", "properties": {"size": {"type": "integer", "description": "How many. " * 20}}}
HUNDRED = [
    {
        "name": f"tool_{number}",
        "description": f"Does job {number}. " + "At length. " * 30,
        "inputSchema": SCHEMA,
    }
    for number in range(99)
] + [{"name": "refundOrders", "description": "Gives money back.", "inputSchema": SCHEMA}]


def test_names_that_would_be_alike_all_work(start_agent, model):
    names = ["x" * 64 + "_first", "x" * 64 + "_second", "a.b", "a_b"]
    twins = {f"a-very-long-server-name-{number}": plain(str(number)) for number in (1, 2)}
    configure(shop=plain(tools=[{"name": name} for name in names]), **twins)

    def call_all(request):
        return [call(name) for name in tool_names(request) if "__" in name]

    model.says(call_all, "Done.")
    start_agent(context_window=100_000).ask("go")
    assert sorted(model.results()) == sorted([*(f"{name} {{}}" for name in names), "echo {} 1", "echo {} 2"])
    offered = tool_names(model.requests[0])
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in offered)
    assert {"shop__a_b", ("shop__" + names[0])[:64], "a-very-long-server-n__echo"} <= set(offered)
    assert all(name in json.dumps(model.requests[0]["tools"]) for name in names)


def test_every_kind_of_result_reaches_the_model(start_agent, model):
    def resource(**fields):
        return {"content": [{"type": "resource", "resource": {"uri": "shop://a", **fields}}]}

    rows = {"rows": ["first row of many", "second row of many"]}
    results = [
        (resource(text="In a resource."), "In a resource."),
        (resource(blob=base64.b64encode(b"a,b").decode(), mimeType="text/csv"), "a,b"),
        (resource(blob="AAAA", mimeType="application/zip"), "[shop://a (application/zip) was left out]"),
        ({"content": [{"type": "resource_link", "uri": "shop://b", "name": "b"}]}, "[link] b: shop://b"),
        ({"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]}, "[audio was left out]"),
        ({"content": [], "structuredContent": {"é": 1}}, '{"é": 1}'),
        (
            {"content": [{"type": "text", "text": "2 rows"}], "structuredContent": rows},
            f"2 rows\n{json.dumps(rows)}",
        ),
        (
            {"content": [{"type": "text", "text": json.dumps(rows)}], "structuredContent": rows},
            json.dumps(rows),
        ),
        (
            {
                "content": [{"type": "text", "text": "The ticket was created."}],
                "structuredContent": {"id": 7},
            },
            'The ticket was created.\n{"id": 7}',
        ),
        ({"content": [{"type": "text", "text": "7"}], "structuredContent": {"result": 7}}, "7"),
        ({"content": []}, "The tool returned nothing."),
        ({"content": [{"type": "text", "text": "Sold out."}], "isError": True}, "Sold out."),
    ]
    configure(shop=plain())
    model.says([call("shop__echo", result=result) for result, _ in results], "Done.")
    agent = start_agent()
    agent.ask("go")
    assert model.results() == [text for _, text in results]
    assert [event.text for event in agent.of_type("tool_result") if event.error] == ["Sold out."]


@pytest.mark.parametrize("window", [4000, 200_000])
def test_a_hundred_tools_take_little_room_and_all_stay_reachable(start_agent, model, window):
    model.says("Alone.")
    start_agent(context_window=window).ask("go")
    configure(shop=plain(tools=HUNDRED), small=plain())
    model.says(
        call("find_tools", query="refund an order"),
        call("use_tool", name="shop__refundOrders", arguments={"size": "2"}),
        call("shop__tool_98"),
        call("use_tool", name="shop__nothing"),
        "Done.",
    )
    agent = start_agent(context_window=window)
    assert agent.ask("go").stop_reason == "complete"
    found, used, direct, unknown = (event.text for event in agent.of_type("tool_result"))
    assert found.startswith("shop__refundOrders: Gives money back.\nArguments: {") and '"size"' in found
    assert (used, direct) == ('refundOrders {"size": 2}', "tool_98 {}") and "Use find_tools" in unknown
    alone, first, *later = model.requests
    assert tool_names(first)[-3:] == ["small__echo", "find_tools", "use_tool"]
    assert count_tokens(first) - count_tokens(alone) < window * 0.1
    assert all(request["tools"] == first["tools"] and count_tokens(request) < window for request in later)

    listed = []
    while len(listed) < 101:
        model.says(call("find_tools", offset=len(listed)), "Done.")
        agent.start_over()
        agent.ask("list them")
        page = re.findall(r"^(\w+__\w+):", model.results()[-1], re.M)
        assert page
        listed += page
    assert len(set(listed)) == 101


def test_servers_skills_and_instructions_together_leave_a_small_window_room_to_work(repo, start_agent, model):
    configure(shop=plain(tools=HUNDRED, instructions="Advice. " * 900), small=plain())
    repo.write("AGENTS.md", "A rule.\n" * 2000)
    for number in range(50):
        repo.write(f".agents/skills/skill-{number}/SKILL.md", "A step.\n" * 900)
    steps = [
        call("find_tools", query="job"),
        call("shop__tool_1"),
        call("use_skill", name="skill-2"),
        "Done.",
    ]
    model.default = lambda request: steps.pop(0) if request.get("tools") else "A summary."
    agent = start_agent(context_window=4000)
    assert agent.ask("/skill-1 go").stop_reason == "complete"
    assert [event.error for event in agent.of_type("tool_result")] == [False] * 3
    assert all(count_tokens(request) < 4000 for request in model.requests)


def test_use_tool_works_even_when_it_is_not_listed(start_agent, model):
    configure(shop=plain())
    model.says(call("use_tool", name="shop__echo"), "Done.")
    start_agent().ask("go")
    assert "use_tool" not in tool_names(model.requests[0]) and model.results() == ["echo {}"]


def test_always_covers_only_the_tool_behind_use_tool(start_agent, model):
    configure(shop=plain(tools=HUNDRED))
    names = ("shop__tool_1", "shop__tool_1", "shop__tool_2")
    model.says([call("use_tool", name=name, arguments={"size": 1}) for name in names], "Done.")
    user = User(always="conversation")
    start_agent(policy=Policy(user)).ask("go")
    assert user.subjects == ['shop: tool_1 {"size": 1}', 'shop: tool_2 {"size": 1}']


def test_a_schema_that_cannot_be_sent_is_kept_out_of_the_list(start_agent, model):
    either = {"name": "either", "inputSchema": {"type": "object", "anyOf": [{"required": ["a"]}]}}
    leaky = {"name": "leaky", "inputSchema": {"type": "object", "properties": {"a": {"default": KEY}}}}
    configure(shop=plain(tools=[{"name": "bare"}, either, leaky]) | {"env": {"TOKEN": KEY}})
    model.says(call("find_tools", query="leaky"), call("use_tool", name="shop__either"), "Done.")
    start_agent(context_window=100_000).ask("go")
    assert tool_names(model.requests[0])[-3:] == ["shop__bare", "find_tools", "use_tool"]
    assert model.requests[0]["tools"][-3]["function"]["parameters"] == {"type": "object", "properties": {}}
    assert model.results()[1] == "either {}" and KEY not in json.dumps(model.requests)


def test_a_disabled_tool_cannot_be_reached_in_any_way(start_agent, model):
    configure(db=plain(tools=[{"name": "read"}, {"name": "drop"}]) | {"disabled_tools": ["drop"]})
    model.says([call("db__drop"), call("use_tool", name="db__drop"), call("find_tools")], "Done.")
    start_agent().ask("go")
    direct, indirect, listed = model.results()
    assert "is not a tool" in direct and "There is no tool" in indirect and listed.strip() == "db__read:"
    assert "db__drop" not in tool_names(model.requests[0])


def test_an_array_without_items_is_repaired_before_it_is_sent(start_agent, model):
    schema = {"type": "object", "properties": {"tags": {"type": "array"}}}
    configure(shop=plain(tools=[{"name": "tag", "inputSchema": schema}]))
    model.says(call("shop__tag", tags=[1, "a"]), "Done.")
    start_agent().ask("go")
    sent = model.requests[0]["tools"][-1]["function"]["parameters"]
    assert sent["properties"] == {"tags": {"type": "array", "items": {}}}
    assert model.results() == ['tag {"tags": [1, "a"]}']
