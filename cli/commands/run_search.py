"""The bodies of `mc search` and `mc refs`, which `shortcut.py` runs without importing typer."""

from collections.abc import Sequence
from functools import partial

from cli.index_client import ask_index
from cli.inputs import current_root, parse_scope, text_argument
from cli.render.matches import OutputFormat, as_match, show_machine_readable, show_page, show_references
from cli.render.passages import show_passages
from cli.render.plain import print_json, warn
from indexer.common.source_names import disk_path, labelled_path, rewrite_paths
from indexer.protocol import FindReferences, LineMatch, Passage, Search, SearchMode

_FILTER_HINT = (
    "--path is relative to the repository root, unless it starts with ./ or ../. Try with fewer filters."
)


def run_search(
    query: list[str],
    limit: int = Search.limit,
    paths: Sequence[str] | None = None,
    excludes: Sequence[str] | None = None,
    source: str = "",
    language: str = "",
    mode: SearchMode = Search.mode,
    explain: bool = False,
    as_json: bool = False,
    files_only: bool = False,
    vimgrep: bool = False,
) -> None:
    output = OutputFormat.from_flags(as_json, files_only, vimgrep)
    root = current_root()
    request = Search(text_argument(query), limit, parse_scope(root, paths, excludes, language), mode, explain)
    found = ask_index(root, request, source)
    if output is OutputFormat.JSON:
        print_json(found)
    elif output.is_machine_readable:
        show_machine_readable(root, output, map(_best_line, found["results"]))
    else:
        show_passages(root, rewrite_paths(found, labelled_path)["results"])
    if not found["results"] and output is not OutputFormat.JSON:
        warn(f"Nothing found. {_FILTER_HINT}" if paths or excludes or language else "Nothing found.")
    if "notice" in found:
        warn(found["notice"])


def _best_line(hit: Passage) -> LineMatch:
    text = hit["text"].split("\n")[hit["line"] - hit["start_line"]]
    return as_match({**hit, "path": disk_path(hit)}, text)


def run_refs(
    name: str,
    depth: int = FindReferences.depth,
    callees: bool = False,
    paths: Sequence[str] | None = None,
    excludes: Sequence[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
    as_json: bool = False,
    files_only: bool = False,
    vimgrep: bool = False,
) -> None:
    output = OutputFormat.from_flags(as_json, files_only, vimgrep)
    root = current_root()
    request = FindReferences(
        name=name,
        scope=parse_scope(root, paths, excludes),
        depth=depth,
        callees=callees,
        offset=offset,
        limit=limit,
        columns=output is OutputFormat.VIMGREP,
    )
    page = ask_index(root, request)
    if_empty = _explain_no_references(callees, bool(paths or excludes)) if page["definitions"] else ""
    show_page(root, output, page, offset, ["references"], partial(show_references, callees=callees), if_empty)


def _explain_no_references(callees: bool, is_filtered: bool) -> str:
    if is_filtered:
        return "Nothing found. Try with fewer filters."
    if callees:
        return "It calls nothing that this repository defines."
    return "No references. `mc symbol` also lists strings, comments and other languages."
