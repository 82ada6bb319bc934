"""`mc index`, `mc status` and `mc stop`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from cli.inputs import embedding_model_name, real_path, relative_path
from cli.parsing.parameters import Json
from cli.views.index import show_build, show_file_status, show_status
from cli.views.plain import print_json, say, warn
from cli.views.progress import watched_client
from indexer.api import BuildIndex, Changed, GetFileStatus, IndexClient, Notice, Update, Watch, open_sources
from indexer.common.errors import McError, UsageError
from indexer.common.roots import find_root, needs_confirmation, record_root


def index(
    path: Annotated[
        str | None, typer.Argument(metavar="PATH", help="The folder to index as a root of its own.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Stay, and print each changed path.")] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return before the vectors are done.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Start from nothing.")] = False,
    embedding_model: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="A sentence-transformers name or folder, or endpoint:NAME."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Confirm indexing a home folder or /.")] = False,
    as_json: Json = False,
) -> None:
    """Index a repository.

    The first search does this too, and the index then follows your edits.

    Examples:
      mc index
      mc index packages/web --no-wait
      mc index --watch
    """
    root = real_path(path) if path else find_root(Path.cwd())
    if not root.is_dir():
        raise UsageError(f"{path} is not a folder. Give the folder that holds the code.")
    if needs_confirmation(root) and not yes:
        _confirm(root)
    record_root(root)
    request = BuildIndex(wait=not no_wait, rebuild=rebuild, model=embedding_model_name(embedding_model))
    began = time.monotonic()
    with watched_client(root) as client:
        report = client.ask(request)
    if as_json:
        print_json(report)
    else:
        show_build(report, seconds=time.monotonic() - began)
    if watch:
        _watch(root, as_json)


def status(
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="Say whether this file is indexed.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the index's state, or why a file is not in it.

    Examples:
      mc status
      mc status dist/bundle.js
    """
    root = find_root(Path.cwd())
    if file:
        _file_status(root, file, as_json)
        return
    with watched_client(root) as client:
        state = client.status()
    if as_json:
        print_json(state)
    else:
        show_status(state)


def stop(as_json: Json = False) -> None:
    """End the repository's index service, and those of its sources.

    The index stays, and the next search starts the service again.

    Examples:
      mc stop
    """
    from agent.conversation.transcripts import list_transcripts

    root = find_root(Path.cwd())
    own = IndexClient(root).stop()
    sources = open_sources(root, list_transcripts).stop()
    if as_json:
        print_json({"stopped": own or bool(sources)} | ({"sources": sources} if sources else {}))
    elif sources:
        say(f"Stopped the services of {', '.join(['this repository', *sources] if own else sources)}.")
    else:
        say("Stopped the service." if own else "No service is running.")


def _confirm(root: Path) -> None:
    if not sys.stdin.isatty():
        raise McError(f"{root} holds your whole home folder. Name a project, or confirm with --yes.")
    warn(f"{root} holds your whole home folder. Index all of it? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise McError("Nothing was indexed. Name a project: `mc index PATH`.")


def _watch(root: Path, as_json: bool) -> None:
    def show(update: Update) -> None:
        match update:
            case Notice(message):
                warn(message)
            case Changed(path) if as_json:
                print_json({"changed": path})
            case Changed(path):
                say(path)
                sys.stdout.flush()

    warn("Watching for changes. Ctrl-C ends this view; the index stays current without it.")
    IndexClient(root, show).ask(Watch())


def _file_status(root: Path, file: str, as_json: bool) -> None:
    with watched_client(root) as client:
        state = client.ask(GetFileStatus(relative_path(root, file, follow_link=False)))
    if as_json:
        print_json(state)
    else:
        show_file_status(state)
