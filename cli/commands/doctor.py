"""`mc doctor`. Each check returns a description of what it found, or raises an error that says what is wrong."""

import shutil
import sys
from collections.abc import Callable
from contextlib import aclosing
from typing import Annotated, Literal

import typer

from cli.commands.options import JsonFlag
from cli.index_client import client_with_progress
from cli.inputs import current_root
from cli.render.plain import print_json, say
from indexer import __version__
from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder
from indexer.common.settings import Settings, load_settings
from indexer.common.text import pluralize
from indexer.protocol import BuildIndex

_MIN_FREE_BYTES = 200_000_000


class _Advisory(Exception):
    """A finding that is worth a note, but is not a failure."""


def doctor(
    test_model: Annotated[
        bool,
        typer.Option("--test-model", help="Also have the model call a tool, in two small paid requests."),
    ] = False,
    as_json: JsonFlag = False,
) -> int:
    """Check the set-up, and say how to fix it.

    It looks at the install, settings, disk, index and model server. No code is sent.

    Examples:
      mc doctor
      mc doctor --test-model
    """
    checks = {
        "install": _check_install,
        "settings": _check_settings,
        "storage": _check_storage,
        "undo": _check_undo,
        "git": _check_git,
        "sandbox": _check_sandbox,
        "languages": _check_language_servers,
        "index": _check_index,
        "model": _check_model,
    }
    if test_model:
        checks["exchange"] = _check_exchange
    results = []
    for name, check in checks.items():
        status, detail = _run_check(check)
        results.append({"name": name, "status": status, "detail": detail})
        if not as_json:
            say(f"{status:<5} {name:<9} {detail}")
    is_healthy = all(result["status"] != "fail" for result in results)
    if as_json:
        print_json({"ok": is_healthy, "checks": results})
    return 0 if is_healthy else 1


def _run_check(check: Callable[[], str]) -> tuple[Literal["ok", "note", "fail"], str]:
    try:
        return "ok", check()
    except _Advisory as advisory:
        return "note", str(advisory)
    except (McError, OSError) as error:
        return "fail", str(error)


def _check_install() -> str:
    import sqlite3

    if sqlite3.sqlite_version_info < (3, 35):
        raise McError(f"SQLite {sqlite3.sqlite_version} is older than 3.35. Install mc with a newer Python.")
    return f"mc {__version__}, Python {sys.version.split()[0]}, SQLite {sqlite3.sqlite_version}"


def _check_settings() -> str:
    load_settings(current_root())
    return "valid"


def _check_storage() -> str:
    for kind in ("cache", "data"):
        directory = make_private_folder(app_folder(kind))
        probe = directory / "probe"
        probe.write_text("x")
        probe.unlink()
        free = shutil.disk_usage(directory).free
        if free < _MIN_FREE_BYTES:
            raise McError(
                f"Only {free // 10**6} MB is free at {directory}. Free some, or run `mc clean --all`."
            )
    return f"indexes in {app_folder('cache')}, your data in {app_folder('data')}"


def _check_undo() -> str:
    from agent.undo.commands import check_undo_data

    return check_undo_data(current_root())


def _check_git() -> str:
    program = shutil.which("git")
    if not program:
        raise _Advisory("git is not installed. `.gitignore` is still honoured, but `mc eval` needs git.")
    return program


def _check_sandbox() -> str:
    from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
    from indexer.files.tree import WorkingTree

    root = current_root()
    try:
        sandbox = Sandbox(WorkingTree(root), load_settings(root).sandbox_read)
    except NoSandboxError as error:
        raise _Advisory(f"none, so --auto asks before each edit and command. {error}") from None
    sandbox.close()
    return f"{sandbox.backend.name}. With --auto, commands write only in {root}, and have no network"


def _check_language_servers() -> str:
    import asyncio

    from agent.checks.language_servers.pool import probe_language_servers

    root = current_root()
    found = asyncio.run(probe_language_servers(root, load_settings(root)))
    if not found.is_healthy:
        raise _Advisory(found.text)
    return found.text


def _check_index() -> str:
    with client_with_progress(current_root()) as client:
        if not client.folder.exists():
            raise _Advisory(f"{client.root} has none yet. Run `mc index`.")
        client.ask(
            BuildIndex(wait_for_vectors=False, wait_for_model=True)
        )  # Opening the stores verifies and repairs them.
        state = client.status()
    if state.get("vector_problem"):
        raise McError(f"There are no vectors: {state['vector_problem']}.")
    if not state["files"]:
        raise McError(f"No file in {state['root']} is indexed. `mc status FILE` says why.")
    return f"{pluralize(state['files'], 'file')}, {pluralize(state['pending_vectors'], 'vector')} pending"


def _check_model() -> str:
    import asyncio

    settings = load_settings(current_root())
    if not settings.model:
        raise _Advisory(
            "none is named, so `mc ask` only shows passages. Run `mc config model PROVIDER:NAME`."
        )
    return asyncio.run(_describe_model(settings))


def _check_exchange() -> str:
    import asyncio

    from agent.models.self_test import run_self_test

    settings = load_settings(current_root())
    if not settings.model:
        raise McError("There is no model to test. Run `mc config model PROVIDER:NAME`.")
    return asyncio.run(run_self_test(settings))


async def _describe_model(settings: Settings) -> str:
    """Describe the model from the server's list of models. No code is sent."""
    from agent.models.catalog import load_model_info, server_model_names, suggest_model_names
    from agent.models.providers import resolve_endpoint
    from agent.models.server import ModelServer

    endpoint = resolve_endpoint(settings.model, settings)
    async with aclosing(await ModelServer.open(endpoint)) as server:
        if nearest := suggest_model_names(endpoint.model, await server_model_names(server)):
            # Only a note: some servers accept more names than they list.
            raise _Advisory(
                f"{endpoint.address} does not list `{endpoint.model}`. The nearest: {', '.join(nearest)}."
            )
        info = await load_model_info(server, settings)
    is_assumed = info.assumption_notice and not settings.context_window
    window = f"window of {info.window:,} tokens{' (assumed)' if is_assumed else ''}"
    missing = "".join(f", no {ability}" for ability in info.unsupported)
    return f"{endpoint.label} at {endpoint.address}, {window}{missing}, price {'known' if info.price else 'unknown'}"
