"""The one connection that changes the catalog."""

import json
import sqlite3
from collections import deque
from collections.abc import Mapping
from pathlib import Path

import msgspec

from indexer.common.filesystem import RACY_STAMP, Stamp
from indexer.store.catalog import Catalog, FileRow, card_id, open_reader
from indexer.store.records import ParsedFile, ParsedSection

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 1000000;
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path TEXT, stamp TEXT, digest TEXT, language TEXT, skipped TEXT, size INT);
CREATE TABLE IF NOT EXISTS sections (file INT, cell INT, language TEXT, text TEXT, UNIQUE (file, cell));
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, file INT, cell INT, start INT, end INT, symbol TEXT, card_id TEXT, card TEXT);
CREATE TABLE IF NOT EXISTS definitions (
    chunk INT, file INT, cell INT, name TEXT COLLATE NOCASE, qualified TEXT, kind TEXT, start INT, end INT);
CREATE TABLE IF NOT EXISTS facts (file INTEGER PRIMARY KEY, encoded BLOB);
CREATE INDEX IF NOT EXISTS chunks_by_file ON chunks (file, card_id);
CREATE INDEX IF NOT EXISTS chunks_by_card ON chunks (card_id);
CREATE INDEX IF NOT EXISTS definitions_by_file ON definitions (file);
CREATE INDEX IF NOT EXISTS definitions_by_name ON definitions (name);
"""
_STAMP = msgspec.json.Decoder(Stamp)


class CatalogWriter(Catalog):
    """A file is written unsettled, and settled once the keyword index has it too.

    After a crash between the two, it looks changed and is indexed again.
    """

    def __init__(self, path: Path, verify: bool) -> None:
        self.path = path
        db = sqlite3.connect(path, check_same_thread=False)
        super().__init__(db, {}, {}, revision=0)
        self._written_at: dict[int, int] = {}  # Each file's revision, if it was written since opening.
        self._copies: tuple[int, dict[str, FileRow], dict[int, str]] | None = None
        try:
            db.executescript(_SCHEMA)
            if verify:
                self.verify()
            for file, name, stamp, *rest in db.execute("SELECT * FROM files").fetchall():
                self.files[name] = FileRow(file, name, _STAMP.decode(stamp), *rest)
                self.paths[file] = name
        except Exception:
            db.close()
            raise

    def reader(self) -> Catalog:
        """A catalog for another thread. Call this and its `hold` while nothing is uncommitted."""
        if not self._copies or self._copies[0] != self.revision:
            self._copies = (self.revision, dict(self.files), dict(self.paths))
        revision, files, paths = self._copies
        return Catalog(open_reader(self.path), files, paths, revision)

    def is_unchanged(self, file: int, since: int) -> bool:
        """Whether a file is as it was at a revision."""
        return file in self.paths and self._written_at.get(file, 0) <= since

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
        self._written_at[file] = self.revision
        self._save(FileRow(file, parsed.path, RACY_STAMP, "", language, parsed.skipped, size))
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

    def _insert(self, statement: str, *values: object) -> int:
        return self._db.execute(statement, values).lastrowid or 0

    def _save(self, file: FileRow) -> None:
        self.files[file.path] = file
        self.paths[file.id] = file.path
        file_id, path, stamp, *rest = file
        row = (file_id, path, json.dumps(stamp), *rest)
        self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", row)
