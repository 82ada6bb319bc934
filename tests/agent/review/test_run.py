"""Reviews in this process, from the files on disk to the events."""

import asyncio
import json
import re
from contextlib import aclosing

import pytest

from agent.review.run import review_change
from cli.servers.acp.updates import EventTranslator
from tests.support.agent import make_agent
from tests.support.model import Http, call, count_tokens
from tests.support.repo import functions
from tests.support.reviews import CART, NONE, change_shop, finding, findings
from tests.support.secrets import KEY, PASSWORD, TOKEN, stored_anywhere

REFUSAL = Http(403, {"error": {"message": "not today"}})


def review(repo, base="", emit=lambda event: None, keep=False, **settings):
    async def run():
        async with aclosing(make_agent(repo, **settings)) as agent:
            return await review_change(agent, base, emit, keep=keep)

    return asyncio.run(run())


def all_sent(model):
    return "\n".join(model.text(number) for number in range(len(model.requests)))


def test_the_model_gets_the_diff_the_unchanged_callers_and_the_tests(repo, model):
    change_shop(repo)
    repo.write("notes.md", "Ask @shop/api.py\n")
    model.says(NONE)
    assert review(repo).reviewed == ["notes.md", "shop/cart.py"]
    sent = model.text()
    assert "notes.md (new)\n```\n+1\tAsk @shop/api.py" in sent
    assert "-\tdef tax(amount):" in sent and "+1\tdef tax(amount, rate):" in sent
    assert re.findall(r"(\S+) \w+ uses (.*)", sent) == [("shop/api.py:5", "tax (modified)")]
    assert "5\t    return tax(amount)" in sent
    assert "tests/test_api.py:4 test_quote: def test_quote():" in sent


def test_a_moved_file_is_not_sent_twice_and_what_still_imports_it_is(repo, model):
    change_shop(repo)
    repo.write("shop/cart.py", CART)
    repo.git("mv", "shop/cart.py", "shop/basket.py")
    model.says(NONE)
    review(repo)
    assert "shop/basket.py (renamed from shop/cart.py)" in model.text() and "0.2" not in model.text()
    assert "shop/api.py:1 uses tax (removed from shop/cart.py, added to shop/basket.py)" in model.text()


def test_citations_are_checked_against_the_diff_the_callers_and_what_was_read(repo, model):
    repo.write("read.py", "a = 1\n")
    repo.write("unread.py", "b = 1\n")
    repo.write("deleted.py", "c = 1\n")
    change_shop(repo)
    (repo.root / "deleted.py").unlink()
    shown = [("./shop/cart.py", 1), ("api.py", 5), ("read.py", 1), ("deleted.py", None)]
    unshown = [("unread.py", 1), ("unread.py", None), ("shop/cart.py", 99), ("invented.py", 1), ("", None)]
    entries = [finding(*place, detail="See shop/api.py:5 and unread.py:1.") for place in shown + unshown]
    model.says(call("read_file", path="read.py"), findings(*entries))
    found = review(repo).findings
    assert [item.path for item in found if item.verified] == [
        "deleted.py",
        "read.py",
        "shop/api.py",
        "shop/cart.py",
    ]
    assert {(item.path, item.start_line) for item in found if not item.verified} == set(unshown)
    assert [citation["verified"] for citation in found[0].citations] == [True, False]


def test_a_review_changes_nothing_even_for_an_agent_that_may(repo, model):
    change_shop(repo)
    model.says([call("write_file", path="x", content="x"), call("execute_command", command="touch y")], NONE)
    assert review(repo, check="touch z").is_complete
    assert all("disabled" in result or "not run" in result.lower() for result in model.results())
    assert repo.git("status", "--short") == " M shop/cart.py\n"


def test_no_secret_is_sent_or_reported(repo, model, home, monkeypatch):
    rotated = "pear-Harbour-5521"
    variable = "fig-Lantern-9043"
    monkeypatch.setenv("SHOP_TOKEN", variable)
    repo.write(".env", f"DB_PASSWORD={rotated}\n")
    repo.write("a.py", f'connect("{rotated}")\nconnect("{PASSWORD}")\nuse("{TOKEN}")\ndef f(): ...\n')
    repo.write("caller.py", f'from a import f\nf("{variable}")\n')
    repo.write("key.txt", KEY + "\nold\n")
    repo.commit()
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\nPLAIN=ordinary\n")
    repo.write("a.py", f'def f(x): ...\nuse("{variable}")\n')
    repo.write("key.txt", KEY + "\nnew\n")
    escaped = findings(finding("a.py", 1, detail=PASSWORD)).replace("plum", "\\u0070lum")
    model.says(call("read_file", path=".env"), escaped)
    result = review(repo, keep=True)
    everything = json.dumps([model.requests, result.to_json()])
    assert '-\tconnect("[mc:masked]")' in model.text() and "caller.py:2" in model.text()
    for secret in (rotated, variable, PASSWORD, TOKEN, "MIIEow", "ordinary"):
        assert secret not in everything
    assert [file.path for file in result.skipped] == [".env"]
    assert not stored_anywhere(home, PASSWORD)


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")])
def test_encodings_and_line_endings_read_as_clean_text(repo, model, encoding, ending):
    repo.write("a.py", "é = 1\nb = 2\n".replace("\n", ending).encode(encoding))
    repo.write("same.py", "c = 3\n")
    repo.commit()
    repo.write("a.py", "é = 1\nb = 3\n".replace("\n", ending).encode(encoding))
    repo.write("same.py", f"c = 3{ending}".encode(encoding))
    model.says(findings(finding("a.py", 2)))
    result = review(repo)
    assert "```\n 1\té = 1\n-\tb = 2\n+2\tb = 3\n```" in model.text() and "on disk" not in model.text()
    assert result.findings[0].verified and [file.path for file in result.skipped] == ["same.py"]


