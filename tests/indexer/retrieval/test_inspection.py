import pytest

from indexer.api import GetSignals
from indexer.retrieval.inspection import raw_signals
from indexer.retrieval.weights import FILE_WEIGHTS


def test_raw_signals_times_weights_are_the_search_score(repo, index, find):
    repo.write("billing/invoice.py", "def parse_invoice(text):\n    return text\n")
    score = find("parse an invoice")[0]["score"]
    signals = raw_signals(index, GetSignals("parse an invoice"))["files"][0]["signals"]
    assert sum(FILE_WEIGHTS["question"][name] * value for name, value in signals.items()) == pytest.approx(
        score, abs=0.01
    )
