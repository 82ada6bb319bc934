"""Any sentence-transformers model, by name or folder. It runs on a GPU if there is one."""

import hashlib
import threading
from typing import Any

from indexer.common.errors import McError, first_line
from indexer.common.workers import report_download
from indexer.embeddings.hub import trust_extra_ca_bundles
from indexer.embeddings.model import Vectors, normalize

_CARD_TOKENS = 96
_QUERY_TOKENS = 256


class TransformerModel:
    def __init__(self, name: str) -> None:
        self._model = _load(name)
        is_on_cpu = self._model.device.type == "cpu"
        self.batch_size = 16 if is_on_cpu else 512
        if is_on_cpu:
            self._model.float()  # Most processors emulate 16-bit floats, which is several times slower.
        self._lock = threading.Lock()  # Cards and queries set different lengths on the same model.
        self._max_tokens = self._model.max_seq_length or _QUERY_TOKENS
        # The name does not identify the weights: a folder can be retrained, and a hub model revised.
        fingerprint = hashlib.sha256(f"{self._model} {self._model.prompts}".encode())
        for weights in self._model.parameters():
            sample = weights.detach().flatten()[:: max(weights.numel() // 1000, 1)]
            fingerprint.update(sample.float().cpu().numpy().tobytes())
        self.identity = f"sentence-transformers {fingerprint.hexdigest()[:32]} {_CARD_TOKENS}"

    def embed_cards(self, cards: list[str]) -> Vectors:
        with self._lock:
            self._model.max_seq_length = min(self._max_tokens, _CARD_TOKENS)
            rows = self._model.encode_document(cards, batch_size=len(cards), show_progress_bar=False)
        return normalize(rows)

    def embed_queries(self, queries: list[str]) -> Vectors:
        with self._lock:
            self._model.max_seq_length = min(self._max_tokens, _QUERY_TOKENS)
            rows = self._model.encode_query(queries, show_progress_bar=False)
        return normalize(rows)


def _load(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise McError(
            f"the model {name} needs the sentence-transformers extra. In mc's source folder, run "
            "`pipx install --force '.[sentence-transformers]'`"
        ) from None
    try:
        return SentenceTransformer(name, local_files_only=True)
    except Exception:
        report_download(0, 0)
    try:
        trust_extra_ca_bundles()
        return SentenceTransformer(name)
    except Exception as error:
        raise McError(
            f"the model {name} could not be loaded ({first_line(error)}). "
            "Give a name on huggingface.co or a folder"
        ) from None
