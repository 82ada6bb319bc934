"""`mc doctor`, `mc clean` and `mc prune`."""

import shutil
import sqlite3
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cli.inputs import real_path
from cli.views.plain import print_json, say, warn
from cli.views.progress import watched_client
from indexer import __version__
from indexer.api import BuildIndex, delete_index, delete_vector_cache, list_indexes, prune_vectors
from indexer.base.errors import McError, UsageError
from indexer.base.folders import folder, make_private, root_key
from indexer.base.roots import find_root
from indexer.base.settings import load_settings
from indexer.base.text import count

_LOW_SPACE = 200_000_000


class _Advice(Exception):
    """Worth knowing, but no fault."""


def doctor(arguments: Namespace) -> int:
    checks: dict[str, Callable[[], str]] = {
        "install": _install,
        "settings": lambda: "valid" if load_settings() else "",
        "storage": _storage,
        "git": _git,
        "index": _index,
        "model": _model,
    }
    results = []
    for name, check in checks.items():
        try:
            status, detail = "ok", check()
        except _Advice as advice:
            status, detail = "note", str(advice)
        except (McError, OSError) as error:
            status, detail = "fail", str(error)
        results.append({"name": name, "status": status, "detail": detail})
        if not arguments.json:
            say(f"{status:<5} {name:<9} {detail}")
    healthy = all(result["status"] != "fail" for result in results)
    if arguments.json:
        print_json({"ok": healthy, "checks": results})
    return 0 if healthy else 1


def clean(arguments: Namespace) -> None:
    named = root_key(real_path(arguments.path)) if arguments.path else None
    indexes = list_indexes()
    if named and not any(index.key == named for index in indexes):
        raise UsageError(f"{arguments.path} has no index. `mc clean` lists those that exist.")
    rows: list[dict[str, Any]] = []
    for index in indexes:
        delete = arguments.all or (index.key == named if named else index.is_orphan)
        if delete:
            delete_index(index)
        rows.append({"root": index.root or index.key, "bytes": index.size, "deleted": delete})
    if arguments.all:
        delete_vector_cache()
    if arguments.json:
        print_json({"indexes": rows})
        return
    for row in rows:
        say(f"{'deleted' if row['deleted'] else 'kept':<8}{row['bytes'] / 1e6:7.1f} MB  {row['root']}")
    if not all(row["deleted"] for row in rows):
        warn(
            "`mc clean PATH` deletes one, and `mc clean --all` all. Conversations, notes and undo data stay."
        )
    elif not rows:
        warn("There are no indexes.")


def prune(arguments: Namespace) -> None:
    deleted = prune_vectors(arguments.older_than)
    if arguments.json:
        print_json({"deleted": deleted})
    else:
        say(f"Deleted {count(deleted, 'vector')}. Each client puts back those that it still needs.")


def _install() -> str:
    if sqlite3.sqlite_version_info < (3, 35):
        raise McError(f"SQLite {sqlite3.sqlite_version} is older than 3.35. Install mc with a newer Python.")
    return f"mc {__version__}, Python {sys.version.split()[0]}, SQLite {sqlite3.sqlite_version}"


def _storage() -> str:
    for kind in ("cache", "data"):
        place = make_private(folder(kind))
        (place / "probe").write_text("x")
        (place / "probe").unlink()
        if (free := shutil.disk_usage(place).free) < _LOW_SPACE:
            raise McError(f"Only {free // 10**6} MB is free at {place}. Free some, or run `mc clean --all`.")
    return f"indexes in {folder('cache')}, your data in {folder('data')}"


def _git() -> str:
    if found := shutil.which("git"):
        return found
    raise _Advice("git is not installed. `.gitignore` is still honoured, but `mc eval` needs git.")


def _index() -> str:
    with watched_client(find_root(Path.cwd())) as client:
        if not client.folder.exists():
            raise _Advice(f"{client.root} has none yet. Run `mc index`.")
        client.ask(BuildIndex(wait=False, load=True))  # Opening the stores verifies them, and mends them.
        state = client.status()
    if state.get("vector_problem"):
        raise McError(f"There are no vectors: {state['vector_problem']}.")
    if not state["files"]:
        raise McError(f"No file in {state['root']} is indexed. `mc status FILE` says why.")
    return f"{count(state['files'], 'file')}, {count(state['pending_vectors'], 'vector')} pending"


def _model() -> str:
    """Asks the server for its list of models. No code is sent."""
    from agent.models.keys import find_key
    from agent.models.presets import resolve_endpoint
    from agent.models.probes import ServerFacts

    settings = load_settings()
    if not settings.model:
        raise _Advice("none is named, so `mc ask` only shows passages. Run `mc config model PROVIDER:NAME`.")
    endpoint = resolve_endpoint(settings.model, settings)
    facts = ServerFacts(endpoint, find_key(endpoint))
    facts.require_reachable()
    return f"{endpoint.label} at {endpoint.address}, window of {facts.window(settings):,} tokens"
