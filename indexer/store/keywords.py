"""BM25 over chunks and over whole files, in tantivy. Queries are built from terms, never parsed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import log
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from indexer.common.errors import CorruptStoreError
from indexer.store.runs import RUNS, TOO_LONG, run_patterns


@contextmanager
def failures_as_damage() -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # A Rust panic is no `Exception`.
        if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
            raise CorruptStoreError(f"the keyword index failed ({error})") from None
        raise


class TermIndex:
    """Documents with an id, the id of their file, and fields of ready-made terms, as of one commit."""

    def __init__(self, schema: tantivy.Schema, searcher: tantivy.Searcher) -> None:
        self._schema = schema
        self._searcher = searcher

    def __len__(self) -> int:
        return self._searcher.num_docs

    @failures_as_damage()
    def search(
        self, field: str, weights: Mapping[str, float], limit: int, files: Collection[int] | None = None
    ) -> dict[int, float]:
        """The best documents' ids and scores, best first."""
        queries = [Query.boost_query(self._term(field, term), weight) for term, weight in weights.items()]
        return self._best(queries, limit, files)

    @failures_as_damage()
    def coverage(
        self, field: str, wanted: Iterable[str], limit: int, files: Collection[int] | None = None
    ) -> dict[int, float]:
        """The share of the terms that each document has, a rare term counting for more."""
        rarity = {term: self.rarity(field, term) for term in wanted}
        total = sum(rarity.values()) or 1
        queries = [
            Query.const_score_query(self._term(field, term), weight / total)
            for term, weight in rarity.items()
        ]
        return self._best(queries, limit, files)

    def holders(self, field: str, term: str, files: Collection[int]) -> list[int]:
        """The documents of these files that have a term. For an index with one document a file."""
        return (
            list(self.search(field, {term: 1}, len(files) + 1, files)) if self.frequency(field, term) else []
        )

    @failures_as_damage()
    def may_hold(self, text: str) -> set[int] | None:
        """The documents whose runs allow them this text, in any letter case. None rules none out."""
        clauses = [
            (
                Occur.Must,
                Query.regex_query(self._schema, RUNS, pattern) if "." in pattern else self._run(pattern),
            )
            for pattern in run_patterns(text)
        ]
        if not clauses:
            return None
        return set(self._best([Query.boolean_query(clauses), self._run(TOO_LONG)], len(self) + 1, None))

    def rarity(self, field: str, term: str) -> float:
        return log(1 + len(self) / max(self.frequency(field, term), 1))

    def frequency(self, field: str, term: str) -> int:
        return self._searcher.doc_freq(field, term)

    def _term(self, field: str, term: str) -> Query:
        return Query.term_query(self._schema, field, term, "freq")

    def _run(self, run: str) -> Query:
        return Query.term_query(self._schema, RUNS, run, "basic")

    def _best(self, alternatives: list[Query], limit: int, files: Collection[int] | None) -> dict[int, float]:
        query = Query.boolean_query([(Occur.Should, alternative) for alternative in alternatives])
        if files is not None:
            among = Query.const_score_query(Query.term_set_query(self._schema, "file", list(files)), 0.0)
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, among)])
        hits = self._searcher.search(query, limit, count=False).hits
        ids = self._searcher.fast_field_values("id", [address for _, address in hits])
        return {int(found or 0): score for found, (score, _) in zip(ids, hits, strict=True)}


class Keywords(NamedTuple):
    """The two keyword indexes: one of chunks, and one of whole files."""

    chunks: TermIndex
    files: TermIndex
