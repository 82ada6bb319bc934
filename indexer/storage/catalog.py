"""The catalog: a SQLite database of files, their text, chunks and definitions.

The keyword index and the vectors are derived from it.
"""

import json
import sqlite3
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from indexer.common.compat import cached_property
from indexer.common.errors import CorruptStoreError, SkipKind
from indexer.common.filesystem import Stamp
from indexer.common.text import digest, split_lines
from indexer.storage.records import Definition, ParsedFile, ParsedSection

CATALOG_FILE = "catalog.sqlite"

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 1000000;
PRAGMA wal_autocheckpoint = 25000; -- Pages. `checkpoint` usually comes first.
PRAGMA cache_size = -100000; -- Kilobytes. A batch changes pages all over the indexes by name and by card.
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path TEXT, stamp TEXT, digest TEXT, language TEXT, skipped TEXT, size INT,
    guessed_encoding TEXT, skip_kind TEXT);
CREATE TABLE IF NOT EXISTS sections (file INT, cell INT, language TEXT, text TEXT, UNIQUE (file, cell));
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, file INT, cell INT, start INT, end INT, symbol TEXT, card_id TEXT, card TEXT);
CREATE TABLE IF NOT EXISTS definitions (
    chunk INT, file INT, cell INT, name TEXT COLLATE NOCASE, qualified TEXT, kind TEXT, start INT, end INT);
CREATE TABLE IF NOT EXISTS facts (file INTEGER PRIMARY KEY, encoded BLOB);
CREATE TABLE IF NOT EXISTS unflushed (file INTEGER PRIMARY KEY);
CREATE INDEX IF NOT EXISTS chunks_by_file ON chunks (file, card_id);
CREATE INDEX IF NOT EXISTS chunks_by_card ON chunks (card_id);
CREATE INDEX IF NOT EXISTS definitions_by_file ON definitions (file);
CREATE INDEX IF NOT EXISTS definitions_by_name ON definitions (name);
"""
_IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"
# Rows are fetched as one JSON array. That is quicker, and sqlite3 would give up the GIL for each row.
_CHUNK_ROWS = "json_group_array(json_array(id, file, cell, start, end, symbol, card_id))"
_DEFINITION_ROWS = (
    "json_group_array(json_array(chunk, file, cell, json_array(name, qualified, kind, start, end)))"
)
_MAX_NAMES_PER_SIDE = 100_000
_STAMP_DECODER = msgspec.json.Decoder(Stamp)


class FileRow(NamedTuple):
    id: int
    path: str
    stamp: Stamp
    digest: str
    language: str
    skipped: str  # Why it is not indexed.
    size: int  # Characters of text.
    guessed_encoding: str = ""
    skip_kind: SkipKind = "other"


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


_CHUNKS_DECODER = msgspec.json.Decoder(list[ChunkRow])
_DEFINITIONS_DECODER = msgspec.json.Decoder(list[DefinitionRow])


@dataclass(frozen=True)
class SectionRow:
    """The text of a file, or of one cell of a notebook."""

    language: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)


class Catalog:
    """Reads the catalog. Files are identified by integer ids."""

    def __init__(
        self, db: sqlite3.Connection, files: dict[str, FileRow], paths: dict[int, str], revision: int
    ) -> None:
        self._db = db
        self.files = files
        self.paths = paths
        self.revision = revision  # Increases whenever a file is written or deleted.

    def begin_read(self) -> None:
        """Start a read transaction, so that later commits stay invisible until `end_read`."""
        self._db.execute("BEGIN")
        self._db.execute("SELECT 1 FROM meta").fetchall()

    def end_read(self) -> None:
        self._db.rollback()

    def verify(self) -> None:
        if self._value("PRAGMA quick_check(1)") != "ok":
            raise CorruptStoreError("the catalog is damaged")

    def close(self) -> None:
        self._db.close()

    def counts(self) -> tuple[int, int]:
        """Count the files that have chunks, and the chunks."""
        files, chunks = self._db.execute("SELECT count(DISTINCT file), count(*) FROM chunks").fetchone()
        return files, chunks

    def chunks(self, ids: Iterable[int]) -> list[ChunkRow]:
        return self._chunks_where("id", ids)

    def chunks_in(self, files: Iterable[int]) -> list[ChunkRow]:
        return self._chunks_where("file", files)

    def chunks_with_cards(self, card_ids: Iterable[str]) -> list[ChunkRow]:
        return self._chunks_where("card_id", card_ids)

    def definitions_in(self, files: Iterable[int]) -> list[DefinitionRow]:
        query = f"SELECT {_DEFINITION_ROWS} FROM definitions WHERE file {_IN_JSON_LIST}"
        return _DEFINITIONS_DECODER.decode(self._value(query, _json_list(files)))

    def definitions_named(self, names: Iterable[str], limit: int = -1) -> list[DefinitionRow]:
        """Return the definitions of these names in any letter case, up to `limit` for each name."""
        query = f"SELECT {_DEFINITION_ROWS} FROM (SELECT * FROM definitions WHERE name = ? LIMIT ?)"
        found = (self._value(query, name, limit) for name in names)
        return list(dict.fromkeys(row for rows in found for row in _DEFINITIONS_DECODER.decode(rows)))

    def names_near(self, name: str) -> set[str]:
        """Return the defined names. If there are very many, return those nearest in alphabetical order."""
        query = """
            SELECT json_group_array(found) FROM (
                SELECT DISTINCT name COLLATE BINARY AS found FROM definitions
                WHERE kind != 'heading' AND name {} ? ORDER BY name {} LIMIT ?)"""
        sides = (query.format(">=", "ASC"), query.format("<", "DESC"))
        return {found for side in sides for found in json.loads(self._value(side, name, _MAX_NAMES_PER_SIDE))}

    def sections(self, file: int) -> dict[int, SectionRow]:
        """Return a file's text by cell. Only a notebook has cells other than 0."""
        query = "SELECT cell, language, text FROM sections WHERE file = ? ORDER BY cell"
        return {cell: SectionRow(language, text) for cell, language, text in self._db.execute(query, (file,))}

    def encoded_sections(self, file: int) -> list[tuple[int, bytes]]:
        """Return each section's cell and UTF-8 bytes, which are quicker to send to a worker than text."""
        query = "SELECT cell, CAST(text AS BLOB) FROM sections WHERE file = ? ORDER BY cell"
        return self._db.execute(query, (file,)).fetchall()

    def files_containing(self, text: str, among: Iterable[int] | None = None) -> set[int]:
        query = f"SELECT file FROM sections WHERE file {_IN_JSON_LIST} AND instr(text, ?)"
        ids = _json_list(self.paths if among is None else among)
        return {file for (file,) in self._db.execute(query, (ids, text))}

    def facts(self, files: Iterable[int]) -> dict[int, bytes]:
        """Return the reference graph's encoded facts, for those of the files that have them stored."""
        query = f"SELECT file, encoded FROM facts WHERE file {_IN_JSON_LIST}"
        return dict(self._db.execute(query, (_json_list(files),)))

    def _chunks_where(self, column: str, values: Iterable[object]) -> list[ChunkRow]:
        query = f"SELECT {_CHUNK_ROWS} FROM chunks WHERE {column} {_IN_JSON_LIST}"
        return _CHUNKS_DECODER.decode(self._value(query, _json_list(values)))

    def _value(self, query: str, *parameters: object) -> str:
        """Run a query that gives one value."""
        return str(self._db.execute(query, parameters).fetchone()[0])


