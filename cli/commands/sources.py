"""`mc sources`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.inputs import real_path
from cli.parsing.completion import complete_added_source
from cli.parsing.parameters import Json
from cli.views.plain import print_json, say, warn
from indexer.api import open_sources
from indexer.common.errors import UsageError
from indexer.common.roots import find_root, needs_confirmation
from indexer.common.source_names import add_source, remove_source


def sources(
    action: Annotated[
        str | None,
        typer.Argument(
            metavar="ACTION", help="add or remove. With none, list.", autocompletion=lambda: ["add", "remove"]
        ),
    ] = None,
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="PATH|NAME",
            help="The repository to add, or the name to remove.",
            autocompletion=complete_added_source,
        ),
    ] = None,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="What to call it. Default: its folder's name.")
    ] = "",
    as_json: Json = False,
) -> None:
    """List or add other places to search.

    `--source NAME` on search, grep and symbol reaches one, and the agent can read them all.

    Examples:
      mc sources
      mc sources add ../billing-api --name billing
      mc sources remove billing
    """
    root = find_root(Path.cwd())
    match action, subject:
        case "add", str(path) if path:
            _add(root, path, name, as_json)
        case "remove", str(unwanted) if not name:
            _remove(root, unwanted, as_json)
        case None | "list", None if not name:
            _list(root, as_json)
        case _:
            raise UsageError(
                "Use `mc sources`, `mc sources add PATH [--name NAME]` or `mc sources remove NAME`."
            )


def _add(root: Path, path: str, name: str, as_json: bool) -> None:
    place = real_path(path)
    if not place.is_dir():
        raise UsageError(f"{path} is not a folder. Give the folder of a repository on this machine.")
    if place == root:
        raise UsageError(f"{path} is this repository, which every plain search covers. Give another.")
    if needs_confirmation(place):
        raise UsageError(f"{place} holds your whole home folder. Give one project.")
    name = add_source(root, place, name)
    if as_json:
        print_json({"added": name, "path": str(place)})
    else:
        say(f"Added {place} as {name}. Search it with `mc search --source {name} QUERY`.")


def _remove(root: Path, name: str, as_json: bool) -> None:
    place = remove_source(root, name)
    if as_json:
        print_json({"removed": name, "path": str(place)})
    else:
        say(f"Removed {name}. Its files stay, and `mc clean {place}` deletes its index.")


def _list(root: Path, as_json: bool) -> None:
    from agent.conversation.transcripts import list_transcripts

    found = open_sources(root, list_transcripts).describe()
    if as_json:
        print_json({"sources": found})
        return
    width = max(len(source["name"]) for source in found)
    for source in found:
        say(f"{source['name']:<{width}}  {source['about']}")
    warn("`--source NAME` searches one, and `--source all` all of them with this repository.")
