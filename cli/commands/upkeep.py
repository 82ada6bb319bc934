"""`mc doctor`, `mc clean` and `mc prune`."""

from pathlib import Path
from typing import Annotated, TypedDict

import typer

from cli.checks import run_checks
from cli.inputs import real_path
from cli.parsing.parameters import Json, whole_number
from cli.views.plain import print_json, say, warn
from indexer.api import (
    StoredIndex,
    StoredSource,
    clean_sources,
    delete_index,
    delete_vector_cache,
    list_indexes,
    prune_vectors,
)
from indexer.common.errors import UsageError
from indexer.common.folders import root_key, sources_folder
from indexer.common.roots import find_root
from indexer.common.text import pluralize


class _Cleaned(TypedDict):
    root: str
    bytes: int
    deleted: bool


def doctor(as_json: Json = False) -> int:
    """Check the set-up, and say how to mend it.

    It looks at the install, settings, disk, index and model server. No code is sent.

    Examples:
      mc doctor
    """
    findings = []
    for finding in run_checks():
        findings.append(finding)
        if not as_json:
            say(f"{finding['status']:<5} {finding['name']:<9} {finding['detail']}")
    healthy = all(finding["status"] != "fail" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": findings})
    return 0 if healthy else 1


def clean(
    path: Annotated[str | None, typer.Argument(metavar="PATH", help="Delete this root's index.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Delete every index, and the vector cache.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Delete undo data instead: this root's, PATH's, or with --all all.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List indexes and undo data, and free space.

    An index whose folder is gone is deleted, and so is a package that no project has. Conversations
    and notes always stay, and only --undo deletes undo data, with its copies of what was undone.

    Examples:
      mc clean
      mc clean ~/src/old-project
      mc clean --all
      mc clean --undo
    """
    root = real_path(path) if path else None
    sources = clean_sources(root, everything, keep=undo)
    has_sources = any(source["root"] == str(root) for source in sources)
    indexes = _clean_indexes(path, everything, keep=undo, may_lack=has_sources)
    undo_data = _clean_undo_data(path, everything, keep=not undo)
    if as_json:
        more = {"undo": undo_data, "sources": sources}
        print_json({"indexes": indexes} | {key: rows for key, rows in more.items() if rows})
    else:
        _show_cleaned(indexes + list(map(_as_row, sources)), undo_data)


def prune(
    older_than: Annotated[
        int, typer.Option(metavar="DAYS", parser=whole_number, help="Counted from when they were added.")
    ],
    as_json: Json = False,
) -> None:
    """Delete old vectors from the team's Chroma server.

    Examples:
      mc prune --older-than 90
    """
    deleted = prune_vectors(older_than)
    if as_json:
        print_json({"deleted": deleted})
    else:
        say(f"Deleted {pluralize(deleted, 'vector')}. Each client puts back those that it still needs.")


def _as_row(source: StoredSource) -> _Cleaned:
    owner = source["root"] or "every repository"
    return _Cleaned(root=f"{owner} ({source['source']})", bytes=source["bytes"], deleted=source["deleted"])


def _clean_indexes(path: str | None, everything: bool, keep: bool, may_lack: bool) -> list[_Cleaned]:
    """A source's index is counted with that source, for as long as its folder exists."""
    of_sources = {root_key(folder) for folder in (*sources_folder().glob("*"), *sources_folder().glob("*/*"))}
    indexes = [index for index in list_indexes() if index.key not in of_sources]
    deleted = []
    if not keep:
        chosen = (
            _indexes_of(path, indexes, may_lack) if path else [index for index in indexes if index.is_orphan]
        )
        deleted = [index for index in (indexes if everything else chosen) if delete_index(index)]
        if everything:
            delete_vector_cache()
    return [_Cleaned(root=one.root or one.key, bytes=one.size, deleted=one in deleted) for one in indexes]


def _clean_undo_data(path: str | None, everything: bool, keep: bool) -> list[_Cleaned]:
    from agent.undo.commands import delete_undo_data, list_undo_data

    stored = list_undo_data()
    unwanted = [] if keep else stored
    if not keep and (path or not everything):
        root = real_path(path) if path else find_root(Path.cwd())
        unwanted = [data for data in stored if data.folder.name == root_key(root)]
        if not unwanted:
            warn(f"{root} has no undo data.")
    for data in unwanted:
        delete_undo_data(data)
    return [_Cleaned(root=data.root, bytes=data.size, deleted=data in unwanted) for data in stored]


def _indexes_of(path: str, indexes: list[StoredIndex], may_lack: bool) -> list[StoredIndex]:
    key = root_key(real_path(path))
    found = [index for index in indexes if index.key == key]
    if not found and not may_lack:
        raise UsageError(f"{path} has no index. `mc clean` lists those that exist.")
    return found


def _show_cleaned(indexes: list[_Cleaned], undo_data: list[_Cleaned]) -> None:
    for rows, label in ((indexes, ""), (undo_data, " (undo data)")):
        for row in rows:
            fate = "deleted" if row["deleted"] else "kept"
            say(f"{fate:<8}{row['bytes'] / 1e6:7.1f} MB  {row['root']}{label}")
    if not indexes:
        warn("There are no indexes.")
    elif not all(row["deleted"] for row in indexes):
        warn("`mc clean PATH` deletes one index, and `mc clean --all` all. Conversations and notes stay.")
    if not all(row["deleted"] for row in undo_data):
        warn("`mc clean --undo [PATH]` deletes a root's undo data.")
