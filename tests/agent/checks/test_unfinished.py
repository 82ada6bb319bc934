import shutil

import pytest

from agent.checks import unfinished
from indexer.common.folders import indexes_folder
from tests.indexer.graph.test_edit_checks import SHOP, SLUG, SLUG_AGAIN
from tests.support.model import call


@pytest.fixture(autouse=True)
def shop(repo, monkeypatch):
    monkeypatch.setattr(unfinished, "EDIT_TIMEOUT", 240)
    monkeypatch.setattr(unfinished, "ANSWER_TIMEOUT", 240)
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
        "```\n[mc] Unfinished: `late_fee` is now `penalty`, and 2 uses must be updated:\n"
        "bill.py:1: from fees import late_fee\nbill.py:4: return late_fee(days, 2)\n"
        "Tests that cover it: tests/test_bill.py (test_bill)."
    )
    assert command == "ok\nExit code 0." and model.text().count("Unfinished") == 1
    assert done.citations[0]["verified"]
    assert any(notice.message.startswith("Unfinished: `late_fee`") for notice in agent.of_type("notice"))


@pytest.mark.parametrize(
    "fix", [rename("bill.py"), call("execute_command", command="perl -pi -e s/late_fee/penalty/ bill.py")]
)
def test_what_a_later_call_of_the_reply_fixes_is_not_named(model, start_agent, fix):
    model.says([rename("fees.py"), fix], "Done.")
    start_agent().ask("go")
    assert "Unfinished" not in model.text()


def test_a_broken_file_is_checked_once_it_is_fixed(model, start_agent):
    broken = call("edit_file", path="fees.py", old_text="late_fee(", new_text="(")
    model.says(broken, call("edit_file", path="fees.py", old_text="def (", new_text="def penalty("), "Done.")
    start_agent().ask("go")
    assert ["`late_fee` is now `penalty`" in result for result in model.results()] == [False, True]


def test_a_slow_index_holds_up_no_edit_and_is_reported_before_the_turn_ends(model, start_agent, monkeypatch):
    monkeypatch.setattr(unfinished, "EDIT_TIMEOUT", 0)
    model.says(rename("fees.py"), "Done.", "Two uses are left.")
    assert start_agent().ask("go").stop_reason == "complete"
    *_, edit, answer, notice = model.requests[-1]["messages"]
    assert edit["content"].startswith("Changed fees.py") and "Unfinished" not in edit["content"]
    assert answer["content"] == "Done." and notice["content"].startswith("[mc] Unfinished: `late_fee`")


def test_an_index_that_fails_fails_no_edit(repo, model, start_agent):
    def break_index(_):
        repo.mc("stop")
        shutil.rmtree(indexes_folder())
        indexes_folder().write_text("not a folder")
        return rename("fees.py")

    model.says(break_index, "Done.")
    assert start_agent().ask("go").stop_reason == "complete"
    assert model.results()[0].startswith("Changed fees.py")


def test_definitions_past_the_first_few_are_only_named(repo, model, start_agent):
    repo.write("steps.py", "".join(f"def old_{number}():\n    pass\n" for number in range(7)))
    repo.write("run.py", "import steps\n" + "".join(f"steps.old_{number}()\n" for number in range(7)))
    model.says(
        call("edit_file", path="steps.py", old_text="old_", new_text="new_", replace_all=True), "Done."
    )
    start_agent().ask("go")
    assert "`old_4` is now `new_4`" in model.results()[0]
    assert model.results()[0].endswith("uses of old_5, old_6 also need updating.")


def test_many_uses_are_counted_and_a_repeat_is_named(repo, model, start_agent):
    repo.write("many.py", "import fees\n" + "fees.late_fee(1, 2)\n" * 100)
    repo.write("text.py", SLUG)
    model.says([rename("fees.py"), call("write_file", path="pages.py", content=SLUG_AGAIN)], "Done.")
    start_agent().ask("go")
    result = model.results()[-1]
    assert "102 uses must be updated" in result and "And 90 more" in result
    assert result.endswith("`url_name` nearly duplicates `slugify` at text.py:1. Use that one if you can.")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("perl -pi -e s/late_fee/penalty/ fees.py", "Unfinished: `late_fee` is now `penalty`, and 2 uses"),
        ("rm fees.py", "Unfinished: `late_fee` is removed, and 2 uses"),
        ("mv fees.py costs.py", "Unfinished: `late_fee` has moved to costs.py, and 2 uses"),
        ("perl -pi -e 's/late_fee/(/' fees.py", "It now has new syntax errors:\nfees.py:1"),
    ],
)
def test_a_command_s_edits_are_checked_too(model, start_agent, command, expected):
    model.says(call("execute_command", command=command), "Done.")
    start_agent().ask("go")
    assert expected in model.results()[0]


def test_a_command_that_finishes_its_work_gets_no_report(model, start_agent):
    model.says(call("execute_command", command="perl -pi -e s/late_fee/penalty/ *.py tests/*.py"), "Done.")
    start_agent().ask("go")
    assert model.results() == ["(no output)\nExit code 0."]


def test_moving_a_file_does_not_make_its_syntax_errors_new(repo, agent):
    repo.write("draft.py", "def (\n")
    assert "syntax" not in agent.run("mv draft.py sketch.py").text
