"""The measures, on cases small enough to work out by hand."""

from math import log2

import pytest

from benchmarks.quality.datasets import Target
from benchmarks.quality.metrics import accuracy, coverage, is_pointed_to, is_shown, ndcg


def hit(path, start=1, end=9, **more):
    return {"path": path, "start_line": start, "end_line": end, **more}


def test_a_repeat_uses_a_rank_and_earns_nothing():
    results = [hit("a.py"), hit("a.py", 10, 19), hit("b.py")]
    assert ndcg(results, [Target("src/a.py"), Target("b.py")]) == pytest.approx(1.5 / (1 + 1 / log2(3)))
    assert ndcg(results, [Target("a.py", 12, 13)]) == pytest.approx(1 / log2(3))
    assert ndcg(results, [Target("data.py")]) == 0
    assert [accuracy(results, [Target("b.py")], k) for k in (1, 2)] == [0, 1]


def test_coverage_ends_at_12000_characters():
    passage = hit("a.py", 1, 200, text=("x" * 99 + "\n") * 200)
    assert coverage([passage], [Target("a.py", 120, 120), Target("a.py", 150, 150)]) == 0.5


def test_a_span_is_shown_by_half_of_one_place_and_named_by_a_short_pointer():
    span = [Target("a.py", 1, 10), Target("b.py", 1, 10)]
    assert is_shown([hit("a.py", 1, 2), hit("a.py", 8, 30)], span)
    assert not is_shown([hit("a.py", 1, 4), hit("a.py", 1, 4), hit("b.py", 1, 4)], span)
    assert is_pointed_to([hit("b.py", 10, 209)], span) and not is_pointed_to([hit("b.py", 10, 210)], span)
