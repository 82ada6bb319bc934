"""The keyword index: BM25 over chunks and over whole files, in tantivy.

Queries are built from terms and never parsed, because tantivy's parser rejects input such as `foo(bar`.

A commit waits for the disk many times, which takes longer than all the rest of a save. So a few recent
documents are searched in memory until the writer is idle.
"""

import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from math import log
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from indexer.common.errors import CorruptStoreError
from indexer.storage.records import ParsedFile
from indexer.storage.terms import BM25_K1, OVERSIZED_TOKEN, bm25_tf, raw_token_patterns, terms

KEYWORDS_FOLDER = "keywords"
_RAW_TOKENS_FIELD = "raw_tokens"
_WRITER_HEAP_BYTES = 200_000_000
_EXPLAINED_VALUE = re.compile(r'"value": ([^,]+),\s*"description": "(\w+),')
_MAX_CHANGES_IN_MEMORY = 1000  # Documents.
_MIN_COMMITTED_DOCUMENTS = 100  # With fewer, a single save changes BM25's statistics too much.
# A build commits whenever the index has grown by this fraction. Tantivy would merge segments of equal size,
# which doubles its work.
_GROWTH_PER_COMMIT = 0.25


@contextmanager
def _errors_as_damage() -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # A Rust panic is not an `Exception`.
        if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
            raise CorruptStoreError(f"the keyword index failed ({error})") from None
        raise


class _Posting(NamedTuple):
    document: int
    occurrences: int
    length: int  # Of the document's field, in terms.


class _AddedFile:
    """The documents of a file that tantivy has not committed. A field is inverted when it is first searched."""

    def __init__(self, documents: Mapping[int, Mapping[str, str]]) -> None:
        self._documents = documents
        self._postings: dict[str, dict[str, list[_Posting]]] = {}  # By field, then by term.

    def postings(self, field: str, term: str) -> Sequence[_Posting]:
        if field not in self._postings:
            postings = defaultdict(list)
            for document, fields in self._documents.items():
                words = fields[field].split()
                for word, count in Counter(words).items():
                    postings[word].append(_Posting(document, count, len(words)))
            self._postings[field] = postings
        return self._postings[field].get(term, ())


