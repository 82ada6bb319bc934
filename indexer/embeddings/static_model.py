"""The built-in model: a table with one row for each token, which `benchmarks.training` fits on code.

A text has *fields*. Its vector is the sum of its tokens' rows, weighted by their counts and their fields.
"""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from indexer.common.errors import McError, first_line, raise_if_transient
from indexer.common.text import digest
from indexer.embeddings.model import Vectors, normalize

WEIGHTS_FILE = Path(__file__).with_name("builtin") / "weights.npz"
_UNKNOWN_TOKEN = "[UNK]"
_MAX_SIMILAR_WORDS = 20
_MIN_WORD_SIMILARITY = 0.4


class Fields(NamedTuple):
    """A card has the first three, and a query the others."""

    path: str = ""
    names: str = ""
    body: str = ""
    title: str = ""
    details: str = ""

    @classmethod
    def of_card(cls, card: str) -> "Fields":
        path, _, rest = card.partition(":")
        names, _, body = rest.partition(".")
        return cls(path, names, body)

    @classmethod
    def of_query(cls, query: str) -> "Fields":
        title, _, details = query.partition("\n")
        return cls(title=title, details=details)


class Bags(NamedTuple):
    """The distinct tokens of each field of several texts, in flat arrays."""

    tokens: NDArray[np.int64]
    fields: NDArray[np.int64]
    weights: NDArray[np.float32]
    offsets: NDArray[np.int64]  # Where each text starts, and then where the last one ends.


class BagTokenizer:
    """Turns texts into weighted WordPiece tokens, for both training and inference."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        ids = {token: position for position, token in enumerate(vocabulary)}
        tokenizer = Tokenizer(models.WordPiece(ids, unk_token=_UNKNOWN_TOKEN))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._word_tokens = lru_cache(maxsize=100_000)(lambda word: tokenizer.encode(word).ids)
        self._unknown = ids[_UNKNOWN_TOKEN]

    def bags(self, texts: Iterable[Fields]) -> Bags:
        """Weigh a token by the square root of its count, over the square root of its field's sum of those."""
        counters = [counter for text in texts for counter in self._count_tokens(text)]
        lengths = np.array([len(counter) for counter in counters])
        owners = np.repeat(np.arange(len(counters)), lengths)
        weights = np.sqrt(np.fromiter(chain.from_iterable(map(Counter.values, counters)), np.float32))
        weights /= np.sqrt(np.bincount(owners, weights))[owners]
        field_count = len(Fields._fields)
        offsets = np.concatenate([[0], lengths.cumsum()])[::field_count]
        return Bags(np.fromiter(chain(*counters), np.int64), owners % field_count, weights, offsets)

    def _count_tokens(self, text: Fields) -> list[Counter[int]]:
        counters = [Counter(chain.from_iterable(map(self._word_tokens, field.split()))) for field in text]
        if not any(counters):  # Every text needs a unit vector.
            counters[0][self._unknown] = 1
        return counters


class StaticModel:
    batch_size = 20_000

    def __init__(self, file: Path = WEIGHTS_FILE) -> None:
        try:
            data = file.read_bytes()
            arrays = np.load(io.BytesIO(data))
            self._table = arrays["table"]  # In int8, to be multiplied by each row's scale.
            self._scales = arrays["scales"]
            self._field_weights = arrays["field_weights"]
            self._vocabulary = arrays["vocabulary"].tobytes().decode().split("\n")
        except Exception as error:
            raise_if_transient(error, "the embedding model")
            raise McError(f"{file} cannot be read ({first_line(error)}). Install mc again") from None
        self._tokenizer = BagTokenizer(self._vocabulary)
        self.identity = f"static {digest(data)}"
        self.similar_words = lru_cache(maxsize=10_000)(self._similar_words)

    def embed_cards(self, cards: list[str]) -> Vectors:
        return self._embed(map(Fields.of_card, cards))

    def embed_queries(self, queries: list[str]) -> Vectors:
        return self._embed(map(Fields.of_query, queries))

    def _similar_words(self, word: str) -> dict[str, float]:
        """Return the nearest words of the vocabulary with their cosine similarity, best first."""
        words, rows = self._whole_words
        similarities = rows @ self.embed_queries([word])[0]
        close = np.flatnonzero(similarities > _MIN_WORD_SIMILARITY)
        best = close[np.argsort(-similarities[close])[:_MAX_SIMILAR_WORDS]]
        return {words[row]: float(similarities[row]) for row in best}

    @cached_property
    def _whole_words(self) -> tuple[list[str], Vectors]:
        ids = {token: row for row, token in enumerate(self._vocabulary) if token.isalpha() and len(token) > 2}
        return list(ids), normalize(self._table[list(ids.values())].astype(np.float32))

    def _embed(self, texts: Iterable[Fields]) -> Vectors:
        tokens, fields, weights, offsets = self._tokenizer.bags(texts)
        weights *= self._field_weights[fields] * self._scales[tokens]
        spans = map(slice, offsets, offsets[1:])
        return normalize(np.array([weights[span] @ self._table[tokens[span]] for span in spans]))
