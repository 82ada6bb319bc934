"""`mc search` and `mc context`."""

from argparse import Namespace
from pathlib import Path

from cli.inputs import parse_pins, text_argument
from cli.views.passages import show_context, show_lines, show_passages
from cli.views.plain import print_json, say, warn
from cli.views.progress import watched_client
from indexer.api import FindSymbol, GetContext, Pin, Search
from indexer.base.roots import find_root


def search(arguments: Namespace) -> None:
    root, query = find_root(Path.cwd()), text_argument(arguments.query)
    with watched_client(root) as client:
        found = client.ask(
            Search(
                query=query,
                limit=arguments.k,
                path=arguments.path,
                language=arguments.lang,
                mode=arguments.mode,
                explain=arguments.explain,
            )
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
    from indexer.base.settings import load_settings

    root, question = find_root(Path.cwd()), text_argument(arguments.question)
    settings, pins = load_settings(budget=arguments.budget), parse_pins(root, arguments.file)
    with watched_client(root) as client:
        if settings.model:
            from agent.context.briefing import preview_context

            packed = preview_context(client, settings, question, pins)
        else:
            packed = client.ask(
                GetContext(question=question, budget=settings.budget, pins=tuple(Pin(*pin) for pin in pins))
            )
    if arguments.json:
        print_json(packed)
    else:
        show_context(root, packed)
        warn(f"{packed['tokens']:,} tokens.")


def symbol(arguments: Namespace) -> None:
    root = find_root(Path.cwd())
    with watched_client(root) as client:
        page = client.ask(FindSymbol(name=arguments.name, offset=arguments.offset, limit=arguments.limit))
    if arguments.json:
        print_json(page)
        return
    if page["definitions"]:
        say(f"Definitions ({page['total_definitions']:,})")
        show_lines(root, page["definitions"])
    if page["uses"]:
        say(f"Uses ({page['total_uses']:,})")
        show_lines(root, page["uses"])
    shown = arguments.offset + len(page["definitions"]) + len(page["uses"])
    if shown < page["total"]:
        warn(f"{page['total'] - shown:,} more. Add --offset {shown}.")
    elif not page["total"]:
        warn(f"`{arguments.name}` is in no indexed file. Letter case matters here; `mc search` is looser.")
