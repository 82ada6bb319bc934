"""Changes the keyword indexes, and checks their files."""

import json
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import tantivy

from indexer.common.errors import CorruptStoreError
from indexer.store.keywords import Keywords, TermIndex, failures_as_damage
from indexer.store.records import ParsedFile
from indexer.store.runs import RUNS
from indexer.store.terms import terms

KEYWORDS = "keywords"  # The name of their folder.
_WRITER_HEAP_BYTES = 50_000_000


class _TermWriter:
    @failures_as_damage()
    def __init__(self, folder: Path, *fields: str) -> None:
        builder = tantivy.SchemaBuilder()
        builder.add_integer_field("id", fast=True)
        builder.add_integer_field("file", indexed=True)
        for name in fields:
            builder.add_text_field(
                name, tokenizer_name="whitespace", index_option="basic" if name == RUNS else "freq"
            )
        self._schema = builder.build()
        folder.mkdir(parents=True, exist_ok=True)
        self._index = tantivy.Index(self._schema, str(folder))
        self._index.config_reader("manual")
        self._writer = self._index.writer(_WRITER_HEAP_BYTES, num_threads=1)
        self.committed = TermIndex(self._schema, self._index.searcher())

    @failures_as_damage()
    def replace(self, file: int, documents: Mapping[int, Mapping[str, str]]) -> None:
        self._writer.delete_documents_by_term("file", file)
        for document_id, fields in documents.items():
            self._writer.add_document(tantivy.Document(id=document_id, file=file, **fields))

    @failures_as_damage()
    def commit(self) -> None:
        self._writer.commit()
        self._index.reload()
        self.committed = TermIndex(self._schema, self._index.searcher())

    def close(self) -> None:
        with suppress(CorruptStoreError), failures_as_damage():
            self._writer.wait_merging_threads()


class KeywordWriter:
    def __init__(self, folder: Path, verify: bool) -> None:
        if verify:
            verify_keywords(folder)
        self._chunks = _TermWriter(folder / "chunks", "text", "names")
        try:
            self._files = _TermWriter(folder / "files", "text", "names", "path", RUNS)
        except Exception:
            self._chunks.close()
            raise

    @property
    def committed(self) -> Keywords:
        """Later commits leave these as they are."""
        return Keywords(self._chunks.committed, self._files.committed)

    def write(self, parsed: ParsedFile, file: int, chunk_ids: list[int]) -> None:
        chunks = [chunk for section in parsed.sections for chunk in section.chunks]
        fields = ({"text": chunk.text_terms, "names": chunk.name_terms} for chunk in chunks)
        self._chunks.replace(file, dict(zip(chunk_ids, fields, strict=True)))
        whole = {
            "text": " ".join(chunk.text_terms for chunk in chunks),
            "names": " ".join(chunk.name_terms for chunk in chunks),
            "path": terms(parsed.path),
            RUNS: parsed.runs,
        }
        self._files.replace(file, {file: whole} if chunks else {})

    def commit(self) -> None:
        with ThreadPoolExecutor(2) as threads:  # A commit mostly waits for the disk.
            list(threads.map(_TermWriter.commit, (self._chunks, self._files)))

    def close(self) -> None:
        self._chunks.close()
        self._files.close()


@failures_as_damage()
def verify_keywords(folder: Path) -> None:
    for name in ("chunks", "files"):
        _verify_checksums(folder / name)


def _verify_checksums(folder: Path) -> None:
    """Tantivy writes a checksum at the end of each file, but reads on without checking it."""
    meta = folder / "meta.json"
    if not meta.exists():
        return
    for segment in json.loads(meta.read_bytes())["segments"]:
        stem = segment["segment_id"].replace("-", "")
        for file in folder.glob(f"{stem}.[!0-9]*"):
            with suppress(FileNotFoundError):  # A merge has replaced it.
                if not _checksum_matches(file.read_bytes()):
                    raise ValueError(f"{file.name} has a wrong checksum")


def _checksum_matches(data: bytes) -> bool:
    """A segment file ends with a JSON footer, then four bytes for its length and four of a magic number."""
    footer_end = len(data) - 8
    footer_start = footer_end - int.from_bytes(data[-8:-4], "little")
    checksum: int = json.loads(data[footer_start:footer_end])["crc"]
    return checksum == zlib.crc32(memoryview(data)[:footer_start])
