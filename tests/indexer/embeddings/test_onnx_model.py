import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest
from huggingface_hub import constants

from indexer.common.roots import DEFAULT_EMBEDDING_MODEL
from indexer.common.settings import Settings
from indexer.embeddings.worker import load_model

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


def test_a_new_revision_upstream_changes_nothing(tmp_path, monkeypatch):
    identity = load_model(DEFAULT_EMBEDDING_MODEL, Settings()).identity
    name = f"models--{DEFAULT_EMBEDDING_MODEL.replace('/', '--')}"
    cached = shutil.copytree(Path(constants.HF_HUB_CACHE, name), tmp_path / name)
    newer = cached / "snapshots" / ("f" * 40)
    (newer / "onnx").mkdir(parents=True)
    (newer / "onnx/model_quantized.onnx").write_text("other weights")
    (cached / "refs").mkdir(exist_ok=True)
    (cached / "refs/main").write_text(newer.name)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert load_model(DEFAULT_EMBEDDING_MODEL, Settings()).identity == identity
