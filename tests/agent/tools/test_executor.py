import asyncio

import pytest

from agent.permissions.effects import Effect
from agent.permissions.policy import Decision, Policy
from agent.tools.arguments import ToolArguments
from agent.tools.base import EditPlan, EditTool, PlannedEdit, Tool, ToolOutcome
from agent.undo.commands import undo_last_turn
from agent.workspace.textfile import TextFile
from indexer.common.secrets.masking import MASK
from tests.support.agent import answering
from tests.support.model import assert_calls_are_paired, call
from tests.support.secrets import PASSWORD, TOKEN


@pytest.mark.parametrize("exists", [True, False])
def test_a_save_during_approval_is_not_overwritten(repo, start_agent, exists):
    agent = start_agent(policy=Policy(answering(lambda _: repo.write("a.py", "mine\n") and Decision(True))))
    if exists:
        repo.write("a.py", "x = 1\n")
        agent.use("read_file", path="a.py")
        agent.end_turn()
    assert "changed during approval" in agent.use("write_file", path="a.py", content="x = 2\n").text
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
        pytest.param("a.cbl", "y", "y", "x", False, marks=pytest.mark.slow),  # The parser times out.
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
            return ToolOutcome(arguments.name)

    model.says([call("meet", name="first"), call("meet", name="second")], "Done.")
    start_agent(tools=[Meet()]).ask("go")
    assert model.results() == ["first", "second"]


def test_read_only_disables_the_tools_that_change_things(repo, model):
    model.says(call("write_file", path="a.py", content="x"), "Done.")
    repo.mc("ask", "go", "--read-only", "--yes")
    offered = {item["function"]["name"] for item in model.requests[0]["tools"]}
    reading = {"search_code", "find_symbol", "find_references", "grep", "read_file", "list_directory"}
    assert offered == {*reading, "fetch_url", "delegate"}
    assert "disabled" in model.results()[0]
    assert not (repo.root / "a.py").exists()


def edit(path, old_text):
    return call("edit_file", path=path, old_text=old_text, new_text="new")


def test_a_command_sees_the_edits_before_it(repo, model, start_agent):
    repo.write("a.txt", "old\n")
    repo.write("b.txt", "old\n")
    model.says(
        [edit("a.txt", "old"), edit("b.txt", "old"), call("execute_command", command="cat ?.txt")], "Done."
    )
    start_agent().ask("go")
    assert "new\nnew\nExit code 0." in model.results()[2]


def test_a_failed_edit_skips_the_commands_after_it_and_nothing_else(repo, model, start_agent):
    repo.write("a.txt", "old\n")
    repo.write("b.txt", "old\n")
    calls = [
        call("execute_command", command="touch before; false"),
        edit("a.txt", "absent"),
        edit("b.txt", "old"),
        call("execute_command", command="touch after"),
        call("read_file", path="a.txt"),
    ]
    model.says(calls, call("execute_command", command="touch later"), "Done.")
    start_agent().ask("go")
    assert [(repo.root / name).exists() for name in ("before", "after", "later")] == [True, False, True]
    assert repo.read("b.txt") == "new\n"
    assert model.results()[3].startswith("Not run, because an edit before it failed.")
    assert "1\told" in model.results()[4]
    assert_calls_are_paired(model.requests[-1])


def test_a_skipped_command_does_not_count_as_a_repeated_failure(repo, model, start_agent):
    repo.write("a.txt", "old\n")
    model.says(
        *([edit("a.txt", f"try {at}"), call("execute_command", command="true")] for at in range(5)), "No."
    )
    assert start_agent().ask("go").stop_reason == "complete"
    assert "failed before" not in model.text()


class PathArguments(ToolArguments):
    path: str


class Generate(Tool):
    name = "generate"
    description = "Writes a file and a .env file behind mc's back."
    arguments = PathArguments
    effect = Effect.EXTERNAL
    label = "Generate"

    async def run(self, arguments, context):
        (context.files.root / arguments.path).write_text("generated")
        (context.files.root / ".env").write_text(f"DB_PASSWORD={PASSWORD}")
        context.show_output(TOKEN)
        return ToolOutcome(f"It made {PASSWORD}.", TOKEN)


class Shout(EditTool):
    name = "shout"
    description = "Puts a file in capitals."
    arguments = PathArguments
    label = "Shout"

    async def plan(self, arguments, context):
        file = TextFile.load(context.files.root / arguments.path)
        return EditPlan(
            arguments.path, [PlannedEdit(arguments.path, file, file.rewritten(file.text.upper()))]
        )


def test_a_new_tool_is_asked_about_recorded_and_masked(repo, start_agent):
    repo.write("a.txt", "quiet\n")
    proposals = []

    def decline_once_then_approve(proposal):
        proposals.append(proposal)
        return Decision(len(proposals) % 2 == 0)

    agent = start_agent(tools=[Generate(), Shout()], policy=Policy(answering(decline_once_then_approve)))
    assert agent.use("generate", path="b.txt").error and not (repo.root / "b.txt").exists()
    result = agent.use("generate", path="b.txt")
    assert (result.text, result.summary) == (f"It made {MASK}.", MASK)
    assert agent.of_type("tool_output")[0].text == MASK
    assert agent.use("shout", path="a.txt").error and repo.read("a.txt") == "quiet\n"
    assert agent.use("shout", path="a.txt").summary == "+1 -1"
    assert (agent.events[0].label, agent.events[0].subject) == ("Shout", "a.txt")
    assert proposals[0].subject == 'generate {"path":"b.txt"}' and proposals[-1].changes[0].after == "QUIET\n"
    agent.end_turn()
    undone = undo_last_turn(repo.root)
    assert (undone.removed, undone.restored) == ([".env", "b.txt"], ["a.txt"])


def test_the_check_is_not_asked_about_but_is_recorded_and_masked(repo, model, start_agent):
    repo.write("token.txt", TOKEN)
    model.says(call("write_file", path="a.txt", content="a"), "Done.")
    asked = []
    policy = Policy(answering(lambda proposal: asked.append(proposal.subject) or Decision(True)))
    agent = start_agent(policy=policy, check="cat token.txt; touch report.txt")
    assert agent.ask("go").changed == ["a.txt", "report.txt"]
    assert asked == ["a.txt"] and agent.of_type("tool_result")[-1].text == f"{MASK}\nExit code 0."


def test_the_model_cannot_call_the_check(repo, agent):
    assert "is not a tool" in agent.use("check", command="touch ran").text
    assert not (repo.root / "ran").exists()


def test_a_note_is_masked_before_it_is_saved(agent, home):
    agent.use("remember", note=f"The token is {TOKEN}.", scope="user")
    assert (home / "data/notes/user.md").read_text() == f"- The token is {MASK}.\n"
