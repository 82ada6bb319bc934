"""`mc mcp` and `mc acp`. Each imports its own SDK only."""

from argparse import Namespace
from pathlib import Path

from indexer.base.roots import find_root


def mcp(_: Namespace) -> None:
    from cli.servers.mcp_server import build_server

    build_server(find_root(Path.cwd())).run()


def acp(arguments: Namespace) -> None:
    import asyncio

    from cli.servers.acp_agent import serve

    asyncio.run(serve(arguments.model))
