"""`mc search`, `mc symbol`, `mc context` and `mc eval`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.inputs import embedding_model_name, parse_pins, text_argument
from cli.parsing.parameters import Budget, Files, Json, Question, positive_number, whole_number
from cli.search import run_search
from cli.views.index import show_evaluation
from cli.views.passages import show_context
from cli.views.plain import print_json, warn
from cli.views.progress import watched_client
from cli.views.symbols import show_symbol_page
from indexer.api import FindSymbol, GetContext, Mode, Search, evaluate
from indexer.base.roots import find_root
from indexer.base.settings import load_settings


def search(
    query: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="Words or names, or - to read standard input.")
    ],
    limit: Annotated[
        int, typer.Option("-k", metavar="N", parser=positive_number, help="How many passages.")
    ] = Search.limit,
    path: Annotated[str, typer.Option(metavar="GLOB", help="Only this file, folder or glob.")] = "",
    language: Annotated[str, typer.Option("--lang", metavar="NAME", help="Only this language.")] = "",
    mode: Annotated[
        Mode, typer.Option("--mode", metavar="MODE", help="hybrid, keyword or vector.")
    ] = Search.mode,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each signal's share of the score.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Find the passages that best match a query.

    Examples:
      mc search "where are refunds issued"
      mc search retry --path "gateway/**" --lang go -k 3
      mc search - < bug-report.txt
    """
    run_search(query, limit, path, language, mode, explain, as_json)


def symbol(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An identifier. Letter case matters.")],
    limit: Annotated[int, typer.Option(metavar="N", parser=positive_number, help="Lines on a page.")] = 200,
    offset: Annotated[int, typer.Option(metavar="N", parser=whole_number, help="Lines to skip.")] = 0,
    as_json: Json = False,
) -> None:
    """List the definitions and uses of a name.

    Examples:
      mc symbol parse_config
      mc symbol Cart.total --limit 20 --offset 20
    """
    root = find_root(Path.cwd())
    request = FindSymbol(name=name, offset=offset, limit=limit)
    with watched_client(root) as client:
        page = client.ask(request)
    if as_json:
        print_json(page)
    else:
        show_symbol_page(root, request, page)


def context(question: Question, files: Files = None, budget: Budget = None, as_json: Json = False) -> None:
    """Show the code that `mc ask` would send.

    Examples:
      mc context "why is the invoice total wrong?"
      mc context "explain this" --file billing/tax.py:10-40 --budget 2000
    """
    root = find_root(Path.cwd())
    text = text_argument(question)
    settings = load_settings(budget=budget)
    pins = parse_pins(root, files or [])
    with watched_client(root) as client:
        if settings.model:
            from cli.terminal.preview import preview_context

            packed = preview_context(client, settings, text, pins)
        else:
            packed = client.ask(GetContext(text, settings.budget, tuple(pins)))
    if as_json:
        print_json(packed)
    else:
        show_context(root, packed)
        warn(f"{packed['tokens']:,} tokens.")


def eval(
    commits: Annotated[int, typer.Option(metavar="N", parser=positive_number, help="How far back.")] = 100,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Try this one. The index keeps its own.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure search on this repository's own history.

    Each commit's message is a query, and the files it changed are the answer.

    Examples:
      mc eval
      mc eval --commits 50 --embedding-model ~/models/code-embedder
    """
    root = find_root(Path.cwd())
    with watched_client(root) as client:
        result = evaluate(root, commits, embedding_model_name(embedding_model), client.listener)
    if as_json:
        print_json(result)
    else:
        show_evaluation(result)
