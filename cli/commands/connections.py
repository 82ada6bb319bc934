"""`mc refs` and `mc impact`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.parsing.parameters import Excludes, FilesOnly, Json, Offset, Paths, Vimgrep, positive_number
from cli.refs import run_refs
from cli.views.forms import Form, show_list
from cli.views.plain import print_json, warn
from cli.views.progress import watched_client
from cli.views.references import as_match, show_impact
from indexer.api import FindImpact, FindReferences
from indexer.common.errors import UsageError
from indexer.common.roots import find_root


def refs(
    name: Annotated[
        str, typer.Argument(metavar="NAME|PATH:LINE", help="A definition, by its name or its place.")
    ],
    depth: Annotated[
        int, typer.Option(metavar="N", parser=positive_number, help="2 adds the callers of the callers.")
    ] = FindReferences.depth,
    callees: Annotated[bool, typer.Option("--callees", help="List what it calls instead.")] = False,
    paths: Paths = None,
    excludes: Excludes = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", parser=positive_number, help="Lines on a page. Default: all.")
    ] = None,
    offset: Offset = 0,
    as_json: Json = False,
    files_only: FilesOnly = False,
    vimgrep: Vimgrep = False,
) -> None:
    """List the code that uses a definition.

    Calls, imports, subclasses and overrides are listed. Comments, and other things with the same name,
    are not. A use that cannot be resolved is listed as possible.

    Examples:
      mc refs Cart.total
      mc refs shop/cart.py:12 --depth 2 --exclude tests
      mc refs checkout --callees
    """
    run_refs(name, depth, callees, paths or (), excludes or (), limit, offset, as_json, files_only, vimgrep)


def impact(
    base: Annotated[
        str, typer.Argument(metavar="[BASE]", help="A branch or a commit. Default: the last commit.")
    ] = "",
    tests_only: Annotated[bool, typer.Option("--tests", help="Print only the test files' paths.")] = False,
    as_json: Json = False,
) -> None:
    """Show what a change touches, and the tests to run.

    The change is all that is not committed, or all the work since BASE.

    Examples:
      mc impact
      mc impact main --tests
    """
    if as_json and tests_only:
        raise UsageError("Give only one of --json and --tests.")
    root = find_root(Path.cwd())
    with watched_client(root) as client:
        found = client.ask(FindImpact(base))
    if as_json:
        print_json(found)
        return
    if tests_only:
        show_list(root, Form.FILES, map(as_match, found["tests"]))
    else:
        show_impact(root, found)
    if not found["symbols"]:
        warn(f"No indexed file has changed since {base or 'the last commit'}.")
    elif not found["tests"]:
        warn("No test was found that reaches this change.")
    if "notice" in found:
        warn(found["notice"])
