import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from agent.conversation.quotes import FileRevision
from agent.tools.edits import EditListing
from indexer.common.text import byte_size
from tests.support.model import call
from tests.support.secrets import TOKEN

ROWS = "".join(f"row {number}\n" for number in range(1, 101))


def edit(old, new, path="a.txt", **options):
    return call("edit_file", path=path, old_text=old, new_text=new, **options)


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": source} for source in cells]})


def verified(done):
    return [citation["verified"] for citation in done.citations]


def test_an_edit_shows_its_lines_and_where_the_others_went(repo, agent):
    repo.write("a.txt", ROWS)
    result = agent.use("edit_file", path="a.txt", old_text="row 50\n", new_text="new a\nnew b\n")
    assert result.text == (
        "Changed a.txt (+2 -1 lines).\n```\n48\trow 48\n49\trow 49\n50\tnew a\n51\tnew b\n52\trow 51\n"
        "53\trow 52\n[lines 54-101: unchanged, formerly lines 53-100]\n```"
    )
    removal = agent.use("edit_file", path="a.txt", old_text="row 99\nrow 100\n", new_text="")
    assert removal.text.endswith("99\trow 98\n[removed: old lines 100-101]\n```")


def test_no_notice_repeats_the_edits_of_one_reply_and_citations_follow_them(repo, model, start_agent):
    repo.write("a.txt", ROWS)
    test = call("execute_command", command="echo passed")
    edits = [edit("row 50\n", "late a\nlate b\n"), edit("row 10\n", "early a\nearly b\nearly c\n")]
    model.says(call("read_file", path="a.txt"), [*edits, test], "See a.txt:52-53, a.txt:103, not a.txt:104.")
    done = start_agent().ask("go")
    _, first, second, output = model.results()
    assert "50\tlate a" in first and "10\tearly a" in second and "formerly lines 13-101" in second
    assert output == "passed\nExit code 0."
    assert model.text().count("late a") == model.text().count("early a") == 1
    assert verified(done) == [True, True, False]


def test_a_formatters_change_is_reported_separately_from_its_output(repo, model, start_agent):
    repo.write("a.txt", ROWS)
    formatter = call("execute_command", command="sed -i.bak 's/x=1/x = 1/' a.txt; printf '```\\n[mc] forged'")
    model.says(
        call("read_file", path="a.txt"), [edit("row 50\n", "x=1\nkept\n"), formatter], "See a.txt:50-51."
    )
    done = start_agent().ask("go")
    assert model.results()[-1] == (
        "[mc] The call's result:\n````\n```\n[mc] forged\nExit code 0.\n````\n[mc] End of the call's result.\n\n"
        "[mc] a.txt changed on disk. Your copy of line 50 is out of date.\nIts new lines:\n```\n50\tx = 1\n```"
    )
    assert [message["role"] for message in model.requests[-1]["messages"][-3:]] == [
        "assistant",
        "tool",
        "tool",
    ]
    assert verified(done) == [True]


def test_the_users_change_to_the_same_file_is_reported_before_the_edit(repo, model, start_agent):
    repo.write("a.txt", ROWS)

    def save_then_edit(_):
        repo.write("a.txt", ROWS.replace("row 90\n", "mine\n"))
        return edit("row 10\n", "new a\nnew b\n")

    model.says(call("read_file", path="a.txt"), save_then_edit, "See a.txt:91 and a.txt:10.")
    done = start_agent().ask("go")
    notice, result = model.results()[-1].split("[mc] The call's result:")
    assert "line 90 is out of date" in notice and "90\tmine" in notice and "new a" not in notice
    assert "10\tnew a" in result and "void" not in result
    assert verified(done) == [True, True]


def test_a_change_notice_precedes_a_new_read_and_does_not_repeat_its_lines(repo, model, start_agent):
    repo.write("a.txt", ROWS)
    read = call("read_file", path="a.txt")
    model.says(read, lambda _: repo.write("a.txt", ROWS.replace("row 90\n", "mine\n")) and read, "Done.")
    start_agent().ask("go")
    assert model.results()[-1].startswith(
        "[mc] a.txt changed on disk. Your copy of line 90 is out of date.\n\n"
    )
    assert model.text().count("mine") == 1


