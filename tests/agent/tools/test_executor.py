import asyncio

import pytest

from agent.permissions.effects import Effect
from agent.permissions.policy import Decision, Policy
from agent.tools.arguments import ToolArguments
from agent.tools.base import Result, Tool
from tests.support.agent import answering
from tests.support.model import assert_calls_are_paired, call


@pytest.mark.parametrize("exists", [True, False])
def test_a_save_while_the_approval_waits_survives(repo, start_agent, exists):
    agent = start_agent(policy=Policy(answering(lambda _: repo.write("a.py", "mine\n") and Decision(True))))
    if exists:
        repo.write("a.py", "x = 1\n")
        agent.use("read_file", path="a.py")
        agent.end_turn()
    assert "changed while this waited" in agent.use("write_file", path="a.py", content="x = 2\n").text
    agent.end_turn()
    assert repo.read("a.py") == "mine\n"
    assert "nothing to undo" in repo.mc("undo").stderr


@pytest.mark.parametrize(
    ("path", "before", "old", "new", "reported"),
    [
        ("a.py", "def f():\n    return 1\n", "return 1", "return (1", True),
        ("a.py", "x = 1\ny = 2\n", "y", "  y", True),
        ("a.ts", "const a = { b: 1 };\n", "1 }", "1", True),
        ("a.json", '{"a": 1}\n', "1", "1 2", True),
        ("a.py", "x = 1\n\ndef broken(:\n    pass\n", "x = 1", "x = 1\ny = 2", False),
        ("a.py", "x = 1\n", "x = 1", "type X[T] = list[T]", False),
        ("a.cbl", "y", "y", "x", False),
    ],
)
def test_only_new_syntax_errors_are_reported(repo, agent, path, before, old, new, reported):
    repo.write(path, before)
    result = agent.use("edit_file", path=path, old_text=old, new_text=new)
    assert not result.error
    assert (f"syntax errors:\n{path}:" in result.text) == reported


class NameArguments(ToolArguments):
    name: str


def test_every_bad_call_gets_an_error_to_act_on(repo, model, start_agent):
    bad = {
        "The tools are search_code": call("delete_everything"),
        "not valid JSON": {"name": "write_file", "arguments": '{"path": "a.py", "content": "x = '},
        "one JSON object": {"name": "read_file", "arguments": "[1]"},
        "missing argument `path`": call("read_file"),
        "unknown argument `file`": call("list_directory", file="."),
        "must be a whole number": call("read_file", path="a", start_line="soon"),
        "no regular file": call("read_file", path="nope.py"),
        "not a valid regular expression": call("grep", pattern="("),
    }
    model.says(list(bad.values()), "Done.")
    assert start_agent().ask("go").stop_reason == "complete"
    for expected, result in zip(bad, model.results(), strict=True):
        assert result.startswith("Error: ") and expected in result
    assert_calls_are_paired(model.requests[-1])
    assert not (repo.root / "a.py").exists()


def test_read_only_calls_run_together_and_keep_their_order(model, start_agent):
    both_running = asyncio.Barrier(2)

    class Meet(Tool):
        name = label = description = "meet"
        arguments = NameArguments
        effect = Effect.READ

        async def run(self, arguments, context):
            await asyncio.wait_for(both_running.wait(), 60)
            return Result(arguments.name)

    model.says([call("meet", name="first"), call("meet", name="second")], "Done.")
    start_agent(tools=[Meet()]).ask("go")
    assert model.results() == ["first", "second"]


def test_read_only_withholds_the_tools_that_change_things(repo, model):
    model.says(call("write_file", path="a.py", content="x"), "Done.")
    repo.mc("ask", "go", "--read-only", "--yes")
    offered = {item["function"]["name"] for item in model.requests[0]["tools"]}
    reading = {"search_code", "find_symbol", "find_references", "grep", "read_file", "list_directory"}
    assert offered == {*reading, "delegate"}
    assert "withheld" in model.results()[0]
    assert not (repo.root / "a.py").exists()
