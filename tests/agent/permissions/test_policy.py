from agent.permissions.policy import Decision, Policy
from agent.permissions.shell import matches_prefix
from tests.support.agent import answering
from tests.support.model import call


def test_only_one_plain_command_rides_on_a_prefix():
    prefixes = ["npm test", "pytest"]
    for command in ("npm test", "npm  test -- -t 'a; b'", 'pytest -k "a or b" 2>&1'):
        assert matches_prefix(command, prefixes), command
    for tail in (
        "; id",
        " && id",
        " | sh",
        " $(id)",
        ' "`id`"',
        "\nid",
        " > a.py",
        " & id",
        "x",
        " <(id)",
        " \\'; id #'",
    ):
        assert not matches_prefix(f"npm test{tail}", prefixes), tail


def test_yes_and_always_do_not_cover_risk(repo, agent, start_agent):
    repo.write("build/a", "")
    assert "--allow-risky" in agent.use("execute_command", command="rm -r build").text
    agent.end_turn()
    asked = []

    def decide(proposal):
        asked.append(proposal.subject)
        return Decision(not proposal.risk, "keep it", always=True)

    agent = start_agent(policy=Policy(answering(decide), allowed_commands=["pwd"]))
    texts = [
        agent.use("execute_command", command=command).text for command in ("pwd", "true", "ls", "rm -r build")
    ]
    assert asked == ["true", "rm -r build"]
    assert "Their reason: keep it" in texts[-1]
    assert (repo.root / "build/a").exists()


def test_with_no_terminal_changes_are_declined_with_a_message(repo, model):
    model.says(
        [call("execute_command", command="touch b"), call("write_file", path="a.py", content="x")], "No."
    )
    assert repo.mc("ask", "go").stderr.count("rerun with --yes") == 2
    assert sorted(path.name for path in repo.root.iterdir()) == [".git"]
