"""The command line of the first release, kept as the measure of every spelling. Never change it."""

from argparse import ArgumentParser, ArgumentTypeError

from indexer import __version__


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="mc", description="A coding agent with a live index of your repository.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"mc {__version__}")
    parser.add_argument("-C", dest="directory", metavar="DIR", help="start from DIR")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, module: str, summary: str, reports: bool = True) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary}.", allow_abbrev=False)
        added.set_defaults(module=module, json=False)
        if reports:
            added.add_argument("--json", action="store_true", help="print JSON")
        return added

    index = command("index", "indexing", "Index a repository")
    index.add_argument("path", nargs="?", metavar="PATH", help="the folder to index as a root")
    index.add_argument("--watch", action="store_true", help="stay, and print each changed path")
    index.add_argument("--no-wait", action="store_true", help="return before the vectors are done")
    index.add_argument("--rebuild", action="store_true", help="start from nothing")
    index.add_argument(
        "--embedding-model", metavar="M", help="a sentence-transformers name or folder, or endpoint:NAME"
    )
    index.add_argument("-y", "--yes", action="store_true", help="confirm indexing a home folder or /")

    search = command("search", "retrieval", "Find the passages that best match a query")
    search.add_argument("query", nargs="+", metavar="QUERY", help="words or names; - for standard input")
    search.add_argument("-k", type=_positive, default=10, metavar="N", help="how many passages (10)")
    search.add_argument("--path", default="", metavar="GLOB", help="only this file, folder or glob")
    search.add_argument("--lang", default="", metavar="L", help="only this language")
    search.add_argument("--mode", choices=["hybrid", "keyword", "vector"], default="hybrid")
    search.add_argument("--explain", action="store_true", help="show each signal's share of the score")

    _add_question(command("context", "retrieval", "Show the code that `ask` would send"))

    ask = command("ask", "asking", "Ask a question or give a task")
    _add_question(ask)
    _add_agent_options(ask)

    chat = command("chat", "chatting", "Hold a conversation (also plain `mc` at a terminal)", reports=False)
    _add_context_options(chat)
    _add_agent_options(chat)

    symbol = command("symbol", "retrieval", "List the definitions and uses of a name")
    symbol.add_argument("name", metavar="NAME", help="such as parse_config or Cart.total")
    symbol.add_argument("--limit", type=_positive, default=200, metavar="N", help="lines on a page (200)")
    symbol.add_argument("--offset", type=_whole, default=0, metavar="N", help="lines to skip")

    command("diff", "reviewing", "Show what the last turn changed")
    command("undo", "reviewing", "Take back the last turn that changed files")
    history = command("history", "reviewing", "List this repository's conversations")
    history.add_argument("id", nargs="?", metavar="ID", help="show this one")
    history.add_argument("--delete", nargs="+", metavar="ID", help="delete these; `all` for every one")

    evaluate = command("eval", "evaluation", "Measure retrieval on this repository's own history")
    evaluate.add_argument("--commits", type=_positive, default=100, metavar="N", help="how far back (100)")
    evaluate.add_argument("--embedding-model", metavar="M", help="try this one; the index keeps its own")

    status = command("status", "indexing", "Show the index's state, or why a file is not in it")
    status.add_argument("file", nargs="?", metavar="FILE")
    command("stop", "indexing", "End the repository's service")
    command("doctor", "upkeep", "Check the set-up")
    clean = command("clean", "upkeep", "List indexes, and delete those of folders that are gone")
    clean.add_argument("path", nargs="?", metavar="PATH", help="delete this root's index")
    clean.add_argument("--all", action="store_true", help="delete every index and the vector cache")

    prune = command("prune", "upkeep", "Delete old vectors from the team's Chroma server")
    prune.add_argument(
        "--older-than", type=_whole, required=True, metavar="DAYS", help="since they were added"
    )

    command("mcp", "serving", "Serve search to other agents, over MCP on standard input", reports=False)
    acp = command("acp", "serving", "Serve the agent to an editor, over ACP on standard input", reports=False)
    acp.add_argument("-m", "--model", metavar="M", help="PROVIDER:NAME, or a name at OPENAI_BASE_URL")

    auth = command("auth", "configuring", "Store a provider's key in the system keyring")
    auth.add_argument("provider", nargs="?", metavar="PROVIDER", help="with none, say which have a key")
    auth.add_argument("--delete", action="store_true", help="remove the stored key")
    config = command("config", "configuring", "Show or change settings")
    config.add_argument("name", nargs="?", metavar="NAME")
    config.add_argument("values", nargs="*", metavar="VALUE", help="several for a list")
    config.add_argument("--unset", action="store_true", help="go back to the default")
    return parser


def _add_question(parser: ArgumentParser) -> None:
    parser.add_argument("question", nargs="+", metavar="QUESTION", help="or - for standard input")
    _add_context_options(parser)


def _add_context_options(parser: ArgumentParser) -> None:
    parser.add_argument("--budget", type=_positive, metavar="TOKENS", help="of retrieved code (6000)")
    parser.add_argument(
        "--file", action="append", default=[], metavar="PATH[:A-B]", help="always send this; repeatable"
    )


def _add_agent_options(parser: ArgumentParser) -> None:
    parser.add_argument("-m", "--model", metavar="M", help="PROVIDER:NAME, or a name at OPENAI_BASE_URL")
    parser.add_argument("-y", "--yes", action="store_true", help="approve writes and commands")
    parser.add_argument("--allow-risky", action="store_true", help="let --yes cover high-risk commands")
    parser.add_argument("--check", metavar="COMMAND", help="must pass when a turn has changed files")
    parser.add_argument("--read-only", action="store_true", help="withhold writes and commands")
    parser.add_argument("--max-steps", type=_positive, metavar="N", help="model requests in a turn (30)")
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument("-c", "--continue", dest="go_on", action="store_true", help="the last conversation")
    earlier.add_argument("--resume", metavar="ID", help="continue this conversation")


def _whole(text: str) -> int:
    return 0 if text == "0" else _positive(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**8:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to 100,000,000")
    return int(text)
