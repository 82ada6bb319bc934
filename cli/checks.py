"""The checks of `mc doctor`. Each returns what it found, or raises what is wrong."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path
from typing import Literal, TypedDict

from cli.views.progress import watched_client
from indexer import __version__
from indexer.api import BuildIndex
from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder
from indexer.common.roots import find_root
from indexer.common.settings import Settings, load_settings
from indexer.common.text import pluralize
from indexer.files.tree import WorkingTree

_LOW_SPACE = 200_000_000


class Finding(TypedDict):
    name: str
    status: Literal["ok", "note", "fail"]
    detail: str


class _Advice(Exception):
    """Something worth knowing that is no fault."""


def run_checks() -> Iterator[Finding]:
    checks = {
        "install": _install,
        "settings": _settings,
        "storage": _storage,
        "undo": _undo,
        "git": _git,
        "sandbox": _sandbox,
        "languages": _language_servers,
        "index": _index,
        "model": _model,
    }
    for name, check in checks.items():
        try:
            yield Finding(name=name, status="ok", detail=check())
        except _Advice as advice:
            yield Finding(name=name, status="note", detail=str(advice))
        except (McError, OSError) as error:
            yield Finding(name=name, status="fail", detail=str(error))


def _install() -> str:
    import sqlite3

    if sqlite3.sqlite_version_info < (3, 35):
        raise McError(f"SQLite {sqlite3.sqlite_version} is older than 3.35. Install mc with a newer Python.")
    return f"mc {__version__}, Python {sys.version.split()[0]}, SQLite {sqlite3.sqlite_version}"


def _settings() -> str:
    load_settings(find_root(Path.cwd()))
    return "valid"


def _storage() -> str:
    for kind in ("cache", "data"):
        place = make_private_folder(app_folder(kind))
        probe = place / "probe"
        probe.write_text("x")
        probe.unlink()
        free = shutil.disk_usage(place).free
        if free < _LOW_SPACE:
            raise McError(f"Only {free // 10**6} MB is free at {place}. Free some, or run `mc clean --all`.")
    return f"indexes in {app_folder('cache')}, your data in {app_folder('data')}"


def _undo() -> str:
    from agent.undo.commands import check_undo_data

    return check_undo_data(find_root(Path.cwd()))


def _git() -> str:
    program = shutil.which("git")
    if not program:
        raise _Advice("git is not installed. `.gitignore` is still honoured, but `mc eval` needs git.")
    return program


def _sandbox() -> str:
    from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox

    root = find_root(Path.cwd())
    try:
        sandbox = Sandbox(WorkingTree(root), load_settings(root).sandbox_read)
    except NoSandboxError as error:
        raise _Advice(f"none, so --auto asks before each edit and command. {error}") from None
    sandbox.close()
    return f"{sandbox.backend.name}. With --auto, commands write only in {root}, and have no network"


def _language_servers() -> str:
    import asyncio

    from agent.integrations.language_servers.survey import survey

    root = find_root(Path.cwd())
    found = asyncio.run(survey(root, load_settings(root)))
    if not found.is_well:
        raise _Advice(found.text)
    return found.text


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
    return f"{pluralize(state['files'], 'file')}, {pluralize(state['pending_vectors'], 'vector')} pending"


def _model() -> str:
    import asyncio

    settings = load_settings(find_root(Path.cwd()))
    if not settings.model:
        raise _Advice("none is named, so `mc ask` only shows passages. Run `mc config model PROVIDER:NAME`.")
    return asyncio.run(_describe_model(settings))


async def _describe_model(settings: Settings) -> str:
    """Asks the server for its list of models. No code is sent."""
    from agent.models.facts.gathering import gather_facts
    from agent.models.facts.names import nearest_if_absent, served_names
    from agent.models.facts.server import Server
    from agent.models.presets import resolve_endpoint

    endpoint = resolve_endpoint(settings.model, settings)
    async with aclosing(await Server.open(endpoint)) as server:
        if nearest := nearest_if_absent(endpoint.model, await served_names(server)):
            # Only a note: some servers answer to more names than they list.
            raise _Advice(
                f"{endpoint.address} does not list `{endpoint.model}`. The nearest: {', '.join(nearest)}."
            )
        facts = await gather_facts(server, settings)
    is_assumed = facts.assumed and not settings.context_window
    window = f"window of {facts.window:,} tokens{' (assumed)' if is_assumed else ''}"
    lacking = "".join(f", no {ability}" for ability in facts.lacks)
    return f"{endpoint.label} at {endpoint.address}, {window}{lacking}, price {'known' if facts.price else 'unknown'}"