class CatalogWriter(Catalog):
    """The only connection that changes the catalog.

    A file that is written or deleted is *unflushed* until the keyword index has committed that change too.
    After a crash between the two, it is removed from both and indexed again.
    """

    def __init__(self, path: Path, verify: bool) -> None:
        self.path = path
        db = sqlite3.connect(path, check_same_thread=False)
        super().__init__(db, {}, {}, revision=0)
        self._written_at: dict[int, int] = {}  # The revision of each file that was written since opening.
        self._last_reader: Catalog | None = None
        try:
            db.executescript(_SCHEMA)
            if verify:
                self.verify()
            for file, file_path, stamp, *rest in db.execute("SELECT * FROM files").fetchall():
                self.files[file_path] = FileRow(file, file_path, _STAMP_DECODER.decode(stamp), *rest)
                self.paths[file] = file_path
        except Exception:
            db.close()
            raise

    def reader(self) -> Catalog:
        """Open a catalog for another thread. Call this and its `begin_read` while nothing is uncommitted."""
        last = self._last_reader
        if last and last.revision == self.revision:  # Readers of one revision share these large dicts.
            return Catalog(open_read_only(self.path), last.files, last.paths, self.revision)
        reader = Catalog(open_read_only(self.path), dict(self.files), dict(self.paths), self.revision)
        self._last_reader = reader
        return reader

    def is_unchanged(self, file: int, since: int) -> bool:
        """Return whether a file has been neither written nor deleted since a revision."""
        return file in self.paths and self._written_at.get(file, 0) <= since

    def meta(self, key: str) -> str | None:
        row = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def set_meta(self, key: str, value: str) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?, ?)", (key, value))

    def write(self, parsed: ParsedFile, stamp: Stamp, file: int | None) -> tuple[int, list[ChunkRow]]:
        """Store a file that is not in the catalog, under a free id if one is given. Return its id and chunks."""
        self.revision += 1
        file = self._insert("INSERT INTO files (id) VALUES (?)", file)
        self._insert("REPLACE INTO unflushed VALUES (?)", file)
        languages = (section.language for section in parsed.sections)
        language = next((name for name in languages if name != "markdown"), "markdown")
        size = sum(len(section.text) for section in parsed.sections)
        self._written_at[file] = self.revision
        details = (parsed.digest, language, parsed.skipped, size, parsed.guessed_encoding, parsed.skip_kind)
        self._save_file_row(FileRow(file, parsed.path, stamp, *details))
        return file, [chunk for section in parsed.sections for chunk in self._write_section(file, section)]

    def set_stamp(self, path: str, stamp: Stamp, content_digest: str) -> None:
        """Record which state of a file on disk is indexed."""
        self._save_file_row(self.files[path]._replace(stamp=stamp, digest=content_digest))

    def delete(self, file: int) -> None:
        self.revision += 1
        del self.files[self.paths.pop(file)]
        self._insert("REPLACE INTO unflushed VALUES (?)", file)
        self._db.execute("DELETE FROM files WHERE id = ?", (file,))
        for table in ("sections", "chunks", "definitions", "facts"):
            self._db.execute(f"DELETE FROM {table} WHERE file = ?", (file,))

    def unflushed_files(self) -> list[int]:
        return [file for (file,) in self._db.execute("SELECT file FROM unflushed")]

    def mark_flushed(self) -> None:
        self._db.executescript("DELETE FROM unflushed")

    def checkpoint(self) -> None:
        """Move the write-ahead log into the database, which waits for the disk."""
        self._db.executescript("PRAGMA wal_checkpoint")

    def commit(self) -> None:
        self._db.commit()

    def files_without_facts(self) -> list[int]:
        return [file for (file,) in self._db.execute("SELECT id FROM files EXCEPT SELECT file FROM facts")]

    def write_facts(self, facts: Mapping[int, bytes]) -> None:
        self._db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())

    def _write_section(self, file: int, section: ParsedSection) -> list[ChunkRow]:
        """Insert a section and return its chunks. A definition belongs to the chunk in which it starts."""
        cell = section.cell
        self._insert("INSERT INTO sections VALUES (?, ?, ?, ?)", file, cell, section.language, section.text)
        chunks = []
        definition_rows = []
        remaining = deque(section.definitions)
        for chunk in section.chunks:
            values = (file, cell, chunk.start, chunk.end, chunk.symbol, digest(chunk.card.encode()))
            chunk_id = self._insert(
                "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *values, chunk.card
            )
            chunks.append(ChunkRow(chunk_id, *values))
            while remaining and remaining[0].start <= chunk.end:
                definition_rows.append((chunk_id, file, cell, *remaining.popleft()))
        self._db.executemany("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", definition_rows)
        return chunks

    def _insert(self, statement: str, *values: object) -> int:
        return self._db.execute(statement, values).lastrowid or 0

    def _save_file_row(self, row: FileRow) -> None:
        self.files[row.path] = row
        self.paths[row.id] = row.path
        file, path, stamp, *rest = row
        self._db.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (file, path, json.dumps(stamp), *rest)
        )


class CardReader:
    """Reads the cards to embed, on its own connection. Their text stays on disk until it is needed."""

    def __init__(self, catalog_file: Path) -> None:
        self._db = open_read_only(catalog_file)

    def ids(self) -> list[str]:
        return [card_id for (card_id,) in self._db.execute("SELECT card_id FROM chunks")]

    def texts(self, card_ids: list[str]) -> dict[str, str]:
        """Return the text of those cards that still belong to a chunk."""
        query = "SELECT value, (SELECT card FROM chunks WHERE card_id = value) FROM json_each(?)"
        rows = self._db.execute(query, (json.dumps(card_ids),)).fetchall()
        return {card_id: card for card_id, card in rows if card is not None}


def _json_list(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def open_read_only(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)
    db.execute("PRAGMA cache_size = -20000")  # Kilobytes. One search reads more than the default holds.
    return db
