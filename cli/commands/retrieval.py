"""`mc search` and `mc context`."""

import sys
from argparse import Namespace
from pathlib import Path

from cli.inputs import parse_pins, text_argument
from cli.views.passages import show_passages
from cli.views.plain import print_json, say, warn
from cli.views.progress import watched_client
from indexer.home.roots import find_root
from indexer.passages import Context, render_context


def search(arguments: Namespace) -> None:
    root, query = find_root(Path.cwd()), text_argument(arguments.query)
    with watched_client(root) as client:
        found = client.call(
            "search",
            query=query,
            limit=arguments.k,
            path=arguments.path,
            language=arguments.lang,
            mode=arguments.mode,
            explain=arguments.explain,
        )
    if arguments.json:
        print_json(found)
    elif found["results"]:
        show_passages(root, found["results"], query)
    else:
        narrowed = arguments.path or arguments.lang
        warn(
            "Nothing found." + (" --path counts from the root; try without it or --lang." if narrowed else "")
        )


def context(arguments: Namespace) -> None:
    from indexer.home.settings import load_settings

    root, question = find_root(Path.cwd()), text_argument(arguments.question)
    budget = load_settings(budget=arguments.budget).budget
    with watched_client(root) as client:
        packed = client.call(
            "context", question=question, budget=budget, pins=parse_pins(root, arguments.file)
        )
    if arguments.json:
        print_json(packed)
    else:
        show_context(root, packed)
        warn(f"{packed['tokens']:,} of {budget:,} tokens.")


def show_context(root: Path, packed: Context) -> None:
    if sys.stdout.isatty():
        show_passages(root, packed["passages"])
        packed = {**packed, "passages": []}
    if rest := render_context(packed):
        say(rest.rstrip("\n"))
