import pytest

from tests.support.model import call, count_tokens
from tests.support.repo import functions

RULES = " ".join(["Sign every release note with a heron."] * 30)


@pytest.fixture
def skill(repo):
    repo.write(".agents/skills/release/SKILL.md", f"---\ndescription: Releases\n---\n{RULES}\n")
    repo.write(".agents/skills/release/table.md", "A row of reference data.\n" * 60)


def work(model, steps):
    replies = iter(steps)
    model.default = lambda request: next(replies, "Done.") if "tools" in request else "A summary."


def writes(prefix):
    return [call("write_file", path=f"{prefix}{number}.py", content=functions(4)) for number in range(10)]


@pytest.mark.parametrize("request_", ["/release now", "release it"])
def test_a_skill_stays_once_through_drops_summaries_and_later_turns(skill, model, start_agent, request_):
    loads = [call("use_skill", name="release")] * 2 if request_ == "release it" else []
    work(
        model,
        [*loads, call("use_skill", name="release", file="table.md"), *writes("a"), "Done.", *writes("b")],
    )
    agent = start_agent(context_window=8000, budget=0)
    assert [agent.ask(text).stop_reason for text in (request_, "go on")] == ["complete"] * 2
    agent.compact()
    agent.ask("finish")
    steps = [number for number, request in enumerate(model.requests) if "tools" in request]
    assert all(RULES in model.text(number) for number in steps[1:])
    assert "A summary." in model.text() and model.text().count(RULES) == 1
    assert "reference data" not in model.text()
    assert max(map(count_tokens, model.requests)) < 8000


def test_the_mode_is_stated_again_after_its_notice_is_summarized(model, start_agent):
    work(model, [])
    agent = start_agent(budget=0)
    for mode in ("plan", "ask", "ask"):
        agent.agent.modes.switch(mode)
        agent.ask("go")
    agent.compact()
    agent.ask("go")
    assert "You are not in plan mode" in model.requests[-1]["messages"][-1]["content"]
