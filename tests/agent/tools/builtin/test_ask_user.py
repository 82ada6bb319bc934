import pytest

from agent.permissions.policy import Policy, Question
from tests.support.agent import answering
from tests.support.model import call
from tests.support.team import ScriptedTeam, delegate


@pytest.mark.parametrize(("answer", "told"), [("SQLite", "answered: SQLite"), (" ", "did not answer")])
def test_a_question_reaches_the_user_while_planning(model, start_agent, answer, told):
    asked = []
    model.says(call("ask_user", question="Which?", options=["SQLite", "", "Post\ngres", "SQLite"]), "A plan.")
    user = answering(lambda question: asked.append(question) or answer)
    agent = start_agent(policy=Policy(ask_question=user), budget=0)
    agent.agent.modes.switch("plan")
    assert agent.ask("add storage").stop_reason == "complete"
    assert asked == [Question("Which?", ("SQLite", "Post gres"))]
    assert told in model.results()[0]


@pytest.mark.parametrize("arguments", [{"question": " "}, {"question": "?", "options": list("abcdefghij")}])
def test_an_empty_or_overlong_question_is_not_put(start_agent, arguments):
    agent = start_agent(policy=Policy(ask_question=answering(pytest.fail)))
    assert "at most 9 options" in agent.use("ask_user", **arguments).text


@pytest.mark.parametrize("user", [None, answering(str)])
def test_only_a_lead_with_a_user_is_offered_the_tool(model, start_agent, user):
    team = ScriptedTeam(model, lead=[delegate(a=[]), "Done."], a=["Nothing."])
    start_agent(policy=Policy(ask_question=user), budget=0).ask("go")
    assert ("ask_user" in team.tools("lead")) == bool(user)
    assert "ask_user" not in team.tools("a")
