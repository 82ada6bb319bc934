"""Embeddings from an OpenAI-compatible server."""

import base64

import numpy as np
import pytest

from indexer.common.errors import McError
from indexer.common.roots import DEFAULT_EMBEDDING_MODEL
from indexer.common.settings import Settings
from indexer.embeddings.endpoint_model import EndpointModel
from indexer.embeddings.worker import load_model
from tests.support.model import Http
from tests.support.repo import functions


def test_embeddings_from_an_endpoint_are_batched_and_retried(repo, model, monkeypatch):
    real = load_model(DEFAULT_EMBEDDING_MODEL, Settings())
    batches = []

    def embed(request):
        batches.append(len(request["input"]))
        if len(batches) == 3:
            return Http(503, {"error": "busy"})
        rows = [
            {"index": at, "embedding": row.tolist()}
            for at, row in enumerate(real.embed_cards(request["input"]))
        ]
        return Http(200, {"data": rows[::-1]})

    model.default = embed
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.write("steps.py", functions(100))
    assert "embedding_url" in repo.mc("index", "--embedding-model", "endpoint:mini", status=1).stderr
    monkeypatch.setenv("MC_EMBEDDING_URL", model.url)
    monkeypatch.setenv("MC_EMBEDDING_API_KEY", "made-up-key")
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another")
    repo.mc("index", "--embedding-model", "endpoint:mini")
    assert repo.found("greet a new customer by mail", mode="vector")[0] == "mail.py"
    assert max(batches) == 32 and sum(batches) - batches[2] == 101 + 2
    assert {headers["Authorization"] for headers in model.headers} == {"Bearer made-up-key"}


def rows_for(request):
    return [{"embedding": [len(text), 1]} for text in request["input"]]


@pytest.mark.parametrize(
    "answer",
    [
        lambda request, rows: Http(400, {"error": "batch size is invalid"}) if len(rows) > 10 else rows,
        lambda request, rows: Http(413, "") if len(rows) > 1 else rows,
        lambda request, rows: rows[:10],
        lambda request, rows: [row | {"index": None} for row in rows],
        lambda request, rows: [row | {"index": str(at)} for at, row in enumerate(rows)][::-1],
        lambda request, rows: [
            {"embedding": base64.b64encode(np.float32(row["embedding"])).decode()} for row in rows
        ],
        lambda request, rows: (
            Http(400, {"error": "encoding_format is unknown"}) if "encoding_format" in request else rows
        ),
    ],
    ids=["ten at most", "one at most", "cut to ten", "no index", "quoted index", "base64", "refused field"],
)
def test_a_sloppy_server_gives_each_text_its_own_vector(model, answer):
    def embed(request):
        rows = answer(request, rows_for(request))
        return rows if isinstance(rows, Http) else Http(200, {"data": rows})

    model.default = embed
    endpoint = EndpointModel("mini", f"{model.url}?api-version=1")
    vectors = endpoint.embed_cards(["x" * length for length in range(1, 41)])
    assert np.allclose(vectors[:, 0] / vectors[:, 1], range(1, 41))
    before = len(model.requests)
    endpoint.embed_cards(["x"] * 32)
    assert sum(len(request["input"]) for request in model.requests[before:]) == 32
    assert set(model.visits) == {"/v1/embeddings?api-version=1"}


@pytest.mark.parametrize(
    "body", [{"data": None}, None, {"data": [{"embedding": "?"}]}, {"data": [{"embedding": 5}]}]
)
def test_a_reply_without_embeddings(model, body):
    model.default = Http(200, body)
    with pytest.raises(McError, match="gave no embeddings"):
        EndpointModel("mini", model.url)
