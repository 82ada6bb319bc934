from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from agent.context.shown_lines import ShownLines
from agent.conversation.quotes import Quote, ShownRanges
from tests.support.marathon import WINDOW, Marathon
from tests.support.model import call
from tests.support.repo import functions


def last_message(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_changed_text_is_declared_void_and_given_again(repo, model, start_agent):
    repo.write("limits.py", "LIMIT = 1\n")
    repo.write("long.txt", "".join(f"row {number}\n" for number in range(1, 201)))
    repo.write("gone.txt", "soon deleted\n")

    def change_files(_):
        repo.write("limits.py", "LIMIT = 2\n")
        repo.write("long.txt", repo.read("long.txt").replace("row 100\n", "new a\nnew b\n"))
        (repo.root / "gone.txt").unlink()
        return call("list_directory", path=".")

    model.says([call("read_file", path="long.txt"), call("read_file", path="gone.txt")], change_files)
    model.says(call("list_directory", path="."), "See long.txt:201 and limits.py:1, not gone.txt:1.")
    done = start_agent().ask("what is LIMIT?")
    notice = model.requests[2]["messages"][-1]["content"]
    assert "limits.py changed on disk. The earlier text of line 1 is void" in notice and "LIMIT = 2" in notice
    assert "gone.txt was deleted" in notice
    assert "line 100 is void. What was in lines 101-200 is now in lines 102-201" in notice
    assert "100\tnew a\n101\tnew b" in notice and "row 150" not in notice
    assert "void" not in last_message(model)
    assert [citation["verified"] for citation in done.citations] == [True, True, False]
    for earlier, later in pairwise(model.requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]


FILES = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=90)


@settings(max_examples=300)
@given(
    FILES,
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 4), st.lists(st.just("x"), max_size=3))),
    st.data(),
)
def test_what_the_ledger_still_holds_is_true_and_the_rest_is_declared_void(old, edits, data):
    start = data.draw(st.integers(1, len(old)))
    quote = Quote("a", start, old[start - 1 : data.draw(st.integers(start, len(old)))])
    new = list(old)
    ledger = ShownLines(ShownRanges(), lambda *_: new)
    ledger.record(quote, "part")
    for at, removed, added in edits:
        new[at : at + removed] = added
    changes = ledger.follow_disk({"part"})
    void = {number for change in changes for a, b in change.void for number in range(a, b + 1)}
    shifts = {number: by for change in changes for (a, b), by in change.moved for number in range(a, b + 1)}
    assert not void & shifts.keys()
    for number, line in enumerate(quote.lines, start):
        assert number in void or new[number + shifts.get(number, 0) - 1] == line
    assert not ledger.follow_disk({"part"})


def test_a_long_conversation_with_changing_files_and_a_kill_stays_true_and_fits(repo, model):
    paths = [f"part_{number}.py" for number in range(4)]
    for path in paths:
        repo.write(path, functions(6, "validate"))
    run = Marathon(repo, model, paths, steps=60).run()
    assert run.voids > 20 and not run.unmarked
    assert run.largest < WINDOW


def test_a_line_added_to_a_file_that_was_read_whole_is_reported(repo, model, start_agent):
    repo.write("a.py", "LIMIT = 1\n")
    append = lambda _: repo.write("a.py", "LIMIT = 1\nLIMIT = 99\n") and call("list_directory", path=".")  # noqa: E731
    model.says(append, "Done.")
    start_agent().ask("LIMIT?")
    assert "added after line 1" in last_message(model) and "LIMIT = 99" in last_message(model)
