import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest
from huggingface_hub import constants

from indexer.common.settings import Settings
from indexer.embeddings.worker import load_model
from tests.support.repo import free_port

MINILM = "Xenova/all-MiniLM-L6-v2"
WORDS = ["invoice", "berth", "crane", "tariff", "vessel", "retry", "password", "cache", "socket", "thread"]


@pytest.mark.parametrize("count", [1, 2, 17, 41])
def test_each_card_gets_its_own_vector_however_the_batch_is_shared_out(count):
    model = load_model(MINILM, Settings())
    random = Random(count)
    cards = [" ".join(random.choices(WORDS, k=random.randint(3, 50))) for _ in range(count)]
    alone = np.concatenate([model.embed_cards([card]) for card in cards])
    similarity = model.embed_cards(cards) @ alone.T
    assert similarity.argmax(axis=1).tolist() == list(range(count))
    assert similarity.diagonal().min() > 0.97  # The model rounds to the range of each run.


def test_a_new_revision_upstream_changes_nothing(tmp_path, monkeypatch):
    identity = load_model(MINILM, Settings()).identity
    name = f"models--{MINILM.replace('/', '--')}"
    cached = shutil.copytree(Path(constants.HF_HUB_CACHE, name), tmp_path / name)
    newer = cached / "snapshots" / ("f" * 40)
    (newer / "onnx").mkdir(parents=True)
    (newer / "onnx/model_quantized.onnx").write_text("other weights")
    (cached / "refs").mkdir(exist_ok=True)
    (cached / "refs/main").write_text(newer.name)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert load_model(MINILM, Settings()).identity == identity


def test_a_root_that_names_minilm_keeps_it_offline_until_it_names_the_builtin_model(repo):
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.write("tax.py", "def value_added_tax(price): ...\n")
    assert repo.json("index")["embedding_model"] == "builtin"
    assert repo.json("index", "--embedding-model", MINILM)["embedded"] == 2
    repo.mc("stop")
    state = repo.json("index", env={"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"})
    assert state.items() >= {"embedding_model": MINILM, "pending_vectors": 0}.items()
    assert repo.found("greet a new customer", mode="vector")[0] == "mail.py"
    assert repo.json("index", "--embedding-model", "builtin")["embedding_model"] == "builtin"
    assert repo.found("greet a new customer", mode="vector")[0] == "mail.py"
