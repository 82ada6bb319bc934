"""A step costs no more because a very large file was read before it."""

import tracemalloc

import psutil
import pytest

from agent.context.shown_lines import ShownLines
from agent.conversation.history import Conversation
from agent.conversation.quotes import Quote
from agent.conversation.storage import conversation_file, load_conversation, save_conversation
from tests.support.model import call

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


def test_a_large_file_is_still_followed_through_a_change(repo, model, start_agent):
    text = "".join(map(ROW.format, range(30_000)))
    file = repo.write("big.txt", text)

    def change(_):
        file.write_text(text.replace("0000002", "9999999"))  # The size stays.
        return call("list_directory", path=".")

    model.says(
        call("read_file", path="big.txt", end_line=5), call("list_directory", path="."), change, "Done."
    )
    start_agent(budget=0).ask("look")
    assert "The earlier text of line 3 is void" in model.text() and "request 9999999" in model.text()


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_resumed_conversation_trusts_a_long_file_only_if_it_is_the_same(repo, is_changed):
    lines = [f"row {number}" for number in range(30_000)]
    conversation = Conversation(repo.root)
    ShownLines(conversation.shown, lambda *_: lines).record(Quote("big.txt", 3, lines[2:4]), "part")
    save_conversation(conversation)
    assert conversation_file(conversation).stat().st_size < 1000
    if is_changed:
        lines[2] = "other"
    ledger = ShownLines(load_conversation(conversation_file(conversation)).shown, lambda *_: lines)
    voided = [span for change in ledger.follow_disk({"part"}) for span in change.void]
    assert voided == ([(3, 4)] if is_changed else [])
    assert ledger.has_shown("big.txt", 3, 4) != is_changed
    if not is_changed:  # The checksums are back, so a later change is followed line by line.
        lines.insert(0, "new")
        ledger.follow_disk({"part"})
        assert ledger.has_shown("big.txt", 4, 5)
