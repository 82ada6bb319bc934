"""The measures and the fitting, on cases small enough to work out by hand."""

from math import log2

import pytest

from benchmarks.datasets import Target
from benchmarks.fit import Problem
from benchmarks.metrics import accuracy, coverage, ndcg
from indexer.api import GetSignals
from indexer.retrieval.inspection import raw_signals
from indexer.retrieval.weights import FILE_WEIGHTS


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


def test_fitting_finds_the_signal_that_tells():
    files = [hit("a.py", signals={"bad": 1}), hit("b.py", signals={"good": 1})]
    records = [{"repository": name, "files": files, "targets": [Target("b.py")]} for name in "xy"]
    good, bad, held = Problem(records, "files", {"good": 1, "bad": 1, "held": 7}, {"held"}).fit()
    assert good > 0 > bad and held == 7


def test_raw_signals_times_weights_are_the_search_score(repo, index, find):
    repo.write("billing/invoice.py", "def parse_invoice(text):\n    return text\n")
    score = find("parse an invoice")[0]["score"]
    signals = raw_signals(index, GetSignals("parse an invoice"))["files"][0]["signals"]
    assert sum(FILE_WEIGHTS["question"][name] * value for name, value in signals.items()) == pytest.approx(
        score, abs=0.01
    )
