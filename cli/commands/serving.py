"""`mc mcp`, `mc acp` and `mc lsp`. Each imports its own SDK only."""

from pathlib import Path
from typing import Annotated

import typer

from cli.parsing.parameters import Model
from indexer.common.roots import find_root


def mcp() -> None:
    """Serve search to other agents, over MCP.

    The client starts this command, and talks to it on standard input.

    Examples:
      mc mcp
      mc -C ~/src/shop mcp
    """
    import asyncio

    from cli.servers.mcp import serve

    asyncio.run(serve(find_root(Path.cwd())))


def acp(
    model: Model = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Edit and run commands unasked, in a sandbox.")
    ] = False,
) -> None:
    """Serve the agent to an editor, over ACP.

    The editor starts this command, and talks to it on standard input.

    Examples:
      mc acp
      mc acp --auto
      mc acp --model ollama:qwen3:8b
    """
    from cli.event_loop import run_until_signalled
    from cli.servers.acp.agent import serve

    run_until_signalled(serve(model, auto))


def lsp() -> None:
    """Serve tab completion to an editor, over LSP.

    The editor starts this command, and talks to it on standard input. It also answers definition,
    references and workspace symbols. No code is sent until `completion_model` names a model.

    Examples:
      mc lsp
      mc -C ~/src/shop lsp
    """
    from cli.event_loop import run_until_signalled
    from cli.servers.lsp.server import serve

    run_until_signalled(serve())
