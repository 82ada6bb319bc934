"""The work of `mc search`. It is apart from the commands so that it can run without importing typer."""

from collections.abc import Sequence
from pathlib import Path

from cli.inputs import scope_of, text_argument
from cli.views.forms import Form, show_list
from cli.views.passages import show_passages
from cli.views.plain import print_json, warn
from cli.views.source_client import watched_source
from indexer.api import Match, Mode, Search
from indexer.common.passages import Passage
from indexer.common.roots import find_root
from indexer.common.source_names import disk_path, labelled_path, rewrite_paths

_ABOUT_FILTERS = "--path counts from the root, unless it opens with ./ or ../. Try with fewer filters."


def run_search(
    query: list[str],
    limit: int = Search.limit,
    paths: Sequence[str] = (),
    excludes: Sequence[str] = (),
    language: str = "",
    mode: Mode = Search.mode,
    explain: bool = False,
    as_json: bool = False,
    files_only: bool = False,
    vimgrep: bool = False,
    source: str = "",
) -> None:
    form = Form.chosen(as_json, files_only, vimgrep)
    root = find_root(Path.cwd())
    request = Search(text_argument(query), limit, scope_of(root, paths, excludes, language), mode, explain)
    with watched_source(root, source) as client:
        found = client.ask(request)
    if form is Form.JSON:
        print_json(found)
    elif form.is_list:
        show_list(root, form, map(_best_line, found["results"]))
    else:
        show_passages(root, rewrite_paths(found, labelled_path)["results"])
    if not found["results"] and form is not Form.JSON:
        warn(f"Nothing found. {_ABOUT_FILTERS}" if paths or excludes or language else "Nothing found.")
    if "notice" in found:
        warn(found["notice"])


def _best_line(hit: Passage) -> Match:
    text = hit["text"].split("\n")[hit["line"] - hit["start_line"]]
    match = Match(path=disk_path(hit), line=hit["line"], symbol=hit["symbol"], text=text)
    if "cell" in hit:
        match["cell"] = hit["cell"]
    return match
