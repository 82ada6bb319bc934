"""Embeddings from an OpenAI-compatible server."""

from indexer.base.roots import DEFAULT_EMBEDDING_MODEL
from indexer.vectors.onnx_model import OnnxModel
from tests.support.model import Http
from tests.support.repo import functions


def test_embeddings_from_an_endpoint_are_batched_and_retried(repo, model, monkeypatch):
    real = OnnxModel(DEFAULT_EMBEDDING_MODEL)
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
