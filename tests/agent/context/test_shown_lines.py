import tracemalloc
from itertools import pairwise

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.context.shown_lines import ShownLines
from agent.context.tracker import why_shown
from agent.conversation.history import Conversation
from agent.conversation.quotes import Quote, ShownRanges
from agent.conversation.storage import conversation_file, load_conversation, save_conversation
from indexer.protocol import LineRange
from tests.support.marathon import WINDOW, Marathon
from tests.support.model import call
from tests.support.repo import functions


def last_message(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_changed_text_is_marked_out_of_date_and_shown_again(repo, model, start_agent):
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
    assert "limits.py changed on disk. Your copy of line 1 is out of date" in notice and "LIMIT = 2" in notice
    assert "gone.txt was deleted" in notice
    assert "line 100 is out of date. Lines 101-200 moved to lines 102-201" in notice
    assert "100\tnew a\n101\tnew b" in notice and "row 150" not in notice
    assert "out of date" not in last_message(model)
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
def test_every_shown_line_is_either_still_correct_or_reported_as_stale(old, edits, data):
    start = data.draw(st.integers(1, len(old)))
    quote = Quote("a", start, old[start - 1 : data.draw(st.integers(start, len(old)))])
    new = list(old)
    shown_lines = ShownLines(ShownRanges(), lambda *_: new)
    shown_lines.record(quote, "part")
    for at, removed, added in edits:
        new[at : at + removed] = added
    changes = shown_lines.sync_with_disk({"part"})
    stale = {number for change in changes for a, b in change.stale for number in range(a, b + 1)}
    shifts = {number: by for change in changes for (a, b), by in change.moved for number in range(a, b + 1)}
    assert not stale & shifts.keys()
    for number, line in enumerate(quote.lines, start):
        assert number in stale or new[number + shifts.get(number, 0) - 1] == line
    assert not shown_lines.sync_with_disk({"part"})


@pytest.mark.parametrize(("steps", "min_marked"), [(15, 0), pytest.param(60, 20, marks=pytest.mark.slow)])
def test_a_long_conversation_with_changing_files_and_a_kill_stays_current_and_fits(
    repo, model, steps, min_marked
):
    paths = [f"part_{number}.py" for number in range(4)]
    for path in paths:
        repo.write(path, functions(6, "validate"))
    run = Marathon(repo, model, paths, steps=steps).run()
    assert run.marked > min_marked and not run.unmarked
    assert run.largest < WINDOW


def test_a_line_added_to_a_file_that_was_read_whole_is_reported(repo, model, start_agent):
    repo.write("a.py", "LIMIT = 1\n")
    append = lambda _: repo.write("a.py", "LIMIT = 1\nLIMIT = 99\n") and call("list_directory", path=".")  # noqa: E731
    model.says(append, "Done.")
    start_agent().ask("LIMIT?")
    assert "1 line was inserted after line 1." in last_message(model) and "LIMIT = 99" in last_message(model)


ROW = "2026-01-01 12:00:00 INFO request {:07} served in 12 ms by the worker of the east\n"


@pytest.mark.skipif(not hasattr(psutil.Process, "io_counters"), reason="this system counts no reads")
def test_ten_steps_after_reading_19_megabytes_neither_read_copy_nor_save_them(repo, model, start_agent):
    repo.write(".gitignore", "*.log\n")
    size = repo.write("big.log", "".join(map(ROW.format, range(230_000)))).stat().st_size
    assert size > 18_500_000
    for number in range(10):
        repo.write(f"{number}.txt", "small\n")
    costs = []

    def step(reply):
        def answer(_):
            counters = psutil.Process().io_counters()
            costs.append((counters.read_chars, counters.write_chars, tracemalloc.get_traced_memory()[1]))
            tracemalloc.start()
            return reply

        return answer

    model.says(call("read_file", path="big.log", end_line=5), call("list_directory", path="."))
    model.says(*(step(call("read_file", path=f"{number}.txt")) for number in range(10)), step("big.log:3"))
    try:
        done = start_agent(budget=0).ask("look at the log")
    finally:
        tracemalloc.stop()
    assert [citation["verified"] for citation in done.citations] == [True]
    read, written, most_allocated = (last - first for first, last in zip(costs[0], costs[-1], strict=True))
    assert max(read, written, most_allocated) < size / 10


def test_a_large_file_is_still_tracked_through_a_change(repo, model, start_agent):
    text = "".join(map(ROW.format, range(30_000)))
    file = repo.write("big.txt", text)

    def change(_):
        file.write_text(text.replace("0000002", "9999999"))  # The size stays.
        return call("list_directory", path=".")

    model.says(
        call("read_file", path="big.txt", end_line=5), call("list_directory", path="."), change, "Done."
    )
    start_agent(budget=0).ask("look")
    assert "Your copy of line 3 is out of date" in model.text() and "request 9999999" in model.text()


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_resumed_conversation_trusts_a_long_file_only_if_it_is_the_same(repo, is_changed):
    lines = [f"row {number}" for number in range(30_000)]
    conversation = Conversation(repo.root)
    ShownLines(conversation.shown, lambda *_: lines).record(Quote("big.txt", 3, lines[2:4]), "part")
    save_conversation(conversation)
    assert conversation_file(conversation).stat().st_size < 1000
    if is_changed:
        lines[2] = "other"
    shown_lines = ShownLines(load_conversation(conversation_file(conversation)).shown, lambda *_: lines)
    stale = [span for change in shown_lines.sync_with_disk({"part"}) for span in change.stale]
    assert stale == ([(3, 4)] if is_changed else [])
    assert shown_lines.has_shown("big.txt", 3, 4) != is_changed
    if not is_changed:  # The checksums are back, so a later change is followed line by line.
        lines.insert(0, "new")
        shown_lines.sync_with_disk({"part"})
        assert shown_lines.has_shown("big.txt", 4, 5)


def test_each_range_says_why_the_model_has_it(repo, model, start_agent):
    repo.write("fees.py", "def late_fee(days):\n    return days * 3\n")
    repo.write("other.py", "OTHER = 1\n")
    model.says(call("read_file", path="other.py"), "Three a day.")
    agent = start_agent()
    agent.ask("late_fee")
    conversation = agent.agent.conversation
    assert why_shown(conversation, LineRange("fees.py", 0, 1, 2)) == "named in the request"
    assert why_shown(conversation, LineRange("other.py", 0, 1, 1)) == "from a tool's result"


def test_inserted_lines_are_counted_and_later_lines_are_renumbered(repo, model, start_agent):
    repo.write("a.txt", "a\nb\nc\n")

    def insert(_):
        repo.write("a.txt", "top\na\nx\ny\nz\nb\nc\n")
        return call("list_directory")

    model.says(call("read_file", path="a.txt"), insert, "Done.")
    start_agent(budget=0).ask("go")
    assert (
        "[mc] a.txt changed on disk. 1 line was inserted at the start. 3 lines were inserted after line 1. "
        "Line 1 moved to line 2. Lines 2-3 moved to lines 6-7.\n"
    ) in last_message(model)


def test_a_stale_quote_does_not_outlive_the_notice_that_corrects_it(repo, model, start_agent):
    """A summary keeps the latest request, with the notices in it, but archives the later ones."""
    repo.write("a.py", "N = 1\n")
    model.says(call("read_file", path="a.py"), "One.")
    agent = start_agent(budget=0)
    agent.ask("read it")
    repo.write("a.py", "N = 2\n")
    model.says(lambda _: repo.write("a.py", "N = 3\n") and call("list_directory"), "Three.", "A summary.")
    agent.ask("and now?")
    assert "N = 2" in model.text()
    agent.compact()
    assert "N = 2" not in "".join(message.content for message in agent.agent.conversation.messages)
