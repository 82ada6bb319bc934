"""`mc index`, `mc status`, `mc stop` and `mc sources`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from cli.commands.options import JsonFlag, complete_added_source
from cli.index_client import ask_index, client_with_progress, open_sources
from cli.inputs import confirm, current_root, embedding_model_name, expand_user_path, relative_path
from cli.render.plain import print_json, say, warn
from indexer.client import IndexClient
from indexer.common.errors import McError, UsageError
from indexer.common.moved_roots import follow_move
from indexer.common.roots import needs_confirmation, record_root
from indexer.common.source_names import add_source, remove_source
from indexer.common.text import pluralize
from indexer.protocol import (
    BuildIndex,
    FileIndexed,
    GetFileStatus,
    IndexSummary,
    ServiceNotice,
    ServiceStatus,
    Update,
    WatchIndex,
)


def index(
    path: Annotated[
        str | None, typer.Argument(metavar="PATH", help="The folder to index as a root of its own.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running, and print each changed path.")
    ] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return before the vectors are done.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Discard the index and build it again.")] = False,
    embedding_model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="builtin, a sentence-transformers name or folder, or endpoint:NAME."
        ),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Confirm indexing a home folder or /.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Index a repository.

    The first search does this too, and the index then follows your edits.

    Examples:
      mc index
      mc index packages/web --no-wait
      mc index --watch
    """
    root = expand_user_path(path) if path else current_root()
    if not root.is_dir():
        raise UsageError(f"{path} is not a folder. Give the folder that holds the code.")
    if needs_confirmation(root) and not yes:
        _confirm_home_folder(root)
    follow_move(root)
    record_root(root)
    request = BuildIndex(
        wait_for_vectors=not no_wait, rebuild=rebuild, model=embedding_model_name(embedding_model)
    )
    started = time.monotonic()
    report = ask_index(root, request)
    if as_json:
        print_json(report)
    else:
        work = f"{report['embedded']:,} embedded, in {time.monotonic() - started:.1f} s"
        say(f"Indexed {report['root']}: {_describe_size(report)}, {work}.")
    if watch:
        _watch(root, as_json)


def _confirm_home_folder(root: Path) -> None:
    if not sys.stdin.isatty():
        raise McError(f"{root} holds your whole home folder. Name a project, or confirm with --yes.")
    if not confirm(f"{root} holds your whole home folder. Index all of it?"):
        raise McError("Nothing was indexed. Name a project: `mc index PATH`.")


def _watch(root: Path, as_json: bool) -> None:
    def show(update: Update) -> None:
        match update:
            case ServiceNotice(message):
                warn(message)
            case FileIndexed(path) if as_json:
                print_json({"changed": path})
            case FileIndexed(path):
                say(path)
                sys.stdout.flush()

    warn("Watching for changes. Ctrl-C ends this view; the index stays current without it.")
    IndexClient(root, show).ask(WatchIndex())


