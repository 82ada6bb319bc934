"""Upgrade a journal to the current format, one step at a time. A new journal starts from format 0."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing

from agent.undo.changes import NO_HEAD, ChangeOrigin, FileState, PathChange
from agent.undo.records import RACY_CTIME, CommandInterval, SnapshotEntry, TreeSnapshot, pack, pack_snapshot


def stored_format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    if stored_format(db) == 0:
        db.execute("PRAGMA auto_vacuum = FULL")
    with db:
        db.execute("BEGIN IMMEDIATE")  # Another process may have migrated it meanwhile.
        for version, migration in list(enumerate(_MIGRATIONS, 1))[stored_format(db) :]:
            migration(db)
            db.execute(f"PRAGMA user_version = {version}")


def has_current_schema(db: sqlite3.Connection) -> bool:
    with closing(sqlite3.connect(":memory:")) as new:
        migrate(new)
        return _columns(db) == _columns(new)


def _columns(db: sqlite3.Connection) -> set[tuple[object, ...]]:
    query = "SELECT t.name, c.* FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    return set(db.execute(query))


def _to_format_1(db: sqlite3.Connection) -> None:
    _execute_each(
        db,
        """CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, data BLOB);
        CREATE TABLE IF NOT EXISTS baseline (path TEXT PRIMARY KEY, stamp TEXT, mode INT, digest TEXT);
        CREATE TABLE IF NOT EXISTS turns (id INTEGER PRIMARY KEY AUTOINCREMENT,
            request TEXT, began REAL, command_began INT, command_alive INT);
        CREATE TABLE IF NOT EXISTS changes (id INTEGER PRIMARY KEY,
            turn INT, path TEXT, old_mode INT, old_digest TEXT, new_mode INT, new_digest TEXT)""",
    )


def _to_format_2(db: sqlite3.Connection) -> None:
    """Add redo, a snapshot for each turn, and checksums."""
    changes = db.execute("SELECT * FROM changes").fetchall()
    baseline = db.execute("SELECT * FROM baseline").fetchall()
    commands = db.execute("SELECT id, command_began, command_alive FROM turns WHERE command_began").fetchall()
    _execute_each(
        db,
        """DROP TABLE baseline;
        DROP TABLE changes;
        ALTER TABLE turns DROP COLUMN command_began;
        ALTER TABLE turns DROP COLUMN command_alive;
        ALTER TABLE turns ADD COLUMN active REAL;
        UPDATE turns SET active = began;
        ALTER TABLE turns ADD COLUMN conversation TEXT DEFAULT '';
        ALTER TABLE turns ADD COLUMN tried TEXT DEFAULT '';
        ALTER TABLE turns ADD COLUMN cut_short TEXT DEFAULT '';
        ALTER TABLE turns ADD COLUMN undone REAL DEFAULT 0;
        ALTER TABLE turns ADD COLUMN reversals INT DEFAULT 0;
        ALTER TABLE turns ADD COLUMN is_writing INT DEFAULT 0;
        CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT,
            turn INT, ended INT, is_undone INT DEFAULT 0, record BLOB);
        CREATE INDEX changes_by_turn ON changes (turn);
        CREATE INDEX changes_by_time ON changes (ended);
        CREATE TABLE snapshots (id INTEGER PRIMARY KEY, turn INT UNIQUE, record BLOB);
        CREATE TABLE watches (turn INTEGER PRIMARY KEY, record BLOB)""",
    )
    for order, turn, path, old_mode, old_digest, new_mode, new_digest in changes:
        origin = ChangeOrigin.UNKNOWN if new_digest == "?" else ChangeOrigin.EDIT
        states = FileState(old_mode, old_digest), FileState(new_mode, new_digest)
        change = PathChange(json.loads(path), *states, origin, began=order, ended=order, turn=turn)
        db.execute("INSERT INTO changes (turn, ended, record) VALUES (?, ?, ?)", (turn, order, pack(change)))
    entries = {json.loads(path): _convert_baseline_row(*columns) for path, *columns in baseline}
    for turn, began, heartbeat in commands:
        interval = CommandInterval(turn, began, NO_HEAD, heartbeat)
        db.execute("INSERT INTO watches VALUES (?, ?)", (turn, pack(interval)))
        db.execute("INSERT INTO snapshots VALUES (NULL, ?, ?)", (turn, pack_snapshot(TreeSnapshot(entries))))


def _to_format_3(db: sqlite3.Connection) -> None:
    """Changes and snapshot entries gain fields with defaults, and snapshots now cover ignored folders."""


def _convert_baseline_row(stamp: str, mode: int, digest: str) -> SnapshotEntry:
    size, mtime, ctime, inode = map(int, stamp.strip("()").split(","))
    return SnapshotEntry(size, mtime, ctime or RACY_CTIME, inode, mode, digest)


def _execute_each(db: sqlite3.Connection, script: str) -> None:
    """Run a script inside the open transaction. `executescript` would commit it first."""
    for statement in script.split(";"):
        db.execute(statement)


_MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [_to_format_1, _to_format_2, _to_format_3]
FORMAT = len(_MIGRATIONS)
