"""The built-in model, with the weights that ship."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.common.errors import McError
from indexer.embeddings.static_model import WEIGHTS_FILE, BagTokenizer, Fields, StaticModel
from indexer.parsing.cards import make_card
from indexer.protocol import BuildIndex

MODEL = StaticModel()


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_any_text_gets_a_unit_vector_that_its_batch_does_not_change(texts):
    for embed in (MODEL.embed_cards, MODEL.embed_queries):
        rows = embed(texts)
        assert np.allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-3)
        assert np.allclose(rows, np.concatenate([embed([text]) for text in texts]), atol=1e-5)


def test_a_card_splits_into_the_fields_that_it_was_made_of():
    card = make_card("web.v2/cart.py", ["Cart.addItem"], "total: price.net", is_file_header=False)
    fields = [field.split() for field in Fields.of_card(card)]
    assert fields == [["web", "v", "2", "cart"], ["cart", "add", "item"], ["total", "price", "net"], [], []]


def test_repeats_and_long_fields_count_less_than_in_proportion():
    bags = BagTokenizer(["[UNK]", "tax", "##es", "rate"]).bags([Fields(path="taxes", body="Raté " * 16)])
    assert (bags.tokens.tolist(), bags.fields.tolist()) == ([1, 2, 3], [0, 0, 2])
    assert np.allclose(bags.weights, [0.5**0.5, 0.5**0.5, 2])


def test_a_query_finds_code_that_shares_no_word_with_it():
    names = {"erase a folder": "remove_directory", "pause briefly": "sleep_ms", "sign in": "check_password"}
    cards = MODEL.embed_cards([make_card("a.py", [name], name, False) for name in names.values()])
    assert (MODEL.embed_queries(list(names)) @ cards.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_a_damaged_file_is_named(tmp_path):
    damaged = tmp_path / "weights.npz"
    damaged.write_bytes(WEIGHTS_FILE.read_bytes()[:100_000])
    with pytest.raises(McError, match=r"weights\.npz cannot be read .* Install mc again"):
        StaticModel(damaged)


def test_a_question_is_expanded_with_the_codes_own_words(repo):
    repo.write("a.py", "def run(job):\n    job.clear()\n")
    repo.write("b.py", "def run(job):\n    job.print()\n")
    repo.client.ask(BuildIndex())
    best, *others = repo.search("erase the job", mode="hybrid", explain=True)
    assert (best["path"], "related" in best["signals"]) == ("a.py", True)
    assert not any("related" in hit["signals"] for hit in others)
    assert not any(
        "related" in hit["signals"] for hit in repo.search("erase the job", "keyword", explain=True)
    )