def test_a_notebook_is_compared_by_its_cells(repo, model):
    def notebook(source):
        cells = [{"cell_type": "code", "source": text, "outputs": ["noise"]} for text in ("a = 1", source)]
        return json.dumps({"cells": cells})

    repo.write("n.ipynb", notebook("b = 2"))
    repo.commit()
    repo.write("n.ipynb", notebook("b = 3"))
    model.says(findings(finding("n.ipynb", 1, cell=2)))
    (found,) = review(repo).findings
    assert "[cell 2]\n-\tb = 2\n+1\tb = 3" in model.text() and "noise" not in model.text()
    assert (found.cell, found.verified) == (2, True)


@pytest.mark.parametrize("told", [4000, 0], ids=["known", "learned from a refusal"])
def test_a_huge_file_is_reviewed_in_parts_in_a_small_window(repo, model, told):
    source = functions(20)
    repo.write("big.py", source)
    seen = []

    def reply(request):
        if count_tokens(request) > 4000:
            return Http(400, {"error": {"message": "This model's maximum context length is 4000 tokens."}})
        numbers = [int(number) for number in re.findall(r"^\+(\d+)\t", model.text(), re.M)]
        seen.extend(numbers)
        return findings(finding("big.py", numbers[0], "low"), finding("big.py", 1, title="In every part"))

    model.default = reply
    result = review(repo, context_window=told)
    assert result.is_complete and result.reviewed == ["big.py"]
    assert seen == list(range(1, source.count("\n") + 1))
    first, *others = result.findings
    assert first.title == "In every part" and len(others) > 5
    assert all(found.verified and found.severity == "low" for found in others)
    assert len(model.requests) == len(others) + (0 if told else 1)


def test_a_part_cannot_cite_what_only_another_part_showed(repo, model):
    repo.write("a.py", functions(1, lines=45))
    repo.write("b.py", functions(1, "other", lines=45))
    model.says(NONE, findings(finding("a.py", 1)))
    assert [found.verified for found in review(repo, context_window=4000).findings] == [False]


def test_the_diff_outlasts_tool_results_that_fill_the_window(repo, model):
    repo.write("long.py", functions(10))
    repo.commit()
    repo.write("new.py", functions(1, "fresh", lines=45))
    reads = [call("read_file", path="long.py", start_line=start) for start in (1, 80, 160, 240)]
    model.default = lambda request: "A summary." if "tools" not in request else reads.pop() if reads else NONE
    assert review(repo, context_window=4000).is_complete
    assert "dropped" in all_sent(model) or "summarised" in all_sent(model)
    assert "+1\tdef fresh_0" in model.text() and max(map(count_tokens, model.requests)) <= 4000


def test_failures_in_a_row_end_the_review_and_every_file_is_accounted_for(repo, model):
    repo.write("a.py", functions(2, lines=45))
    for name in "bcde":
        repo.write(f"{name}.py", functions(1, name, lines=45))
    model.says(findings(finding("a.py", 1)))
    model.default = REFUSAL
    result = review(repo, context_window=4000)
    reasons = {file.path: file.reason for file in result.unreviewed}
    assert (result.reviewed, len(result.findings), len(model.requests)) == ([], 1, 4)
    assert "Only some" in reasons["a.py"] and "not today" in reasons["c.py"]
    assert "3 parts in a row" in reasons["d.py"] and reasons["e.py"] == reasons["d.py"]


def test_a_server_that_refuses_everything_ends_the_review_with_its_words(repo, model):
    repo.write("big.py", functions(60))
    model.default = Http(400, {"error": {"message": "something odd"}})
    (file,) = review(repo).unreviewed
    assert "something odd" in file.reason and len(model.requests) < 12


def test_a_small_window_gets_a_caller_of_each_definition_and_the_count_of_the_rest(repo, model):
    repo.write("lib.py", "def common(): ...\ndef rare(): ...\n")
    repo.write("app.py", "from lib import *\n" + "common()\n" * 200 + "rare()\n")
    repo.commit()
    repo.write("lib.py", "def common(x): ...\ndef rare(x): ...\n")
    model.says(NONE)
    assert review(repo, context_window=4000).is_complete
    assert "app.py:202 uses rare" in model.text() and "[192 more not shown]" in model.text()
    assert "found no test" in model.text()


def test_an_editor_gets_the_findings_as_markdown_and_never_the_json(repo, model):
    change_shop(repo)
    model.says("It breaks.", findings(finding("shop/api.py", 5, detail="Pass the rate.")))
    events = []
    review(repo, emit=events.append)
    updates = [update for event in events for update in EventTranslator(repo.root).updates_for(event)]
    said = [update.content.text for update in updates if update.session_update == "agent_message_chunk"]
    assert said == ["1 finding (1 high).\n\n1. **high** `shop/api.py:5`: It breaks\n   \n   Pass the rate."]
    assert [event.type for event in events].count("done") == 1 and events[-1].answer == said[0]
