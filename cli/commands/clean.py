"""`mc clean` and `mc prune`."""

from typing import Annotated, TypedDict

import typer

from cli.commands.options import JsonFlag, non_negative_int
from cli.inputs import current_root, expand_user_path
from cli.render.plain import print_json, say, warn
from indexer.cleanup import StoredIndex, delete_index, delete_vector_cache, list_indexes, prune_vectors
from indexer.common.errors import UsageError
from indexer.common.folders import root_key, sources_folder
from indexer.common.text import pluralize
from indexer.sources.types import StoredSource


class _StorageRow(TypedDict):
    root: str
    bytes: int
    deleted: bool


def clean(
    path: Annotated[str | None, typer.Argument(metavar="PATH", help="Delete this root's index.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Delete every index, and the vector cache.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Delete undo data instead. PATH or --all chooses whose.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List indexes and undo data, and free space.

    An index whose folder is gone is deleted, and so is a cached dependency that no project uses. Conversations
    and notes are always kept, and only --undo deletes undo data, with its copies of what was undone.

    Examples:
      mc clean
      mc clean ~/src/old-project
      mc clean --all
      mc clean --undo
    """
    from agent.execution.temp_folder import remove_abandoned_folders
    from indexer.sources.cleanup import clean_sources

    remove_abandoned_folders()
    root = expand_user_path(path) if path else None
    sources = clean_sources(root, everything, keep=undo)
    has_sources = any(source["root"] == str(root) for source in sources)
    indexes = _clean_indexes(path, everything, list_only=undo, missing_ok=has_sources)
    undo_data = _clean_undo_data(path, everything, list_only=not undo)
    if as_json:
        optional = {"undo": undo_data, "sources": sources}
        print_json({"indexes": indexes} | {key: rows for key, rows in optional.items() if rows})
    else:
        _show_rows(indexes + list(map(_source_row, sources)), undo_data)


def prune(
    older_than: Annotated[
        int,
        typer.Option(
            metavar="DAYS", parser=non_negative_int, help="Delete vectors added more than DAYS ago."
        ),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Delete old vectors from the team's Chroma server.

    Examples:
      mc prune --older-than 90
    """
    deleted = prune_vectors(older_than)
    if as_json:
        print_json({"deleted": deleted})
    else:
        say(f"Deleted {pluralize(deleted, 'vector')}. Clients upload the ones that they still need again.")


def _source_row(source: StoredSource) -> _StorageRow:
    owner = source["root"] or "every repository"
    return _StorageRow(root=f"{owner} ({source['source']})", bytes=source["bytes"], deleted=source["deleted"])


def _clean_indexes(
    path: str | None, everything: bool, list_only: bool, missing_ok: bool
) -> list[_StorageRow]:
    """List the indexes and delete the chosen ones. A source's index is listed with its source instead."""
    source_keys = {
        root_key(folder) for folder in (*sources_folder().glob("*"), *sources_folder().glob("*/*"))
    }
    indexes = [index for index in list_indexes() if index.key not in source_keys]
    deleted = []
    if not list_only:
        orphans = [index for index in indexes if index.is_orphan]
        chosen = _indexes_of_root(path, indexes, missing_ok) if path else orphans
        deleted = [index for index in (indexes if everything else chosen) if delete_index(index)]
        if everything:
            delete_vector_cache()
    return [
        _StorageRow(root=index.root or index.key, bytes=index.size, deleted=index in deleted)
        for index in indexes
    ]


def _clean_undo_data(path: str | None, everything: bool, list_only: bool) -> list[_StorageRow]:
    from agent.undo.commands import delete_undo_data, list_undo_data

    stored = list_undo_data()
    to_delete = [] if list_only else stored
    if not list_only and (path or not everything):
        root = expand_user_path(path) if path else current_root()
        to_delete = [data for data in stored if data.folder.name == root_key(root)]
        if not to_delete:
            warn(f"{root} has no undo data.")
    for data in to_delete:
        delete_undo_data(data)
    return [_StorageRow(root=data.root, bytes=data.size, deleted=data in to_delete) for data in stored]


def _indexes_of_root(path: str, indexes: list[StoredIndex], missing_ok: bool) -> list[StoredIndex]:
    key = root_key(expand_user_path(path))
    found = [index for index in indexes if index.key == key]
    if not found and not missing_ok:
        raise UsageError(f"{path} has no index. `mc clean` lists those that exist.")
    return found


def _show_rows(indexes: list[_StorageRow], undo_data: list[_StorageRow]) -> None:
    for rows, label in ((indexes, ""), (undo_data, " (undo data)")):
        for row in rows:
            outcome = "deleted" if row["deleted"] else "kept"
            say(f"{outcome:<8}{row['bytes'] / 1e6:7.1f} MB  {row['root']}{label}")
    if not indexes:
        warn("There are no indexes.")
    elif not all(row["deleted"] for row in indexes):
        warn("`mc clean PATH` deletes one index, and `mc clean --all` all. Conversations and notes stay.")
    if not all(row["deleted"] for row in undo_data):
        warn("`mc clean --undo [PATH]` deletes a root's undo data.")
