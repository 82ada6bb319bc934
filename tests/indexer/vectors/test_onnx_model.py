from random import Random

import numpy as np
import pytest

from indexer.base.roots import DEFAULT_EMBEDDING_MODEL
from indexer.base.settings import Settings
from indexer.vectors.models import load_model

WORDS = ["invoice", "berth", "crane", "tariff", "vessel", "retry", "password", "cache", "socket", "thread"]


@pytest.mark.parametrize("count", [1, 2, 17, 41])
def test_each_card_gets_its_own_vector_however_the_batch_is_shared_out(count):
    model = load_model(DEFAULT_EMBEDDING_MODEL, Settings())
    random = Random(count)
    cards = [" ".join(random.choices(WORDS, k=random.randint(3, 50))) for _ in range(count)]
    alone = np.concatenate([model.embed_cards([card]) for card in cards])
    similarity = model.embed_cards(cards) @ alone.T
    assert similarity.argmax(axis=1).tolist() == list(range(count))
    assert similarity.diagonal().min() > 0.97  # The model rounds to the range of each run.
