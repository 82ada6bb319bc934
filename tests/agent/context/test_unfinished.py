import pytest

from agent.context import unfinished
from tests.indexer.unfinished.test_findings import SHOP, SLUG, SLUG_AGAIN
from tests.support.model import call

LIST = call("list_directory", path=".")


@pytest.fixture(autouse=True)
def shop(repo, monkeypatch):
    monkeypatch.setattr(unfinished, "PATIENCE", 240)
    for path, text in SHOP.items():
        repo.write(path, text)


def rename(path):
    return call("edit_file", path=path, old_text="late_fee", new_text="penalty", replace_all=True)


def test_the_edit_s_result_names_what_is_left_once(model, start_agent):
    touch = call("edit_file", path="fees.py", old_text="days * rate", new_text="rate * days")
    model.says([rename("fees.py"), call("execute_command", command="echo ok")], touch, "Left: bill.py:4.")
    agent = start_agent()
    done = agent.ask("go")
    edit, command, _ = model.results()
    assert edit.endswith(
        "```\n[mc] Unfinished: `late_fee` is now `penalty`, and 2 uses must be mended:\n"
        "bill.py:1: from fees import late_fee\nbill.py:4: return late_fee(days, 2)\n"
        "Tests that cover it: tests/test_bill.py (test_bill)."
    )
    assert command == "ok\nExit code 0." and model.text().count("Unfinished") == 1
    assert done.citations[0]["verified"]
    assert any(notice.message.startswith("Unfinished: `late_fee`") for notice in agent.of_type("notice"))


@pytest.mark.parametrize(
    "mend", [rename("bill.py"), call("execute_command", command="perl -pi -e s/late_fee/penalty/ bill.py")]
)
def test_what_a_later_call_of_the_reply_mends_is_not_named(model, start_agent, mend):
    model.says([rename("fees.py"), mend], "Done.")
    start_agent().ask("go")
    assert "Unfinished" not in model.text()


def test_a_broken_file_is_judged_once_it_is_mended(model, start_agent):
    broken = call("edit_file", path="fees.py", old_text="late_fee(", new_text="(")
    model.says(broken, call("edit_file", path="fees.py", old_text="def (", new_text="def penalty("), "Done.")
    start_agent().ask("go")
    assert ["`late_fee` is now `penalty`" in result for result in model.results()] == [False, True]


def test_an_index_that_is_too_slow_costs_the_edit_nothing_and_is_asked_again(model, start_agent, monkeypatch):
    monkeypatch.setattr(unfinished, "PATIENCE", 0)
    model.says(rename("fees.py"), lambda _: monkeypatch.setattr(unfinished, "PATIENCE", 240) or LIST, "Done.")
    start_agent().ask("go")
    edit, listing = model.results()
    assert edit.startswith("Changed fees.py") and "Unfinished" not in edit
    assert "[mc] End of the call's result.\n\n[mc] Unfinished: `late_fee`" in listing


def test_many_uses_are_counted_and_a_repeat_is_named(repo, model, start_agent):
    repo.write("many.py", "import fees\n" + "fees.late_fee(1, 2)\n" * 100)
    repo.write("text.py", SLUG)
    model.says([rename("fees.py"), call("write_file", path="pages.py", content=SLUG_AGAIN)], "Done.")
    start_agent().ask("go")
    result = model.results()[-1]
    assert "102 uses must be mended" in result and "And 90 more" in result
    assert result.endswith("`url_name` nearly repeats `slugify` at text.py:1. Use that one, if it serves.")
