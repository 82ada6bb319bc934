"""BM25 over chunks and over whole files, in tantivy. Queries are built from terms, never parsed."""

import json
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from math import log
from pathlib import Path

import tantivy
from tantivy import Occur, Query

from indexer.base.errors import DamagedStore
from indexer.store.records import ParsedFile
from indexer.store.terms import terms

_WRITER_HEAP_BYTES = 50_000_000


@contextmanager
def _failures_as_damage() -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # A Rust panic is no `Exception`.
        if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
            raise DamagedStore(f"the keyword index failed ({error})") from None
        raise


class TermIndex:
    """Documents with an id, the id of their file, and fields of ready-made terms."""

    @_failures_as_damage()
    def __init__(self, folder: Path, *fields: str) -> None:
        builder = tantivy.SchemaBuilder()
        builder.add_integer_field("id", fast=True)
        builder.add_integer_field("file", indexed=True)
        for name in fields:
            builder.add_text_field(name, tokenizer_name="whitespace", index_option="freq")
        self._schema = builder.build()
        folder.mkdir(parents=True, exist_ok=True)
        _verify_checksums(folder)
        self._index = tantivy.Index(self._schema, str(folder))
        self._index.config_reader("manual")
        self._writer = self._index.writer(_WRITER_HEAP_BYTES, num_threads=1)
        self._searcher = self._index.searcher()

    def __len__(self) -> int:
        return self._searcher.num_docs

    @_failures_as_damage()
    def replace(self, file: int, documents: Mapping[int, Mapping[str, str]]) -> None:
        self._writer.delete_documents_by_term("file", file)
        for document_id, fields in documents.items():
            self._writer.add_document(tantivy.Document(id=document_id, file=file, **fields))

    @_failures_as_damage()
    def commit(self) -> None:
        self._writer.commit()
        self._index.reload()
        self._searcher = self._index.searcher()

    def close(self) -> None:
        with suppress(DamagedStore), _failures_as_damage():
            self._writer.wait_merging_threads()

    @_failures_as_damage()
    def search(
        self, field: str, weights: Mapping[str, float], limit: int, files: Collection[int] | None = None
    ) -> dict[int, float]:
        """The best documents' ids and scores, best first."""
        queries = [Query.boost_query(self._term(field, term), weight) for term, weight in weights.items()]
        return self._best(queries, limit, files)

    @_failures_as_damage()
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

    def rarity(self, field: str, term: str) -> float:
        return log(1 + len(self) / max(self.frequency(field, term), 1))

    def frequency(self, field: str, term: str) -> int:
        return self._searcher.doc_freq(field, term)

    def _term(self, field: str, term: str) -> Query:
        return Query.term_query(self._schema, field, term, "freq")

    def _best(self, alternatives: list[Query], limit: int, files: Collection[int] | None) -> dict[int, float]:
        query = Query.boolean_query([(Occur.Should, alternative) for alternative in alternatives])
        if files is not None:
            among = Query.const_score_query(Query.term_set_query(self._schema, "file", list(files)), 0.0)
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, among)])
        hits = self._searcher.search(query, limit, count=False).hits
        ids = self._searcher.fast_field_values("id", [address for _, address in hits])
        return {int(found or 0): score for found, (score, _) in zip(ids, hits, strict=True)}


class Keywords:
    """The two keyword indexes: one of chunks, and one of whole files."""

    def __init__(self, folder: Path) -> None:
        self.chunks = TermIndex(folder / "chunks", "text", "names")
        try:
            self.files = TermIndex(folder / "files", "text", "names", "path")
        except Exception:
            self.chunks.close()
            raise

    def write(self, parsed: ParsedFile, file: int, chunk_ids: list[int]) -> None:
        chunks = [chunk for section in parsed.sections for chunk in section.chunks]
        fields = ({"text": chunk.text_terms, "names": chunk.name_terms} for chunk in chunks)
        self.chunks.replace(file, dict(zip(chunk_ids, fields, strict=True)))
        whole = {
            "text": " ".join(chunk.text_terms for chunk in chunks),
            "names": " ".join(chunk.name_terms for chunk in chunks),
            "path": terms(parsed.path),
        }
        self.files.replace(file, {file: whole} if chunks else {})

    def commit(self) -> None:
        with ThreadPoolExecutor(2) as threads:  # A commit mostly waits for the disk.
            list(threads.map(TermIndex.commit, (self.chunks, self.files)))

    def close(self) -> None:
        self.chunks.close()
        self.files.close()


def _verify_checksums(folder: Path) -> None:
    """Tantivy writes a checksum at the end of each file, but reads on without checking it."""
    meta = folder / "meta.json"
    if not meta.exists():
        return
    for segment in json.loads(meta.read_bytes())["segments"]:
        stem = segment["segment_id"].replace("-", "")
        for file in folder.glob(f"{stem}.[!0-9]*"):
            if not _checksum_matches(file.read_bytes()):
                raise ValueError(f"{file.name} has a wrong checksum")


def _checksum_matches(data: bytes) -> bool:
    """A segment file ends with a JSON footer, then four bytes for its length and four of a magic number."""
    footer_end = len(data) - 8
    footer_start = footer_end - int.from_bytes(data[-8:-4], "little")
    checksum: int = json.loads(data[footer_start:footer_end])["crc"]
    return checksum == zlib.crc32(memoryview(data)[:footer_start])
