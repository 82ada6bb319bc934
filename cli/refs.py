"""The work of `mc refs`. It is apart from the commands so that it can run without importing typer."""

from collections.abc import Sequence
from pathlib import Path

from cli.inputs import scope_of
from cli.views.forms import Form, show_list
from cli.views.matches import warn_of_more
from cli.views.plain import print_json, warn
from cli.views.progress import watched_client
from cli.views.references import show_references
from indexer.api import FindReferences
from indexer.common.roots import find_root


def run_refs(
    name: str,
    depth: int = FindReferences.depth,
    callees: bool = False,
    paths: Sequence[str] = (),
    excludes: Sequence[str] = (),
    limit: int | None = None,
    offset: int = 0,
    as_json: bool = False,
    files_only: bool = False,
    vimgrep: bool = False,
) -> None:
    form = Form.chosen(as_json, files_only, vimgrep)
    root = find_root(Path.cwd())
    request = FindReferences(
        name=name,
        scope=scope_of(root, paths, excludes),
        depth=depth,
        callees=callees,
        offset=offset,
        limit=limit,
        columns=form is Form.VIMGREP,
    )
    with watched_client(root) as client:
        page = client.ask(request)
    if form is Form.JSON:
        print_json(page)
        return
    if form.is_list:
        show_list(root, form, page["references"])
    else:
        show_references(root, page, callees)
    warn_of_more(offset, len(page["references"]), page["total"])
    if page["definitions"] and not page["total"]:
        warn(_why_none(callees, is_filtered=bool(paths or excludes)))
    if "notice" in page:
        warn(page["notice"])


def _why_none(callees: bool, is_filtered: bool) -> str:
    if is_filtered:
        return "Nothing found. Try with fewer filters."
    if callees:
        return "It calls nothing that this repository defines."
    return "No references. `mc symbol` also lists strings, comments and other languages."
