"""Fits the token table to pairs of a query and a card, with sentence-transformers."""

from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.base.modules import InputModule
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

from indexer.common.batching import batches
from indexer.embeddings.static_model import BagTokenizer, Fields

BASE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_DIMENSIONS = 256
_SMOOTHING = 0.001  # A token with this frequency starts at half the length of a rare one.
_EPOCHS = 2
_BATCH_SIZE = 1024
_LEARNING_RATE = 0.03
_START_SHARE = 0.5  # Averaging with the start keeps the everyday English that the pairs lack.


class TokenTable(InputModule):
    """`StaticModel`, with gradients."""

    def __init__(self, vocabulary: Sequence[str], rows: torch.Tensor) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.bag_tokenizer = BagTokenizer(vocabulary)
        self.table = torch.nn.EmbeddingBag.from_pretrained(
            rows, freeze=False, mode="sum", include_last_offset=True
        )
        self.field_weights = torch.nn.Parameter(torch.ones(len(Fields._fields)))

    def preprocess(self, inputs: list[str], task: str | None = None, **_: Any) -> dict[str, torch.Tensor]:
        bags = self.bag_tokenizer.bags(map(Fields.of_query if task == "query" else Fields.of_card, inputs))
        tokens, *others = map(torch.from_numpy, bags)
        return dict(zip(["input_ids", "fields", "weights", "offsets"], [tokens, *others], strict=True))

    def forward(self, features: dict[str, torch.Tensor], **_: Any) -> dict[str, torch.Tensor]:
        weights = features["weights"] * self.field_weights.index_select(0, features["fields"])
        vectors = self.table(features["input_ids"], features["offsets"], weights)
        return features | {"sentence_embedding": vectors}

    def save(self, output_path: str, *_: Any, **__: Any) -> None:
        """Write the file that `StaticModel` reads, with the rows in int8."""
        rows = self.table.weight.detach().numpy()
        scales = np.abs(rows).max(axis=1) / 127
        np.savez(
            output_path,
            table=np.rint(rows / scales[:, None]).astype(np.int8),
            scales=scales,
            field_weights=self.field_weights.detach().numpy(),
            vocabulary=np.frombuffer("\n".join(self.vocabulary).encode(), np.uint8),
        )


def distill() -> TokenTable:
    """Start each row as the base model's vector for that token alone, reduced by PCA."""
    base = SentenceTransformer(BASE_MODEL, device="cpu")
    tokenizer = base.tokenizer
    ids = range(len(tokenizer))
    inputs = torch.tensor([[tokenizer.cls_token_id, token, tokenizer.sep_token_id] for token in ids])
    with torch.no_grad():
        states = [base[0].auto_model(batch).last_hidden_state.mean(dim=1) for batch in inputs.split(1024)]
    rows = torch.cat(states)
    rows -= rows.mean(dim=0)
    _, axes = torch.linalg.eigh(rows.T @ rows)  # The principal ones come last.
    return TokenTable(tokenizer.convert_ids_to_tokens(ids), rows @ axes[:, -_DIMENSIONS:])


def train(table: TokenTable, queries: list[str], cards: list[str], seed: int) -> None:
    """Minimize symmetric InfoNCE: each query must find its card within a batch, and each card its query."""
    _shorten_frequent_rows(table, queries, cards)
    start = table.table.weight.detach().clone()
    model = SentenceTransformer(modules=[table], device="cpu")
    loss = MultipleNegativesRankingLoss(
        model, directions=("query_to_doc", "doc_to_query"), partition_mode="per_direction"
    )
    with TemporaryDirectory() as scratch:
        arguments = SentenceTransformerTrainingArguments(
            output_dir=scratch,
            num_train_epochs=_EPOCHS,
            per_device_train_batch_size=_BATCH_SIZE,
            learning_rate=_LEARNING_RATE,
            max_grad_norm=0,
            router_mapping={"query": "query", "card": "document"},
            seed=seed,
            use_cpu=True,
            save_strategy="no",
            report_to="none",
            logging_steps=50,
        )
        dataset = Dataset.from_dict({"query": queries, "card": cards})
        SentenceTransformerTrainer(model, arguments, dataset, loss=loss).train()
    table.table.weight.data.lerp_(start, _START_SHARE)


def _shorten_frequent_rows(table: TokenTable, queries: list[str], cards: list[str]) -> None:
    """Apply smooth inverse frequency weights."""
    counts = torch.zeros(len(table.vocabulary))
    for task, texts in {"query": queries, "document": cards}.items():
        for batch in batches(texts, _BATCH_SIZE):
            counts += table.preprocess(list(batch), task)["input_ids"].bincount(minlength=len(counts))
    table.table.weight.data *= (_SMOOTHING / (_SMOOTHING + counts / counts.sum()))[:, None]
