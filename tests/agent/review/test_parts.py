from hypothesis import given
from hypothesis import strategies as st

from agent.review.diff import ReviewFile, find_renames
from agent.review.parts import FileExcerpt, paths_in, split_into_parts
from indexer.common.text import byte_size
from tests.support.repo import functions

LINES = st.lists(st.sampled_from(["", "x = 1", "    y = 2", "def f():", "é" * 700, "z" * 90]), max_size=60)


def excerpt(path, before, after, context=3):
    return FileExcerpt.whole(ReviewFile(path, {0: before}, {0: after}), context)


def test_only_present_lines_have_numbers_and_quotes():
    before = [f"line {number}" for number in range(1, 10)]
    shown = excerpt("a.txt", before, ["new", *before[:7], before[8]], context=1)
    assert shown.text == (
        "a.txt (modified)\n```\n+1\tnew\n 2\tline 1\n...\n 8\tline 7\n-\tline 8\n 9\tline 9\n```"
    )
    assert [(quote.start, quote.lines) for quote in shown.quotes] == [
        (1, ["new", "line 1"]),
        (8, ["line 7", "line 9"]),
    ]


@given(st.lists(st.tuples(LINES, LINES), max_size=4), st.integers(900, 5000))
def test_parts_fit_and_hold_each_changed_row_once(versions, limit):
    diff = [excerpt(f"{number}.py", *pair) for number, pair in enumerate(versions)]
    parts = split_into_parts(diff, limit)
    assert all(byte_size("\n\n".join(piece.text for piece in part)) <= limit for part in parts)

    def changed(excerpts):
        return [(piece.file.path, row) for piece in excerpts for row in piece.rows if row.mark != " "]

    assert changed(piece for part in parts for piece in part) == changed(diff)


def test_a_long_line_is_shown_whole():
    line = "é" * 2000 + " the end"
    assert "".join(row.text for row in excerpt("a.md", [], [line]).rows) == line


def test_a_file_that_fits_a_part_is_not_cut_and_a_larger_one_is_cut_between_functions():
    small = functions(1, lines=25).split("\n")
    large = functions(9, lines=12).split("\n")
    parts = split_into_parts(
        [excerpt("a.py", [], small), excerpt("b.py", [], small), excerpt("c.py", [], large)], 1800
    )
    assert [paths_in(part)[0] for part in parts[:3]] == ["a.py", "b.py", "c.py"]
    assert all(piece.rows[0].text.startswith("def ") for part in parts for piece in part)


def test_a_deleted_file_is_paired_with_the_most_similar_new_one():
    old = {0: ["a", "b", "c", "d"]}
    added = {"alike": {0: ["a", "b", "c", "x"]}, "same": old, "other": {0: ["a", "x", "y", "z"]}}
    assert find_renames({"old": old}, added) == {"same": "old"}
    assert find_renames({"old": old}, {"other": added["other"]}) == {}
