"""Embeddings from an OpenAI-compatible server, so that a GPU elsewhere can do the work."""

import base64
import os
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import numpy as np
import openai

from indexer.common.errors import McError, first_line
from indexer.common.lenient_json import LenientJson
from indexer.common.network import http_client_options
from indexer.embeddings.model import Vectors, normalize

_MAX_BATCH = 32  # The default limit of some servers.
_CARD_WORDS = 60
_MAX_REASON_CHARS = 200
_REJECTION_STATUSES = (400, 413, 422, 500)  # llama.cpp answers a batch that is too large with 500.


class _BatchRejected(McError):
    """The server rejected a batch, or answered only part of it. A smaller batch may work."""


class EndpointModel:
    batch_size = 256

    def __init__(self, name: str, url: str) -> None:
        if not url:
            raise McError(
                "an `endpoint:` model needs its server's address. Run `mc config embedding_url URL`"
            )
        self._name = name
        self._url = url.rstrip("/")
        self._request_size = _MAX_BATCH
        self._optional_fields = {"encoding_format": "float"}
        base_url, _, query = self._url.partition("?")
        self._client = openai.OpenAI(
            base_url=base_url,
            api_key=os.environ.get("MC_EMBEDDING_API_KEY") or "none",
            timeout=60,
            max_retries=4,
            default_query=dict(parse_qsl(query)),
            http_client=httpx2.Client(**http_client_options(base_url)),
        )
        (probe,) = self.embed_queries(["size"])
        self.identity = f"endpoint {self._url} {name} {len(probe)}"

    def embed_cards(self, cards: list[str]) -> Vectors:
        return self._embed(self._client, [" ".join(card.split()[:_CARD_WORDS]) for card in cards])

    def embed_queries(self, queries: list[str]) -> Vectors:
        client = self._client.with_options(timeout=10, max_retries=1)  # The user is waiting.
        return self._embed(client, queries)

    def _embed(self, client: openai.OpenAI, texts: list[str]) -> Vectors:
        """Embed texts, and halve the batch size after a rejection. The new size is kept only if it works."""
        size = self._request_size
        rows: list[Any] = []
        while len(rows) < len(texts):
            batch = texts[len(rows) : len(rows) + size]
            try:
                rows += self._request(client, batch)
            except _BatchRejected:
                if len(batch) == 1:
                    raise
                size = len(batch) // 2
        self._request_size = size
        try:
            return normalize(np.array([_decode_embedding(row) for row in rows], dtype=np.float32))
        except (ValueError, TypeError) as error:
            raise McError(f"{self._url} gave no embeddings ({first_line(error)})") from None

    def _request(self, client: openai.OpenAI, texts: list[str]) -> list[Any]:
        body = {"model": self._name, "input": [text or " " for text in texts], **self._optional_fields}
        try:
            reply = LenientJson(client.post("/embeddings", body=body, cast_to=object))
        except openai.AuthenticationError:
            raise McError(f"{self._url} refused the key. Check MC_EMBEDDING_API_KEY") from None
        except (openai.OpenAIError, ValueError) as error:
            is_rejection = getattr(error, "status_code", None) in _REJECTION_STATUSES
            details = LenientJson(getattr(error, "body", None))
            reason = (details["message"].text or details.text)[:_MAX_REASON_CHARS] or first_line(error)
            if is_rejection and self._optional_fields and "encoding_format" in str(details.value):
                self._optional_fields = {}
                return self._request(client, texts)
            error_type = _BatchRejected if is_rejection else McError
            raise error_type(f"{self._url} gave no embeddings ({reason})") from None
        # The sort is stable, so items without an index keep their order.
        items = sorted(reply["data"], key=lambda item: item["index"].count)
        rows = [item["embedding"].value for item in items if item["embedding"]]
        if len(rows) != len(texts):
            raise _BatchRejected(f"{self._url} gave no embeddings ({len(rows)} came for {len(texts)} texts)")
        return rows


def _decode_embedding(embedding: Any) -> Any:
    """Decode a list of numbers, or their bytes in base64."""
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding, validate=True), dtype="<f4")
    return np.array(embedding, dtype=np.float32).reshape(len(embedding))
