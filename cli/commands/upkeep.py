"""`mc doctor`, `mc clean` and `mc prune`."""

from typing import Annotated, TypedDict

import typer

from cli.checks import run_checks
from cli.inputs import real_path
from cli.parsing.parameters import Json, whole_number
from cli.views.plain import print_json, say, warn
from indexer.api import StoredIndex, delete_index, delete_vector_cache, list_indexes, prune_vectors
from indexer.base.errors import UsageError
from indexer.base.folders import root_key
from indexer.base.text import count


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
    as_json: Json = False,
) -> None:
    """List indexes, and delete the orphans.

    An index is an orphan once its folder is gone. Conversations, notes and undo data always stay.

    Examples:
      mc clean
      mc clean ~/src/old-project
      mc clean --all
    """
    indexes = list_indexes()
    chosen = _indexes_of(path, indexes) if path else [index for index in indexes if index.is_orphan]
    unwanted = indexes if everything else chosen
    deleted = [index for index in unwanted if delete_index(index)]
    if everything:
        delete_vector_cache()
    rows = [
        _Cleaned(root=index.root or index.key, bytes=index.size, deleted=index in deleted)
        for index in indexes
    ]
    if as_json:
        print_json({"indexes": rows})
    else:
        _show_cleaned(rows)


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
        say(f"Deleted {count(deleted, 'vector')}. Each client puts back those that it still needs.")


def _indexes_of(path: str, indexes: list[StoredIndex]) -> list[StoredIndex]:
    key = root_key(real_path(path))
    found = [index for index in indexes if index.key == key]
    if not found:
        raise UsageError(f"{path} has no index. `mc clean` lists those that exist.")
    return found


def _show_cleaned(rows: list[_Cleaned]) -> None:
    for row in rows:
        fate = "deleted" if row["deleted"] else "kept"
        say(f"{fate:<8}{row['bytes'] / 1e6:7.1f} MB  {row['root']}")
    if not rows:
        warn("There are no indexes.")
    elif not all(row["deleted"] for row in rows):
        warn(
            "`mc clean PATH` deletes one, and `mc clean --all` all. Conversations, notes and undo data stay."
        )
