"""The SQLite record of files, their text, chunks and definitions."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from indexer.common.compat import cached_property
from indexer.common.errors import CorruptStoreError
from indexer.common.filesystem import Stamp
from indexer.common.text import digest, split_lines
from indexer.store.records import Definition

_NAMES_ON_A_SIDE = 100_000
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
    """All that the index knows of the files, from which the keywords and the vectors derive."""

    def __init__(
        self, db: sqlite3.Connection, files: dict[str, FileRow], paths: dict[int, str], revision: int
    ) -> None:
        self._db = db
        self.files = files
        self.paths = paths
        self.revision = revision  # It rises whenever a file is written or forgotten.

    def hold(self) -> None:
        """Go on seeing what is committed now, whatever is written before `release`."""
        self._db.execute("BEGIN")
        self._db.execute("SELECT 1 FROM meta").fetchall()

    def release(self) -> None:
        self._db.rollback()

    def verify(self) -> None:
        (verdict,) = self._db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise CorruptStoreError("the catalog is damaged")

    def close(self) -> None:
        self._db.close()

    def counts(self) -> tuple[int, int]:
        """How many files have chunks, and how many chunks there are."""
        files, chunks = self._db.execute("SELECT count(DISTINCT file), count(*) FROM chunks").fetchone()
        return files, chunks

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

    def names_around(self, name: str) -> set[str]:
        """The defined names. Of very many, only those that are near this one in the alphabet."""
        query = "SELECT DISTINCT name COLLATE BINARY FROM definitions WHERE kind != 'heading' AND name"
        sides = (f"{query} >= ? ORDER BY name LIMIT ?", f"{query} < ? ORDER BY name DESC LIMIT ?")
        return {found for side in sides for (found,) in self._db.execute(side, (name, _NAMES_ON_A_SIDE))}

    def definitions_in(self, files: Iterable[int]) -> list[DefinitionRow]:
        return _definition_rows(self._select(_DEFINITIONS, "file", files))

    def sections(self, file: int) -> dict[int, SectionRow]:
        """A file's text by cell. Only a notebook has cells other than 0."""
        query = "SELECT cell, language, text FROM sections WHERE file = ? ORDER BY cell"
        return {cell: SectionRow(language, text) for cell, language, text in self._db.execute(query, (file,))}

    def encoded_sections(self, file: int) -> list[tuple[int, bytes]]:
        """The cell and the UTF-8 of each section, which is quicker to hand on than text."""
        query = "SELECT cell, CAST(text AS BLOB) FROM sections WHERE file = ? ORDER BY cell"
        return self._db.execute(query, (file,)).fetchall()

    def files_containing(self, text: str, among: Iterable[int] | None = None) -> set[int]:
        query = f"SELECT file FROM sections WHERE file {_ANY_OF} AND instr(text, ?)"
        ids = json.dumps(list(self.paths if among is None else among))
        return {file for (file,) in self._db.execute(query, (ids, text))}

    def facts(self, files: Iterable[int]) -> dict[int, bytes]:
        """The stored facts of the reference graph. Writing a file deletes its own."""
        return dict(self._select("SELECT file, encoded FROM facts", "file", files))

    def _chunks_where(self, column: str, values: Iterable[object]) -> list[ChunkRow]:
        return list(map(ChunkRow._make, self._select(_CHUNKS, column, values)))

    def _select(self, query: str, column: str, values: Iterable[object]) -> sqlite3.Cursor:
        """The query's rows in which the column has one of the values."""
        return self._db.execute(f"{query} WHERE {column} {_ANY_OF}", (json.dumps(list(values)),))


def _definition_rows(rows: Iterable[Any]) -> list[DefinitionRow]:
    return [DefinitionRow(chunk, file, cell, Definition(*rest)) for chunk, file, cell, *rest in rows]


def card_id(card: str) -> str:
    return digest(card.encode())


def open_reader(path: Path) -> sqlite3.Connection:
    """A connection that can only read. It may pass from thread to thread."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)