@dataclass
class TermIndex:
    """One commit of a tantivy index, and the changes since. A document has an id, a file and fields of terms."""

    _schema: tantivy.Schema
    searcher: tantivy.Searcher
    added: dict[int, _AddedFile]  # By file id.
    added_count: int  # Of documents.
    removed: set[int]  # Ids of the searcher's documents.

    def __len__(self) -> int:
        return self.searcher.num_docs - len(self.removed) + self.added_count

    @property
    def changes(self) -> int:
        return len(self.removed) + self.added_count

    def copy(self) -> "TermIndex":
        return replace(self, added=dict(self.added), removed=set(self.removed))

    @_errors_as_damage()
    def search(
        self, field: str, weights: Mapping[str, float], limit: int, files: Collection[int] | None = None
    ) -> dict[int, float]:
        """Return the BM25 score of the best documents by id, best first."""
        queries = [
            Query.boost_query(self._term_query(field, term), weight) for term, weight in weights.items()
        ]
        added = self._score_added(field, weights, files)
        return _best(self._top_documents(queries, limit, files) | added, limit)

    @_errors_as_damage()
    def coverage(
        self, field: str, query_terms: Iterable[str], limit: int, files: Collection[int] | None = None
    ) -> dict[int, float]:
        """Return the share of the terms that each of the best documents contains, weighted by IDF."""
        idfs = {term: self.idf(field, term) for term in query_terms}
        total = sum(idfs.values()) or 1
        queries = [
            Query.const_score_query(self._term_query(field, term), idf / total) for term, idf in idfs.items()
        ]
        added: dict[int, float] = defaultdict(float)
        for term, idf in idfs.items():
            for posting in self._added_postings(field, term, files):
                added[posting.document] += idf / total
        return _best(self._top_documents(queries, limit, files) | added, limit)

    def files_with_term(self, field: str, term: str, files: Collection[int]) -> list[int]:
        """Return those of the files that contain a term. This is only for the index of whole files."""
        if not self.frequency(field, term):
            return []
        return list(self.search(field, {term: 1}, len(files) + 1, files))

    @_errors_as_damage()
    def may_contain(self, text: str) -> set[int] | None:
        """Return the files whose raw tokens allow the text in any letter case, or None for all files."""
        clauses = [(Occur.Must, self._raw_token_query(pattern)) for pattern in raw_token_patterns(text)]
        if not clauses:
            return None
        alternatives = [Query.boolean_query(clauses), self._raw_token_query(OVERSIZED_TOKEN)]
        return {*self._top_documents(alternatives, len(self) + 1, None), *self.added}

    def idf(self, field: str, term: str) -> float:
        return log(1 + len(self) / max(self.frequency(field, term), 1))

    def frequency(self, field: str, term: str) -> int:
        """Count the documents that contain a term."""
        return self.searcher.doc_freq(field, term) + len(self._added_postings(field, term, None))

    def _added_postings(self, field: str, term: str, files: Collection[int] | None) -> list[_Posting]:
        in_scope = (added for file, added in self.added.items() if files is None or file in files)
        return [posting for added in in_scope for posting in added.postings(field, term)]

    def _score_added(
        self, field: str, weights: Mapping[str, float], files: Collection[int] | None
    ) -> dict[int, float]:
        """Score the uncommitted documents with the statistics that tantivy uses for the committed ones."""
        postings = {term: self._added_postings(field, term, files) for term in weights}
        lengths = [posting.length for found in postings.values() for posting in found]
        if not lengths:
            return {}
        size, average_length = self._statistics(field, weights) or (len(self), fmean(lengths))
        scores: dict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            idf = log((size + 1) / ((self.searcher.doc_freq(field, term) or 1) + 0.5))
            for document, count, length in postings[term]:
                scores[document] += weight * idf * (BM25_K1 + 1) * bm25_tf(count, length / average_length)
        return scores

    def _statistics(self, field: str, query_terms: Iterable[str]) -> tuple[float, float] | None:
        """Return the number of documents and their average length. Tantivy gives them only to explain a hit."""
        for term in query_terms:
            query = self._term_query(field, term)
            for _, address in self.searcher.search(query, 1, count=False).hits:
                explanation = query.explain(self.searcher, address).to_json()
                values = {name: float(value) for value, name in _EXPLAINED_VALUE.findall(explanation)}
                return values["N"], values["avgdl"]
        return None

    def _term_query(self, field: str, term: str) -> Query:
        return Query.term_query(self._schema, field, term, "freq")

    def _raw_token_query(self, pattern: str) -> Query:
        if "." in pattern:
            return Query.regex_query(self._schema, _RAW_TOKENS_FIELD, pattern)
        return Query.term_query(self._schema, _RAW_TOKENS_FIELD, pattern, "basic")

    def _top_documents(
        self, alternatives: list[Query], limit: int, files: Collection[int] | None
    ) -> dict[int, float]:
        query = Query.boolean_query([(Occur.Should, alternative) for alternative in alternatives])
        if files is not None:
            in_files = Query.const_score_query(Query.term_set_query(self._schema, "file", list(files)), 0.0)
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, in_files)])
        hits = self.searcher.search(query, limit + len(self.removed), count=False).hits
        ids = self.searcher.fast_field_values("id", [address for _, address in hits])
        scores = ((int(document_id or 0), score) for document_id, (score, _) in zip(ids, hits, strict=True))
        return {document_id: score for document_id, score in scores if document_id not in self.removed}


def _best(scores: dict[int, float], limit: int) -> dict[int, float]:
    return dict(sorted(scores.items(), key=itemgetter(1), reverse=True)[:limit])


class Keywords(NamedTuple):
    """The two keyword indexes: one of chunks, and one of whole files."""

    chunks: TermIndex
    files: TermIndex


