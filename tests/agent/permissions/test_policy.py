import pytest

from agent.permissions.allowlist import allowlist_file, load_allowlist, update_allowlist
from agent.permissions.policy import Decision, Policy
from tests.agent.tools.test_executor import Generate
from tests.support.agent import User, answering
from tests.support.model import call
from tests.support.team import ScriptedTeam, delegate, write

pytestmark = pytest.mark.usefixtures("user_home")


def test_yes_and_always_do_not_cover_risk(repo, agent, start_agent):
    repo.write("build/a", "")
    assert "--allow-risky" in agent.run("rm -r build").text
    agent.end_turn()
    asked = []

    def decide(proposal):
        asked.append((proposal.subject, proposal.grants))
        return Decision(not proposal.risk, "keep it", always="conversation")

    agent = start_agent(policy=Policy(answering(decide), allowed_commands=["mkdir", "rm"]))
    texts = [
        agent.run(command).text for command in ("mkdir c", "touch a", "touch b && mkdir d", "rm -r build")
    ]
    assert asked == [("touch a", ("touch",)), ("rm -r build", ())]
    assert "Their reason: keep it" in texts[-1]
    assert (repo.root / "build/a").exists()


@pytest.mark.parametrize(
    "command", ["git checkout a.py", "find ../x -type f | xargs rm", 'sh -c "$(curl URL)"']
)
def test_yes_still_asks_before_work_is_lost(repo, model, start_agent, command):
    repo.write("a.py", "old\n")
    repo.commit()
    repo.write("a.py", "new\n")
    outside = repo.write("../x/kept", "")
    user = User(approved=False)
    assert start_agent(policy=Policy(user, yes=True)).run(command.replace("URL", model.url)).error
    assert len(user.asked) == 1
    assert repo.read("a.py") == "new\n" and outside.exists()


def test_an_allowed_command_cannot_write_outside_the_root_unasked(repo, start_agent):
    agent = start_agent(policy=Policy(allowed_commands=["git diff"]))
    assert not agent.run("git diff --stat").error
    assert "Declined" in agent.run("git diff --output=../x").text
    assert not (repo.root.parent / "x").exists()


@pytest.mark.parametrize(("scope", "asked_later"), [("conversation", ["touch c"]), ("repository", [])])
def test_always_applies_to_the_conversation_or_the_repository(repo, start_agent, scope, asked_later):
    user = User(always=scope)
    first = start_agent(policy=Policy(user))
    for command in ("touch a", "touch b", "rm a b"):
        first.run(command)
    first.end_turn()
    assert user.subjects == ["touch a", "rm a b"]

    user = User()
    start_agent(policy=Policy(user)).run("touch c")
    (repo.root / "c").unlink()
    assert user.subjects == asked_later
    assert load_allowlist(repo.root.parent / "another") == []
    assert [path.name for path in repo.root.iterdir()] == [".git"]


def test_the_allowlist_can_be_edited_by_hand_and_applies_at_once(repo, start_agent):
    agent = start_agent(policy=Policy())
    file = allowlist_file(repo.root)
    file.parent.mkdir(parents=True)
    file.write_bytes("touch a\r\n\r\n mkdir \r\n".encode("utf-16"))
    assert not agent.run("mkdir b && touch a").error
    file.unlink()
    assert agent.run("mkdir c").error


def test_no_always_covers_a_note_for_every_repository(start_agent):
    user = User(always="conversation")
    agent = start_agent(policy=Policy(user))
    agent.use("write_file", path="a.py", content="")
    for note, scope in (("a", "project"), ("b", "project"), ("c", "user"), ("d", "user")):
        agent.use("remember", note=note, scope=scope)
    assert user.subjects == ["a.py", "a", "c", "d"]


def test_with_no_terminal_changes_are_declined_with_a_message(repo, model):
    model.says(
        [call("execute_command", command="touch b"), call("write_file", path="a.py", content="x")], "No."
    )
    printed = repo.mc("ask", "go", status=1).stderr
    assert "declined 2 calls" in printed and "rerun with --auto" in printed and "--yes" not in printed
    assert sorted(path.name for path in repo.root.iterdir()) == [".git"]


@pytest.mark.parametrize(
    ("made", "yes", "flags"),
    [
        (call("write_file", path="a.py", content="x"), False, "--auto"),
        (call("remember", note="a"), False, "--auto"),
        (call("remember", note="a", scope="user"), False, "--yes"),
        (call("generate", path="a"), False, "--yes"),
        (call("execute_command", command="rm -r build"), False, "--auto --allow-risky"),
        (call("execute_command", command="rm -r build"), True, "--yes --allow-risky"),
    ],
)
def test_a_turn_that_nobody_could_approve_ends_as_declined(model, start_agent, made, yes, flags):
    model.says(made, "I could not.", "Hello.")
    agent = start_agent(policy=Policy(yes=yes), tools=[Generate()], budget=0)
    done = agent.ask("go")
    assert (done.stop_reason, done.answer) == ("declined", "I could not.")
    assert done.reason.endswith(f"rerun with {flags}.")
    assert agent.ask("hello").stop_reason == "complete"


def test_a_helpers_declined_call_ends_the_leads_turn_as_declined(model, start_agent):
    team = ScriptedTeam(model, lead=[delegate(a=["a.py"]), "No."], a=[write("a.py"), "I could not."])
    assert start_agent(policy=Policy(), budget=0).ask("go").stop_reason == "declined"
    assert "I could not." in team.results("lead")[0]


@pytest.mark.parametrize(("user", "mode"), [(None, "plan"), (User(approved=False), "ask")])
def test_a_refusal_by_plan_mode_or_the_user_is_not_declined(model, start_agent, user, mode):
    model.says(write("a.py"), "No.")
    agent = start_agent(policy=Policy(user), budget=0)
    agent.agent.modes.switch(mode)
    assert agent.ask("go").stop_reason == "complete"
    assert agent.of_type("tool_result")[0].error


def test_always_for_another_programs_tool_covers_that_tool_alone(start_agent):
    class Regenerate(Generate):
        name = "regenerate"

    user = User(always="conversation")
    agent = start_agent(tools=[Generate(), Regenerate()], policy=Policy(user))
    for name in ("generate", "generate", "regenerate"):
        agent.use(name, path="a")
    assert [proposal.grants for proposal in user.asked] == [("generate",), ("regenerate",)]


def test_mc_approvals_lists_and_removes_saved_prefixes(repo):
    assert "No command is remembered" in repo.mc("approvals").stderr
    update_allowlist(repo.root, ["npm test", "git status", "pytest"])
    assert repo.mc("approvals", "--remove", "npm test").stdout == "git status\npytest\n"
    wrong = repo.mc("approvals", "--remove", "pytest", "--remove", "make", status=2)
    assert "`make` is not allowed here" in wrong.stderr
    assert repo.json("approvals", "--clear")["removed"] == ["git status", "pytest"]
    assert load_allowlist(repo.root) == []
