"""The work of `mc search`. It is apart from the commands so that it can run without importing typer."""

from pathlib import Path

from cli.inputs import text_argument
from cli.views.passages import show_passages
from cli.views.plain import print_json, warn
from cli.views.progress import watched_client
from indexer.api import Mode, Search
from indexer.base.roots import find_root


def run_search(
    query: list[str],
    limit: int = Search.limit,
    path: str = "",
    language: str = "",
    mode: Mode = Search.mode,
    explain: bool = False,
    as_json: bool = False,
) -> None:
    root = find_root(Path.cwd())
    request = Search(text_argument(query), limit, path, language, mode, explain)
    with watched_client(root) as client:
        found = client.ask(request)
    if as_json:
        print_json(found)
    elif found["results"]:
        show_passages(root, found["results"], request.query)
    elif path or language:
        warn("Nothing found. --path counts from the root; try without it or --lang.")
    else:
        warn("Nothing found.")
