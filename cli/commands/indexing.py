"""`mc index`, `mc status` and `mc stop`."""

import sys
import time
from argparse import Namespace
from pathlib import Path

from cli.inputs import real_path, relative_path
from cli.views.plain import print_json, say, warn
from cli.views.progress import watched_client
from indexer.api import (
    BuildIndex,
    Changed,
    FileStatus,
    GetFileStatus,
    IndexClient,
    Notice,
    Status,
    Update,
    Watch,
)
from indexer.base.errors import McError, UsageError
from indexer.base.roots import find_root, needs_confirmation, record_root
from indexer.base.text import count


def index(arguments: Namespace) -> None:
    root = real_path(arguments.path) if arguments.path else find_root(Path.cwd())
    if not root.is_dir():
        raise UsageError(f"{arguments.path} is not a folder. Give the folder that holds the code.")
    if needs_confirmation(root) and not arguments.yes:
        _confirm(root)
    record_root(root)
    model = arguments.embedding_model or ""
    if model and real_path(model).is_dir():
        model = str(real_path(model))
    began = time.monotonic()
    with watched_client(root) as client:
        result = client.ask(BuildIndex(wait=not arguments.no_wait, rebuild=arguments.rebuild, model=model))
    if arguments.json:
        print_json(result)
    else:
        size = f"{count(result['files'], 'file')}, {count(result['chunks'], 'chunk')}"
        say(f"Indexed {root}: {size}, {result['embedded']:,} embedded, in {time.monotonic() - began:.1f} s.")
    if arguments.watch:
        _watch(root, arguments.json)


def status(arguments: Namespace) -> None:
    root = find_root(Path.cwd())
    if arguments.file:
        with watched_client(root) as client:
            file = client.ask(GetFileStatus(relative_path(root, arguments.file, follow_link=False)))
        _show_file_status(file, arguments.json)
        return
    with watched_client(root) as client:
        state = client.status()
    if arguments.json:
        print_json(state)
    else:
        _show_status(state)


def _show_file_status(result: FileStatus, as_json: bool) -> None:
    if as_json:
        print_json(result)
    elif result["indexed"]:
        say(f"{result['path']} is indexed: {result['language']}, {count(result['chunks'], 'chunk')}.")
    else:
        say(f"{result['path']} is not indexed: {result['reason']}.")


def stop(arguments: Namespace) -> None:
    stopped = IndexClient(find_root(Path.cwd())).stop()
    if arguments.json:
        print_json({"stopped": stopped})
    else:
        say("Stopped the service." if stopped else "No service is running.")


def _confirm(root: Path) -> None:
    if not sys.stdin.isatty():
        raise McError(f"{root} holds your whole home folder. Name a project, or confirm with --yes.")
    warn(f"{root} holds your whole home folder. Index all of it? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise McError("Nothing was indexed. Name a project: `mc index PATH`.")


def _watch(root: Path, as_json: bool) -> None:
    def show(update: Update) -> None:
        if isinstance(update, Notice):
            warn(update.message)
        elif isinstance(update, Changed) and as_json:
            print_json({"changed": update.path})
        elif isinstance(update, Changed):
            say(update.path)
            sys.stdout.flush()

    warn("Watching for changes. Ctrl-C ends this view; the index stays current without it.")
    IndexClient(root, show).ask(Watch())


def _show_status(state: Status) -> None:
    if "embedding_model" not in state:
        say(f"{state['root']} has no index yet. `mc index` makes one, and so does the first search.")
        return
    pending = f"{state['pending_vectors']:,} pending" if state["pending_vectors"] else "complete"
    if state.get("vector_problem"):
        pending += f": {state['vector_problem']}"
    watching = "watching for changes" if state.get("watcher") == "events" else "polling for changes"
    say(f"Root     {state['root']}")
    say(f"Index    {count(state['files'], 'file')}, {count(state['chunks'], 'chunk')}")
    say(f"Vectors  {state['embedding_model']}, {pending}")
    say(
        f"Service  pid {state['pid']}, {watching}"
        if state["pid"]
        else "Service  not running; it starts on demand"
    )
