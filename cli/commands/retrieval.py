"""`mc search`, `mc grep`, `mc symbol`, `mc context` and `mc eval`."""

from pathlib import Path
from typing import Annotated

import typer

from agent.context.pins import mentioned_pins, missing_pin_warnings
from cli.inputs import embedding_model_name, parse_pins, scope_of, text_argument
from cli.parsing.parameters import (
    Budget,
    Excludes,
    Files,
    FilesOnly,
    Json,
    Offset,
    Paths,
    Question,
    Source,
    Vimgrep,
    positive_number,
    whole_number,
)
from cli.search import run_search
from cli.views.forms import Form, show_list
from cli.views.index import show_evaluation
from cli.views.matches import show_in_context, show_matches, show_symbol_page, warn_of_more
from cli.views.passages import show_context
from cli.views.plain import print_json, warn
from cli.views.progress import watched_client
from cli.views.source_client import watched_source
from indexer.api import FindSymbol, GetContext, Grep, Mode, ReadMentions, Search, evaluate
from indexer.common.paths import relative_folder
from indexer.common.roots import find_root
from indexer.common.settings import load_settings
from indexer.common.source_names import disk_path, labelled_path, rewrite_paths

_SYMBOL_PAGE = 200


def search(
    query: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="Words or names, or - to read standard input.")
    ],
    limit: Annotated[
        int, typer.Option("-k", metavar="N", parser=positive_number, help="How many passages.")
    ] = Search.limit,
    paths: Paths = None,
    excludes: Excludes = None,
    source: Source = "",
    language: Annotated[
        str, typer.Option("--lang", metavar="NAME", help="Only this language.", rich_help_panel="Filters")
    ] = "",
    mode: Annotated[
        Mode, typer.Option("--mode", metavar="MODE", help="hybrid, keyword or vector.")
    ] = Search.mode,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each signal's share of the score.")
    ] = False,
    as_json: Json = False,
    files_only: FilesOnly = False,
    vimgrep: Vimgrep = False,
) -> None:
    """Find the passages that best match a query.

    Examples:
      mc search "where are refunds issued"
      mc search retry --path "gateway/**" --lang go -k 3
      mc search --source dependencies "how are form fields parsed"
      mc search - < bug-report.txt
    """
    run_search(
        query,
        limit,
        paths or (),
        excludes or (),
        language,
        mode,
        explain,
        as_json,
        files_only,
        vimgrep,
        source,
    )


def grep(
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="A Python regular expression.")],
    fixed: Annotated[bool, typer.Option("-F", "--fixed-strings", help="PATTERN is plain text.")] = False,
    ignore_case: Annotated[bool, typer.Option("-i", "--ignore-case", help="Match either case.")] = False,
    whole_word: Annotated[bool, typer.Option("-w", "--word-regexp", help="Match whole words.")] = False,
    context: Annotated[
        int, typer.Option("-C", "--context", metavar="N", parser=whole_number, help="Lines around a match.")
    ] = 0,
    paths: Paths = None,
    excludes: Excludes = None,
    source: Source = "",
    limit: Annotated[
        int | None, typer.Option(metavar="N", parser=positive_number, help="Lines on a page. Default: all.")
    ] = None,
    offset: Offset = 0,
    as_json: Json = False,
    files_only: FilesOnly = False,
    vimgrep: Vimgrep = False,
) -> None:
    """List every line that matches, with the symbol that it is in.

    Examples:
      mc grep "TODO|FIXME" --exclude tests
      mc grep -F "total(" -C 2 --path .
      mc grep -iw refund -l
    """
    form = Form.chosen(as_json, files_only, vimgrep)
    root = find_root(Path.cwd())
    request = Grep(
        pattern=pattern,
        scope=scope_of(root, paths, excludes),
        offset=offset,
        limit=limit,
        fixed=fixed,
        ignore_case=ignore_case,
        whole_word=whole_word,
        context=context,
        columns=form is Form.VIMGREP,
    )
    with watched_source(root, source) as client:
        page = client.ask(request)
    if form is Form.JSON:
        print_json(page)
        return
    page = rewrite_paths(page, disk_path if form.is_list else labelled_path)
    if form.is_list:
        show_list(root, form, page["matches"])
    elif context:
        show_in_context(root, page["matches"])
    else:
        show_matches(root, page["matches"])
    warn_of_more(offset, len(page["matches"]), page["total"])
    if not page["total"]:
        warn("No matches." if source else "No matches in the indexed files. Ignored files are not searched.")
    if "notice" in page:
        warn(page["notice"])


def symbol(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An identifier. Letter case matters.")],
    paths: Paths = None,
    excludes: Excludes = None,
    source: Source = "",
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=positive_number,
            help=f"Lines on a page. Default: {_SYMBOL_PAGE}, or all with -l and --vimgrep.",
        ),
    ] = None,
    offset: Offset = 0,
    as_json: Json = False,
    files_only: FilesOnly = False,
    vimgrep: Vimgrep = False,
) -> None:
    """List the definitions and uses of a name.

    Examples:
      mc symbol parse_config
      mc symbol Cart.total --limit 20 --offset 20
      mc symbol Cart --exclude tests --vimgrep
    """
    form = Form.chosen(as_json, files_only, vimgrep)
    root = find_root(Path.cwd())
    if limit is None and not form.is_list:
        limit = _SYMBOL_PAGE
    request = FindSymbol(name, scope_of(root, paths, excludes), offset, limit, columns=form is Form.VIMGREP)
    with watched_source(root, source) as client:
        page = client.ask(request)
    if form is Form.JSON:
        print_json(page)
        return
    page = rewrite_paths(page, disk_path if form.is_list else labelled_path)
    matches = [*page["definitions"], *page["uses"]]
    if form.is_list:
        show_list(root, form, matches)
    else:
        show_symbol_page(root, page)
    warn_of_more(offset, len(matches), page["total"])
    if "notice" in page:
        warn(page["notice"])


def context(question: Question, files: Files = None, budget: Budget = None, as_json: Json = False) -> None:
    """Show the code that `mc ask` would send.

    Examples:
      mc context "why is the invoice total wrong?"
      mc context "explain this" --file billing/tax.py:10-40 --budget 2000
    """
    root = find_root(Path.cwd())
    text = text_argument(question)
    settings = load_settings(root, budget=budget)
    pins = parse_pins(root, files or [])
    warnings = []
    with watched_client(root) as client:
        if "@" in text:
            mentions = client.ask(ReadMentions(text, relative_folder(root, Path.cwd())))
            pins += mentioned_pins(mentions)
            warnings = mentions["warnings"]
        if settings.model:
            from cli.terminal.preview import preview_context

            packed = preview_context(client, settings, text, pins)
        else:
            packed = client.ask(GetContext(text, settings.budget, tuple(pins)))
    for warning in warnings + missing_pin_warnings(root, pins, packed):
        warn(warning)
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
