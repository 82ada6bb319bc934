import json
import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from indexer.common.line_diff import diff_hunks

LINES = st.lists(st.sampled_from("abcde"), max_size=12)


def changed_lines(hunks):
    return [(hunk.old_start, hunk.old_end) for hunk in hunks if not hunk.is_equal]


@given(LINES, LINES)
def test_hunks_cover_both_versions_and_alternate(old, new):
    hunks = diff_hunks(old, new)
    old_runs = [old[hunk.old_start : hunk.old_end] for hunk in hunks]
    new_runs = [new[hunk.new_start : hunk.new_end] for hunk in hunks]
    assert [line for run in old_runs for line in run] == old
    assert [line for run in new_runs for line in run] == new
    assert [hunk.is_equal for hunk in hunks] == [True] + [False, True] * (len(hunks) // 2)
    assert old_runs[::2] == new_runs[::2]


def test_each_change_among_similar_rows_is_found_alone():
    def rows(state):
        return [line for number in range(6000) for line in ("{", f"id: {number}", state, "},")]

    hunks = diff_hunks(rows("old"), rows("new"))
    assert changed_lines(hunks) == [(at, at + 1) for at in range(2, 24_000, 4)]


def test_a_file_too_long_for_a_minimal_diff_still_gets_a_close_one():
    old = ["{", "a", "}"] * 8000
    new = ["b", *old[:9000], "c", *old[9001:], "d"]
    assert changed_lines(diff_hunks(old, new)) == [(0, 0), (9000, 9001), (24_000, 24_000)]


def test_replace_all_on_similar_rows_shows_in_the_diff_as_those_rows_alone(repo, agent):
    rows = [{"id": number % 7, "state": "old"} for number in range(3000)]
    repo.write("rows.json", json.dumps(rows, indent=1))
    result = agent.use("edit_file", path="rows.json", old_text="old", new_text="new", replace_all=True)
    assert "(+3000 -3000 lines)" in result.text
    agent.end_turn()
    changed = Counter(re.findall(r"^[+-] .*", repo.mc("diff").stdout, re.M))
    assert changed == {'-  "state": "old"': 3000, '+  "state": "new"': 3000}