def status(
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="Say whether this file is indexed.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the index's state, or why a file is not in it.

    Examples:
      mc status
      mc status dist/bundle.js
    """
    root = current_root()
    if file:
        _show_file_status(root, file, as_json)
        return
    with client_with_progress(root) as client:
        state = client.status()
    if as_json:
        print_json(state)
    else:
        _show_status(state)


def _show_file_status(root: Path, file: str, as_json: bool) -> None:
    state = ask_index(root, GetFileStatus(relative_path(root, file, follow_link=False)))
    if as_json:
        print_json(state)
    elif state["indexed"]:
        say(f"{state['path']} is indexed: {state['language']}, {pluralize(state['chunks'], 'chunk')}.")
    else:
        say(f"{state['path']} is not indexed: {state['reason']}.")


def _show_status(state: ServiceStatus) -> None:
    if "embedding_model" not in state:
        say(f"{state['root']} has no index yet. `mc index` makes one, and so does the first search.")
        return
    say(f"Root     {state['root']}")
    say(f"Index    {_describe_size(state)}")
    say(f"Vectors  {state['embedding_model']}, {_describe_vectors(state)}")
    say(f"Service  {_describe_service(state)}")


def _describe_size(summary: IndexSummary) -> str:
    return f"{pluralize(summary['files'], 'file')}, {pluralize(summary['chunks'], 'chunk')}"


def _describe_vectors(state: ServiceStatus) -> str:
    progress = f"{state['pending_vectors']:,} pending" if state["pending_vectors"] else "complete"
    problem = state.get("vector_problem")
    return f"{progress}: {problem}" if problem else progress


def _describe_service(state: ServiceStatus) -> str:
    if not state["pid"]:
        return "not running; it starts on demand"
    method = "watching" if state.get("watcher") == "events" else "polling"
    return f"pid {state['pid']}, {method} for changes"


def stop(as_json: JsonFlag = False) -> None:
    """Stop the repository's index service, and those of its sources.

    The index stays, and the next search starts the service again.

    Examples:
      mc stop
    """
    root = current_root()
    was_running = IndexClient(root).stop()
    sources = open_sources(root).stop()
    if as_json:
        print_json({"stopped": was_running or bool(sources)} | ({"sources": sources} if sources else {}))
    elif sources:
        stopped = ["this repository", *sources] if was_running else sources
        say(f"Stopped the services of {', '.join(stopped)}.")
    else:
        say("Stopped the service." if was_running else "No service is running.")


def _complete_source_to_remove(ctx: typer.Context) -> list[str]:
    """Offer nothing after `mc sources add`, so that the shell completes a path."""
    return complete_added_source(ctx) if ctx.params["action"] == "remove" else []


def sources(
    action: Annotated[
        str | None,
        typer.Argument(
            metavar="ACTION", help="add or remove. With none, list.", autocompletion=lambda: ["add", "remove"]
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="PATH|NAME",
            help="The repository to add, or the name to remove.",
            autocompletion=_complete_source_to_remove,
        ),
    ] = None,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="What to call it. Default: its folder's name.")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """List or add other places to search.

    `--source NAME` on search, grep and symbol searches one, and the agent can read them all.

    Examples:
      mc sources
      mc sources add ../billing-api --name billing
      mc sources remove billing
    """
    root = current_root()
    match action, target:
        case "add", str(path) if path:
            _add_source(root, path, name, as_json)
        case "remove", str(source) if not name:
            _remove_source(root, source, as_json)
        case None | "list", None if not name:
            _list_sources(root, as_json)
        case _:
            raise UsageError(
                "Use `mc sources`, `mc sources add PATH [--name NAME]` or `mc sources remove NAME`."
            )


def _add_source(root: Path, path: str, name: str, as_json: bool) -> None:
    folder = expand_user_path(path)
    if not folder.is_dir():
        raise UsageError(f"{path} is not a folder. Give the folder of a repository on this machine.")
    if folder == root:
        raise UsageError(f"{path} is this repository, which every plain search covers. Give another.")
    if needs_confirmation(folder):
        raise UsageError(f"{folder} holds your whole home folder. Give one project.")
    name = add_source(root, folder, name)
    if as_json:
        print_json({"added": name, "path": str(folder)})
    else:
        say(f"Added {folder} as {name}. Search it with `mc search --source {name} QUERY`.")


def _remove_source(root: Path, name: str, as_json: bool) -> None:
    folder = remove_source(root, name)
    if as_json:
        print_json({"removed": name, "path": str(folder)})
    else:
        say(f"Removed {name}. Its files stay, and `mc clean {folder}` deletes its index.")


def _list_sources(root: Path, as_json: bool) -> None:
    found = open_sources(root).describe()
    if as_json:
        print_json({"sources": found})
        return
    width = max(len(source["name"]) for source in found)
    for source in found:
        say(f"{source['name']:<{width}}  {source['about']}")
    warn("`--source NAME` searches one, and `--source all` all of them with this repository.")