class KeywordWriter:
    def __init__(self, folder: Path, verify: bool) -> None:
        if verify:
            verify_keywords(folder)
        self._chunks = _TermIndexWriter(folder / "chunks", "text", "names")
        try:
            self._files = _TermIndexWriter(folder / "files", "text", "names", "path", _RAW_TOKENS_FIELD)
        except Exception:
            self._chunks.close()
            raise

    @property
    def needs_commit(self) -> bool:
        """Whether the uncommitted changes are too many to search in memory."""
        chunks = self._chunks.current
        is_tiny = chunks.searcher.num_docs < _MIN_COMMITTED_DOCUMENTS
        return self._chunks.is_overfull or (is_tiny and chunks.changes > 0)

    @property
    def has_grown(self) -> bool:
        """Whether a crash would lose enough work to make a commit worth its cost."""
        return self._chunks.current.changes > _GROWTH_PER_COMMIT * self._chunks.current.searcher.num_docs

    def counts(self) -> tuple[int, int]:
        """Count the files that have chunks, and the chunks."""
        return len(self._files.current), len(self._chunks.current)

    def snapshot(self) -> Keywords:
        """Return the indexes as they are now, unless `needs_commit`. Later changes do not affect the result."""
        return Keywords(self._chunks.current.copy(), self._files.current.copy())

    def remove(self, file: int, chunk_ids: Sequence[int]) -> None:
        self._chunks.remove(file, chunk_ids)
        self._files.remove(file, [file] if chunk_ids else [])

    def add(self, parsed: ParsedFile, file: int, chunk_ids: Sequence[int]) -> None:
        chunks = [chunk for section in parsed.sections for chunk in section.chunks]
        chunk_fields = ({"text": chunk.text_terms, "names": chunk.name_terms} for chunk in chunks)
        self._chunks.add(file, dict(zip(chunk_ids, chunk_fields, strict=True)))
        file_fields = {
            "text": " ".join(chunk.text_terms for chunk in chunks),
            "names": " ".join(chunk.name_terms for chunk in chunks),
            "path": terms(parsed.path),
            _RAW_TOKENS_FIELD: parsed.raw_tokens,
        }
        self._files.add(file, {file: file_fields})

    def commit(self) -> None:
        with ThreadPoolExecutor(2) as threads:  # A commit mostly waits for the disk.
            list(threads.map(_TermIndexWriter.commit, (self._chunks, self._files)))

    def close(self) -> None:
        self._chunks.close()
        self._files.close()


class _TermIndexWriter:
    @_errors_as_damage()
    def __init__(self, folder: Path, *fields: str) -> None:
        builder = tantivy.SchemaBuilder()
        builder.add_integer_field("id", fast=True)
        builder.add_integer_field("file", indexed=True)
        for name in fields:
            index_option = "basic" if name == _RAW_TOKENS_FIELD else "freq"
            builder.add_text_field(name, tokenizer_name="whitespace", index_option=index_option)
        self._schema = builder.build()
        folder.mkdir(parents=True, exist_ok=True)
        self._index = tantivy.Index(self._schema, str(folder))
        self._index.config_reader("manual")
        self._writer = self._index.writer(_WRITER_HEAP_BYTES, num_threads=1)
        self._reload()

    @_errors_as_damage()
    def remove(self, file: int, ids: Sequence[int]) -> None:
        self._writer.delete_documents_by_term("file", file)
        if self.current.added.pop(file, None):
            self.current.added_count -= len(ids)
        else:
            self.current.removed.update(ids)
        self.is_overfull |= self.current.changes > _MAX_CHANGES_IN_MEMORY

    @_errors_as_damage()
    def add(self, file: int, documents: Mapping[int, Mapping[str, str]]) -> None:
        for document_id, fields in documents.items():
            self._writer.add_document(tantivy.Document(id=document_id, file=file, **fields))
        self.current.added_count += len(documents)
        self.is_overfull |= self.current.changes > _MAX_CHANGES_IN_MEMORY
        self.current.added[file] = _AddedFile({} if self.is_overfull else documents)

    @_errors_as_damage()
    def commit(self) -> None:
        self._writer.commit()
        self._reload()

    def _reload(self) -> None:
        self._index.reload()
        self.current = TermIndex(self._schema, self._index.searcher(), {}, 0, set())
        self.is_overfull = False  # If so, `current` no longer keeps the terms of added documents.

    def close(self) -> None:
        with suppress(CorruptStoreError), _errors_as_damage():
            self._writer.wait_merging_threads()


@_errors_as_damage()
def verify_keywords(folder: Path) -> None:
    """Check the checksum of every segment file. Tantivy writes checksums, but does not check them."""
    for meta_file in (folder / "chunks/meta.json", folder / "files/meta.json"):
        if not meta_file.exists():
            continue
        for segment in json.loads(meta_file.read_bytes())["segments"]:
            stem = segment["segment_id"].replace("-", "")
            for file in meta_file.parent.glob(f"{stem}.[!0-9]*"):
                with suppress(FileNotFoundError):  # A merge has replaced it.
                    _verify_checksum(file)


def _verify_checksum(file: Path) -> None:
    # A segment file ends with a JSON footer, four bytes for its length, and a four-byte magic number.
    data = file.read_bytes()
    footer_end = len(data) - 8
    footer_start = footer_end - int.from_bytes(data[-8:-4], "little")
    if json.loads(data[footer_start:footer_end])["crc"] != zlib.crc32(memoryview(data)[:footer_start]):
        raise ValueError(f"{file.name} has a wrong checksum")
