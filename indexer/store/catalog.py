"""The SQLite record of files, their text, chunks and definitions."""

import json
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from indexer.base.errors import DamagedStore
from indexer.base.stamps import UNSETTLED, Stamp
from indexer.base.text import digest, split_lines
from indexer.store.records import Definition, ParsedFile, ParsedSection

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 1000000;
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, digest TEXT, language TEXT, skipped TEXT, size INT);
CREATE TABLE IF NOT EXISTS sections (file INT, cell INT, language TEXT, text TEXT, UNIQUE (file, cell));
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, file INT, cell INT, start INT, end INT, symbol TEXT, card_id TEXT, card TEXT);
CREATE TABLE IF NOT EXISTS definitions (
    chunk INT, file INT, cell INT, name TEXT COLLATE NOCASE, qualified TEXT, kind TEXT, start INT, end INT);
CREATE TABLE IF NOT EXISTS facts (file INTEGER PRIMARY KEY, encoded BLOB);
CREATE INDEX IF NOT EXISTS chunks_by_file ON chunks (file);
CREATE INDEX IF NOT EXISTS chunks_by_card ON chunks (card_id);
CREATE INDEX IF NOT EXISTS definitions_by_file ON definitions (file);
CREATE INDEX IF NOT EXISTS definitions_by_name ON definitions (name);
"""
_ANY_OF = "IN (SELECT value FROM json_each(?))"
_CHUNKS = "SELECT id, file, cell, start, end, symbol, card_id FROM chunks"
_DEFINITIONS = "SELECT chunk, file, cell, name, qualified, kind, start, end FROM definitions"


class FileRow(NamedTuple):
    id: int
    path: str
    stamp: Stamp
    digest: str
    language: str
    skipped: str
    size: int  # Characters of text.


class ChunkRow(NamedTuple):
    id: int
    file: int
    cell: int
    start: int
    end: int
    symbol: str
    card_id: str


class DefinitionRow(NamedTuple):
    chunk: int
    file: int
    cell: int
    definition: Definition


@dataclass(frozen=True)
class SectionRow:
    """The text of a file, or of one cell of a notebook."""

    language: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)


class Catalog:
    """All that the index knows of the files, from which the keywords and the vectors derive.

    A file is written unsettled, and settled once the keyword index has it too. After a crash between the
    two, it looks changed and is indexed again.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = sqlite3.connect(path, check_same_thread=False)
        try:
            self._db.executescript(_SCHEMA)
            (verdict,) = self._db.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise DamagedStore("the catalog is damaged")
            rows = self._db.execute("SELECT * FROM files").fetchall()
        except Exception:
            self._db.close()
            raise
        self.files = {file.path: file for file in map(_file_row, rows)}
        self.paths = {file.id: path for path, file in self.files.items()}
        self.revision = 0  # It rises whenever a file is written or forgotten.

    def meta(self, key: str) -> str | None:
        row = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def set_meta(self, key: str, value: str) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?, ?)", (key, value))

    def write(self, parsed: ParsedFile) -> tuple[int, list[int]]:
        """Replace all that is known of a file. Returns its id and its chunks' ids."""
        self.revision += 1
        known = self.files.get(parsed.path)
        if known:
            file = known.id
            for table in ("sections", "chunks", "definitions", "facts"):
                self._db.execute(f"DELETE FROM {table} WHERE file = ?", (file,))
        else:
            file = self._insert("INSERT INTO files (path) VALUES (?)", parsed.path)
        code = [section.language for section in parsed.sections if section.language != "markdown"]
        language = code[0] if code else "markdown"
        size = sum(len(section.text) for section in parsed.sections)
        self._save(FileRow(file, parsed.path, UNSETTLED, "", language, parsed.skipped, size))
        chunk_ids = []
        for section in parsed.sections:
            chunk_ids += self._write_section(file, section)
        return file, chunk_ids

    def settle(self, path: str, stamp: Stamp, content_digest: str) -> None:
        self._save(self.files[path]._replace(stamp=stamp, digest=content_digest))

    def forget(self, path: str) -> None:
        self.revision += 1
        file = self.files.pop(path).id
        del self.paths[file]
        self._db.execute("DELETE FROM files WHERE id = ?", (file,))

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def counts(self) -> tuple[int, int]:
        """How many files have chunks, and how many chunks there are."""
        files, chunks = self._db.execute("SELECT count(DISTINCT file), count(*) FROM chunks").fetchone()
        return files, chunks

    def cards(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT card_id, card FROM chunks ORDER BY id"))

    def chunks(self, ids: Iterable[int]) -> list[ChunkRow]:
        return self._chunks_where("id", ids)

    def chunks_in(self, files: Iterable[int]) -> list[ChunkRow]:
        return self._chunks_where("file", files)

    def chunks_with_cards(self, card_ids: Iterable[str]) -> list[ChunkRow]:
        return self._chunks_where("card_id", card_ids)

    def definitions_named(self, names: Iterable[str], most: int = -1) -> list[DefinitionRow]:
        """The definitions of these names in any letter case, up to `most` for each name."""
        query = f"{_DEFINITIONS} WHERE name = ? LIMIT ?"
        rows = (row for name in names for row in self._db.execute(query, (name, most)))
        return _definition_rows(dict.fromkeys(rows))

    def defined_names(self) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT name FROM definitions WHERE kind != 'heading'")}

    def definitions_in(self, files: Iterable[int]) -> list[DefinitionRow]:
        return _definition_rows(self._select(_DEFINITIONS, "file", files))

    def sections(self, file: int) -> dict[int, SectionRow]:
        """A file's text by cell. Only a notebook has cells other than 0."""
        query = "SELECT cell, language, text FROM sections WHERE file = ? ORDER BY cell"
        return {cell: SectionRow(language, text) for cell, language, text in self._db.execute(query, (file,))}

    def files_containing(self, text: str, among: Iterable[int] | None = None) -> set[int]:
        query = f"SELECT file FROM sections WHERE file {_ANY_OF} AND instr(text, ?)"
        ids = json.dumps(list(self.paths if among is None else among))
        return {file for (file,) in self._db.execute(query, (ids, text))}

    def facts(self, files: Iterable[int]) -> dict[int, bytes]:
        """The stored facts of the reference graph. Writing a file deletes its own."""
        return dict(self._select("SELECT file, encoded FROM facts", "file", files))

    def files_without_facts(self) -> list[int]:
        return [file for (file,) in self._db.execute("SELECT id FROM files EXCEPT SELECT file FROM facts")]

    def write_facts(self, facts: Mapping[int, bytes]) -> None:
        self._db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())

    def forget_facts(self) -> None:
        self._db.execute("DELETE FROM facts")

    def _write_section(self, file: int, section: ParsedSection) -> list[int]:
        """Insert a section, and each definition with the chunk in which it starts. Returns the chunks' ids."""
        cell = section.cell
        self._insert("INSERT INTO sections VALUES (?, ?, ?, ?)", file, cell, section.language, section.text)
        chunk_ids = []
        definition_rows = []
        upcoming = deque(section.definitions)
        for chunk in section.chunks:
            values = (file, cell, chunk.start, chunk.end, chunk.symbol, card_id(chunk.card), chunk.card)
            chunk_id = self._insert("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *values)
            chunk_ids.append(chunk_id)
            while upcoming and upcoming[0].start <= chunk.end:
                definition_rows.append((chunk_id, file, cell, *upcoming.popleft()))
        self._db.executemany("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", definition_rows)
        return chunk_ids

    def _chunks_where(self, column: str, values: Iterable[object]) -> list[ChunkRow]:
        return list(map(ChunkRow._make, self._select(_CHUNKS, column, values)))

    def _select(self, query: str, column: str, values: Iterable[object]) -> sqlite3.Cursor:
        """The query's rows in which the column has one of the values."""
        return self._db.execute(f"{query} WHERE {column} {_ANY_OF}", (json.dumps(list(values)),))

    def _insert(self, statement: str, *values: object) -> int:
        return self._db.execute(statement, values).lastrowid or 0

    def _save(self, file: FileRow) -> None:
        self.files[file.path] = file
        self.paths[file.id] = file.path
        row = (
            file.id,
            file.path,
            json.dumps(file.stamp),
            file.digest,
            file.language,
            file.skipped,
            file.size,
        )
        self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def _file_row(row: Any) -> FileRow:
    file, path, stamp, *rest = row
    return FileRow(file, path, tuple(json.loads(stamp)), *rest)


def _definition_rows(rows: Iterable[Any]) -> list[DefinitionRow]:
    return [DefinitionRow(chunk, file, cell, Definition(*rest)) for chunk, file, cell, *rest in rows]


def card_id(card: str) -> str:
    return digest(card.encode())


def read_sections(path: Path, files: list[int]) -> Iterator[tuple[int, int, str]]:
    """The file, cell and text of each section, for a reader in another process."""
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    try:
        for file in files:
            yield from db.execute(
                "SELECT file, cell, text FROM sections WHERE file = ? ORDER BY cell", (file,)
            )
    finally:
        db.close()
