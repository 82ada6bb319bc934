import json
import os
import threading

import pytest

from agent.context import search_terms
from cli.servers.acp.updates import EventTranslator
from tests.support.model import Http, call, count_tokens

PLAIN = "why do people pay more when they are slow?"
TERMS = "overdue surcharge invoice"


@pytest.fixture(autouse=True)
def shop(repo, model, monkeypatch):
    monkeypatch.setattr(search_terms, "TIMEOUT_SECONDS", 120)  # A busy machine must not make terms late.
    repo.write("fees.py", "def overdue_surcharge(invoice):\n    return invoice.days * 3\n")
    repo.write("theme.py", "def pick_colour(palette):\n    return palette[0]\n")
    model.default = "Done."


def sent_for_terms(model):
    return model.term_requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("question", [PLAIN, "为什么晚付款的人要多付钱?"])
def test_the_terms_find_the_code_and_are_counted_but_not_kept(model, start_agent, question):
    model.terms = [TERMS]
    agent = start_agent(effort="high", prices=("scripted=1/0",))
    done = agent.ask(question)
    (asked,) = model.term_requests
    assert "tools" not in asked and sent_for_terms(model) == question
    assert (asked["reasoning_effort"], model.requests[0]["reasoning_effort"]) == ("none", "high")
    assert agent.of_type("context")[0].context["passages"][0]["path"] == "fees.py"
    assert done.usage.input_tokens == count_tokens(asked) + count_tokens(model.requests[0])
    assert done.usage.cost == pytest.approx(done.usage.input_tokens / 1e6)
    assert [event.text for event in agent.of_type("text")] == ["Done."]
    assert TERMS not in model.text() and len(agent.agent.conversation.messages) == 2


def test_the_user_sees_the_terms_and_can_preview_them(repo, model):
    model.terms = [f"[bold]{TERMS}\n\x1b[2J", TERMS]
    told = repo.mc("ask", PLAIN).stderr
    assert f"Searched [bold]{TERMS}" in told and "\x1b" not in told
    events = map(json.loads, repo.mc("ask", PLAIN, "--json").stdout.splitlines())
    assert [event["terms"] for event in events if event["type"] == "context"] == [TERMS]
    for name in ("scripted", ""):
        assert (
            "def overdue_surcharge"
            in repo.mc("context", PLAIN, "--terms", TERMS, env={"MC_MODEL": name}).stdout
        )
    assert len(model.term_requests) == 2


def test_an_answer_that_cites_nothing_has_no_sources_and_a_chore_no_context(repo, model):
    model.terms = [TERMS, "none"]
    retrieved, chore = (repo.mc("ask", question).stderr for question in (PLAIN, "commit this"))
    assert "Context" in retrieved and "Sources" not in retrieved
    assert "Context" not in chore and "Searched" not in chore


@pytest.mark.parametrize(
    ("question", "settings"),
    [
        ("what does overdue_surcharge do?", {}),
        ("tidy fees.py", {}),
        ("explain @theme.py", {}),
        (PLAIN, {"budget": 0}),
        (PLAIN, {"search_model": "None"}),
    ],
)
def test_no_terms_are_asked_for_with_firm_evidence_or_when_switched_off(
    model, start_agent, question, settings
):
    assert start_agent(**settings).ask(question).stop_reason == "complete"
    assert not model.term_requests


def test_a_name_that_the_code_lacks_is_no_evidence(model, agent):
    agent.ask("where is latePenalty?")
    assert len(model.term_requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        *("none", "None.", "`none`\n", "**NONE** (no code is needed)"),
        *("none, this is a follow-up", "None is needed", "Terms: none"),
    ],
)
def test_a_reply_of_none_brings_no_code(model, agent, reply):
    model.terms = [TERMS, reply]
    model.says("It adds a surcharge.")
    agent.ask(PLAIN)
    agent.ask("no, pick another colour")
    assert PLAIN in sent_for_terms(model) and "It adds a surcharge." in sent_for_terms(model)
    assert model.requests[-1]["messages"][-1]["content"] == "no, pick another colour"


@pytest.mark.parametrize(
    "reply", ["None check palette colour", 'Sure! {"q": "colour AND (palette' + " x" * 9000]
)
def test_any_other_reply_is_taken_as_terms(model, agent, reply):
    model.terms = [reply]
    agent.ask(PLAIN)
    assert "def pick_colour" in model.text() and len(agent.of_type("context")[0].terms) <= 300


