"""A tool that only declares its effect still gets approval, the undo record and masking."""

from agent.permissions.effects import Effect
from agent.permissions.policy import Decision, Policy
from agent.tools.arguments import ToolArguments
from agent.tools.base import EditTool, PlannedEdit, Result, Tool
from agent.undo.commands import undo_last_turn
from agent.workspace.textfile import TextFile
from indexer.common.secrets.masking import MASK
from tests.support.agent import answering
from tests.support.model import call
from tests.support.secrets import PASSWORD, TOKEN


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
        return Result(f"It made {PASSWORD}.", TOKEN)


class Shout(EditTool):
    name = "shout"
    description = "Puts a file in capitals."
    arguments = PathArguments
    label = "Shout"

    def plan(self, arguments, context):
        file = TextFile.load(context.files.root / arguments.path)
        return PlannedEdit(arguments.path, file, file.rewritten(file.text.upper()))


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
    assert proposals[0].subject == 'generate {"path":"b.txt"}' and proposals[-1].change.after == "QUIET\n"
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


def test_a_note_is_masked_before_it_is_kept(agent, home):
    agent.use("remember", note=f"The token is {TOKEN}.", scope="user")
    assert (home / "data/notes/user.md").read_text() == f"- The token is {MASK}.\n"
