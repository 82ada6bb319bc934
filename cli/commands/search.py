"""The commands that find code: `search`, `grep`, `symbol`, `refs`, `impact`, `context` and `eval`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agent.context.pins import mentioned_pins, missing_pin_warnings
from cli.commands.options import (
    BaseArgument,
    BudgetOption,
    ExcludeOption,
    FileOption,
    FilesOnlyFlag,
    JsonFlag,
    LimitOption,
    OffsetOption,
    PathOption,
    QuestionArgument,
    SourceOption,
    VimgrepFlag,
    filter_option,
    non_negative_int,
    positive_int,
)
from cli.index_client import ask_index, client_with_progress
from cli.inputs import current_root, embedding_model_name, parse_pins, parse_scope, text_argument
from cli.render.matches import (
    OutputFormat,
    as_match,
    show_grep_page,
    show_grep_page_with_context,
    show_impact,
    show_machine_readable,
    show_page,
    show_references,
    show_symbol_page,
)
from cli.render.passages import show_context, show_passages
from cli.render.plain import print_json, say, warn
from indexer.common.errors import UsageError
from indexer.common.paths import relative_folder
from indexer.common.settings import load_settings
from indexer.common.source_names import disk_path, labelled_path, rewrite_paths
from indexer.common.text import pluralize
from indexer.protocol import (
    FindImpact,
    FindReferences,
    FindSymbol,
    GetContext,
    Grep,
    LineMatch,
    Passage,
    ReadMentions,
    Search,
    SearchMode,
)
from indexer.sources.types import Evaluation

_SYMBOL_PAGE_SIZE = 200
_FILTER_HINT = (
    "--path is relative to the repository root, unless it starts with ./ or ../. Try with fewer filters."
)


def search(
    query: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="Words or names, or - to read standard input.")
    ],
    limit: Annotated[
        int, typer.Option("-k", metavar="N", parser=positive_int, help="How many passages.")
    ] = Search.limit,
    paths: PathOption = None,
    excludes: ExcludeOption = None,
    source: SourceOption = "",
    language: Annotated[str, filter_option("--lang", metavar="NAME", help="Only this language.")] = "",
    mode: Annotated[
        SearchMode, typer.Option("--mode", metavar="MODE", help="hybrid, keyword or vector.")
    ] = Search.mode,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each signal's share of the score.")
    ] = False,
    as_json: JsonFlag = False,
    files_only: FilesOnlyFlag = False,
    vimgrep: VimgrepFlag = False,
) -> None:
    """Find the passages that best match a query.

    Examples:
      mc search "where are refunds issued"
      mc search retry --path "gateway/**" --lang go -k 3
      mc search --source dependencies "how are form fields parsed"
      mc search - < bug-report.txt
    """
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


def grep(
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="A Python regular expression.")],
    fixed: Annotated[bool, typer.Option("-F", "--fixed-strings", help="PATTERN is plain text.")] = False,
    ignore_case: Annotated[bool, typer.Option("-i", "--ignore-case", help="Match either case.")] = False,
    whole_word: Annotated[bool, typer.Option("-w", "--word-regexp", help="Match whole words.")] = False,
    context: Annotated[
        int,
        typer.Option("-C", "--context", metavar="N", parser=non_negative_int, help="Lines around a match."),
    ] = 0,
    paths: PathOption = None,
    excludes: ExcludeOption = None,
    source: SourceOption = "",
    limit: LimitOption = None,
    offset: OffsetOption = 0,
    as_json: JsonFlag = False,
    files_only: FilesOnlyFlag = False,
    vimgrep: VimgrepFlag = False,
) -> None:
    """List every line that matches, with the symbol that it is in.

    Examples:
      mc grep "TODO|FIXME" --exclude tests
      mc grep -F "total(" -C 2 --path .
      mc grep -iw refund -l
    """
    output = OutputFormat.from_flags(as_json, files_only, vimgrep)
    root = current_root()
    request = Grep(
        pattern=pattern,
        scope=parse_scope(root, paths, excludes),
        offset=offset,
        limit=limit,
        fixed=fixed,
        ignore_case=ignore_case,
        whole_word=whole_word,
        context=context,
        columns=output is OutputFormat.VIMGREP,
    )
    show_text = show_grep_page_with_context if context else show_grep_page
    if_empty = "No matches." if source else "No matches in the indexed files. Ignored files are not searched."
    show_page(root, output, ask_index(root, request, source), offset, ["matches"], show_text, if_empty)


def symbol(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An identifier or a URL. Letter case matters.")],
    paths: PathOption = None,
    excludes: ExcludeOption = None,
    source: SourceOption = "",
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=positive_int,
            help=f"Lines on a page. Default: {_SYMBOL_PAGE_SIZE}, or all with -l and --vimgrep.",
        ),
    ] = None,
    offset: OffsetOption = 0,
    as_json: JsonFlag = False,
    files_only: FilesOnlyFlag = False,
    vimgrep: VimgrepFlag = False,
) -> None:
    """List the definitions and uses of a name.

    Examples:
      mc symbol parse_config
      mc symbol Cart.total --limit 20 --offset 20
      mc symbol Cart --exclude tests --vimgrep
    """
    output = OutputFormat.from_flags(as_json, files_only, vimgrep)
    root = current_root()
    if limit is None and not output.is_machine_readable:
        limit = _SYMBOL_PAGE_SIZE
    scope = parse_scope(root, paths, excludes)
    page = ask_index(
        root, FindSymbol(name, scope, offset, limit, columns=output is OutputFormat.VIMGREP), source
    )
    show_page(root, output, page, offset, ["definitions", "uses"], show_symbol_page)


def refs(
    name: Annotated[str, typer.Argument(metavar="NAME|PATH:LINE", help="A definition, by name or location.")],
    depth: Annotated[
        int, typer.Option(metavar="N", parser=positive_int, help="2 adds the callers of the callers.")
    ] = FindReferences.depth,
    callees: Annotated[bool, typer.Option("--callees", help="List what it calls instead.")] = False,
    paths: PathOption = None,
    excludes: ExcludeOption = None,
    limit: LimitOption = None,
    offset: OffsetOption = 0,
    as_json: JsonFlag = False,
    files_only: FilesOnlyFlag = False,
    vimgrep: VimgrepFlag = False,
) -> None:
    """List the code that uses a definition.

    Calls, imports, subclasses and overrides are listed. Comments, and other things with the same name,
    are not. A use that cannot be resolved is listed as possible.

    Examples:
      mc refs Cart.total
      mc refs shop/cart.py:12 --depth 2 --exclude tests
      mc refs checkout --callees
    """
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


def impact(
    base: BaseArgument = "",
    tests_only: Annotated[bool, typer.Option("--tests", help="Print only the test files' paths.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what a change touches, and the tests to run.

    The change is all that is not committed, or all the work since BASE.

    Examples:
      mc impact
      mc impact main --tests
    """
    if as_json and tests_only:
        raise UsageError("Give only one of --json and --tests.")
    root = current_root()
    found = ask_index(root, FindImpact(base))
    if as_json:
        print_json(found)
        return
    if tests_only:
        show_machine_readable(root, OutputFormat.FILES, map(as_match, found["tests"]))
    else:
        show_impact(root, found)
    if not found["symbols"] and "notice" not in found:
        warn(f"No indexed file has changed since {base or 'the last commit'}.")
    elif found["symbols"] and not found["tests"]:
        warn("No test was found that reaches this change.")
    if "notice" in found:
        warn(found["notice"])