def test_the_request_is_small_and_masked_even_where_it_is_cut(repo, model, agent):
    secret = "kq83hd72jfh29dk4ls0vb5nx"
    model.says("A long answer. " * 500)
    agent.ask("a long request " * 500)
    repo.write(".env", f"API_TOKEN={secret}\n")
    model.terms = [secret]
    agent.ask(f"is {secret} wrong " * 200)
    assert max(map(count_tokens, model.term_requests)) < 500
    seen = sent_for_terms(model) + agent.of_type("context")[0].terms
    assert secret[:6] not in seen and secret[-6:] not in seen


@pytest.mark.parametrize("failure", [Http(429, "slow down"), Http(400, "no"), ""])
def test_a_failure_is_not_retried_and_the_turn_goes_on(model, start_agent, failure):
    model.terms = [failure]
    agent = start_agent(context_window=4000)
    assert agent.ask("the overdue surcharge").stop_reason == "complete"
    assert len(model.term_requests) == 1 and "def overdue_surcharge" in model.text()
    assert not [event for event in agent.of_type("notice") if "again" in event.message]


def test_a_model_that_is_always_late_is_not_asked_for_a_day(model, start_agent, home, monkeypatch):
    def ask(timeout):
        """Runs a turn in a new agent, and returns whether mc gave up in it."""
        monkeypatch.setattr(search_terms, "TIMEOUT_SECONDS", timeout)
        agent = start_agent()
        assert agent.ask(PLAIN).stop_reason == "complete"
        return any("stops asking" in notice.message for notice in agent.of_type("notice"))

    def answer(request):
        is_quick.wait(120)
        return TERMS

    is_quick = threading.Event()
    model.terms = [answer] * 9
    assert [ask(0.01) for _ in range(3)] == [False, False, True]
    is_quick.set()
    ask(120)
    assert "def overdue_surcharge" not in model.text()
    (record,) = home.rglob("*.timeouts")
    os.utime(record, (0, 0))
    ask(120)
    assert "def overdue_surcharge" in model.text() and not record.exists()


def test_search_model_names_another_model_with_its_own_price(model, start_agent):
    model.terms = [TERMS]
    model.says(call("grep", pattern="x"))
    done = start_agent(search_model="small", prices=("scripted=0/0", "small=1/0")).ask(PLAIN)
    assert [request["model"] for request in model.term_requests + model.requests] == [
        "small",
        *["scripted"] * 2,
    ]
    assert done.usage.cost == pytest.approx(count_tokens(model.term_requests[0]) / 1e6)


def test_a_search_model_that_fails_is_named(model, start_agent):
    agent = start_agent(search_model="small")
    assert agent.ask(PLAIN).stop_reason == "complete"
    assert any("search_model small" in notice.message for notice in agent.of_type("notice"))


def test_the_terms_count_towards_max_cost(repo, model):
    model.terms = [TERMS]
    done = repo.mc("ask", PLAIN, "--max-cost", "0.01", env={"MC_PRICES": "scripted=1000/0"}, status=1)
    assert "--max-cost is" in done.stderr and not model.requests


def test_an_editor_is_shown_the_terms(repo, model, agent):
    model.terms = [TERMS]
    agent.ask(PLAIN)
    (update,) = EventTranslator(repo.root).updates_for(agent.of_type("context")[0])
    assert f"Searched for: {TERMS}" in update.content[0].content.text


@pytest.mark.parametrize(
    ("follow_up", "gets_code"),
    [
        ("Are you sure?", False),
        ("no, that's wrong", False),
        ("and pick_colour?", True),
        ("how is a colour picked from the palette?", True),
    ],
)
def test_without_terms_a_follow_up_gets_code_only_if_it_stands_on_its_own(
    repo, model, agent, follow_up, gets_code
):
    repo.write("notes.md", "Are you sure? No, that is wrong.\n" * 5)
    agent.ask("what does overdue_surcharge return?")
    agent.ask(follow_up)
    paths = [passage["path"] for passage in agent.of_type("context")[0].context["passages"]]
    assert paths[:1] == ["theme.py"] * gets_code