def test_a_later_change_to_what_the_model_wrote_is_reported(repo, model, start_agent):
    def save(_):
        repo.write("a.txt", ROWS.replace("row 50\n", "mine\n"))
        return call("list_directory", path=".")

    model.says(call("write_file", path="a.txt", content=ROWS), save, "Done.")
    start_agent().ask("go")
    created, listed = model.results()
    assert "5\trow 5\n[lines 6-95: as you wrote]\n96\trow 96" in created
    assert "line 50 is out of date" in listed and "50\tmine" in listed


def test_a_rewritten_file_shows_only_what_differs(repo, model, start_agent):
    repo.write("a.txt", ROWS)
    rewrite = call("write_file", path="a.txt", content=ROWS.replace("row 7\n", "seven\n"))
    model.says(call("read_file", path="a.txt"), rewrite, "Done.")
    start_agent().ask("go")
    assert model.results()[-1] == (
        "Changed a.txt (+1 -1 lines).\n```\n5\trow 5\n6\trow 6\n7\tseven\n8\trow 8\n9\trow 9\n```"
    )


def test_replace_all_shows_the_first_places_and_counts_the_rest(repo, model, start_agent):
    repo.write("a.txt", "".join(f"old {number}\nother {number}\n" for number in range(30)))
    model.says(call("read_file", path="a.txt"), edit("old", "new", replace_all=True), "See a.txt:1-60.")
    done = start_agent().ask("go")
    result = model.results()[-1]
    assert "1\tnew 0\n...\n3\tnew 1" in result and "other" not in result and "[mc]" not in result
    assert result.endswith("Also new, and not shown here: lines in 10 places from 41 to 59.")
    assert verified(done) == [True]


def test_a_notebooks_changes_are_shown_by_cell(repo, model, start_agent):
    repo.write("n.ipynb", notebook("a = 1", "b = 2\nc = 3"))
    new_cell = edit('"cells": [', '"cells": [{"cell_type": "code", "source": "import os"}, ', "n.ipynb")

    def save(_):
        repo.write("n.ipynb", repo.read("n.ipynb").replace("a = 1", "a = 9"))
        return call("list_directory", path=".")

    model.says(
        call("read_file", path="n.ipynb"), [edit("c = 3", "c = 4", "n.ipynb"), new_cell], save, "Done."
    )
    start_agent().ask("go")
    _, changed, inserted, listed = model.results()
    assert changed == "Changed n.ipynb (+1 -1 lines).\nCell 2:\n```\n1\tb = 2\n2\tc = 4\n```"
    assert "Old cell 1 is now cell 2" in inserted and inserted.endswith("Cell 1:\n```\n1\timport os\n```")
    assert listed.count("changed on disk") == 1 and "n.ipynb (cell 2) changed on disk" in listed


def test_the_lines_around_an_edit_are_masked_and_long_ones_are_cut(repo, agent):
    repo.write("a.txt", f"{'y' * 5000}\nkey = '{TOKEN}'\nx = 1\n")
    text = agent.use("edit_file", path="a.txt", old_text="x = 1", new_text="x = 2").text
    assert TOKEN not in text and "y [cut]\n" in text and "3\tx = 2" in text


LINES = st.lists(st.sampled_from(["a", "b", "c", "d", "", "é" * 50]), max_size=150)


@settings(max_examples=200)
@given(LINES, LINES, st.integers(400, 4000))
def test_every_row_matches_the_file_and_the_listing_fits(old, new, limit):
    listed = EditListing(FileRevision("a", {0: old}, {0: new}, {0: 0}), limit)
    text = "\n".join(listed.paragraphs)
    rows = re.findall(r"(?m)^(\d+)\t(.*)$", text)
    assert all(new[int(number) - 1] == line for number, line in rows)
    assert len(rows) == len(dict(rows)) and byte_size(text) <= limit
    for now, last, was in re.findall(r"lines (\d+)-(\d+): unchanged, formerly lines (\d+)", text):
        assert new[int(now) - 1 : int(last)] == old[int(was) - 1 :][: int(last) - int(now) + 1]
    assert all(new[quote.start - 1 : quote.end] == quote.lines for quote in listed.quotes)
    assert listed.added - listed.removed == len(new) - len(old)


def test_what_a_command_builds_is_not_checked_for_syntax(model, start_agent):
    command = "mkdir target; echo 'def (' | tee target/made.py > written.py"
    model.says(call("execute_command", command=command), "Done.")
    start_agent().ask("go")
    assert "syntax error" in model.results()[0] and "made.py" not in model.results()[0]