def context(
    question: QuestionArgument,
    files: FileOption = None,
    budget: BudgetOption = None,
    terms: Annotated[
        str, typer.Option("--terms", metavar="TEXT", help="Search terms, in the words that the code may use.")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Show the code that `mc ask` would send.

    No model is called. To see what a turn got, pass the terms that it searched for.

    Examples:
      mc context "why is the invoice total wrong?"
      mc context "how are bots kept out?" --terms "bot user agent check"
      mc context "explain this" --file billing/tax.py:10-40 --budget 2000
    """
    root = current_root()
    text = text_argument(question)
    settings = load_settings(root, budget=budget)
    pins = parse_pins(root, files)
    warnings = []
    with client_with_progress(root) as client:
        if "@" in text:
            mentions = client.ask(ReadMentions(text, relative_folder(root, Path.cwd())))
            pins += mentioned_pins(mentions)
            warnings = mentions["warnings"]
        request = GetContext(text, settings.budget, tuple(pins), terms=terms)
        if settings.model:
            from cli.commands.preview_context import preview_context

            retrieved = preview_context(client, settings, request)
        else:
            retrieved = client.ask(request)
    for warning in warnings + missing_pin_warnings(root, pins, retrieved):
        warn(warning)
    if as_json:
        print_json(retrieved)
    else:
        show_context(root, retrieved)
        warn(f"{retrieved['tokens']:,} tokens.")


def eval(
    commits: Annotated[
        int, typer.Option(metavar="N", parser=positive_int, help="How many commits to use.")
    ] = 100,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Try this model, without changing the index.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure search on this repository's own history.

    Each commit's message is a query, and the files it changed are the answer.

    Examples:
      mc eval
      mc eval --commits 50 --embedding-model ~/models/code-embedder
    """
    from indexer.sources.evaluation import evaluate

    root = current_root()
    with client_with_progress(root) as client:
        result = evaluate(root, commits, embedding_model_name(embedding_model), client.listener)
    if as_json:
        print_json(result)
    else:
        _show_evaluation(result)


def _show_evaluation(result: Evaluation) -> None:
    queries = pluralize(result["queries"], "commit message")
    files = pluralize(result["files"], "file")
    say(f"{queries} as queries on {files} at {result['base'][:10]}, with {result['embedding_model']}.\n")
    say("Mode     Hit@1  Hit@5    MRR")
    for mode, scores in result["modes"].items():
        say(f"{mode:<7}{scores['hit_at_1']:>7.2f}{scores['hit_at_5']:>7.2f}{scores['mrr']:>7.2f}")
