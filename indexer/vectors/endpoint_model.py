"""Embeddings from an OpenAI-compatible server, so that a GPU elsewhere can do the work."""

import os

import numpy as np
import openai

from indexer.base.errors import McError, first_line
from indexer.vectors.models import Vectors, normalised

_BATCH = 32  # The most that some servers take by default.


class EndpointModel:
    def __init__(self, name: str, url: str) -> None:
        if not url:
            raise McError(
                "an `endpoint:` model needs its server's address. Run `mc config embedding_url URL`"
            )
        self._name = name
        self._url = url.rstrip("/")
        key = os.environ.get("MC_EMBEDDING_API_KEY") or "none"
        self._client = openai.OpenAI(base_url=self._url, api_key=key, timeout=60, max_retries=4)
        (probe,) = self.embed_queries(["size"])
        self.identity = f"endpoint {self._url} {name} {len(probe)}"

    def embed_cards(self, cards: list[str]) -> Vectors:
        starts = range(0, len(cards), _BATCH)
        return np.concatenate([self._embed(self._client, cards[start : start + _BATCH]) for start in starts])

    def embed_queries(self, queries: list[str]) -> Vectors:
        impatient = self._client.with_options(timeout=10, max_retries=1)  # Someone is waiting.
        return self._embed(impatient, queries)

    def _embed(self, client: openai.OpenAI, texts: list[str]) -> Vectors:
        try:
            data = client.embeddings.create(
                model=self._name, input=[text or " " for text in texts], encoding_format="float"
            ).data
            by_index = {item.index: item.embedding for item in data}
            return normalised(np.array([by_index[index] for index in range(len(texts))], dtype=np.float32))
        except openai.AuthenticationError:
            raise McError(f"{self._url} refused the key. Check MC_EMBEDDING_API_KEY") from None
        except (openai.OpenAIError, ValueError, TypeError, AttributeError, KeyError) as error:
            raise McError(f"{self._url} gave no embeddings ({first_line(error)})") from None
