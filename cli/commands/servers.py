"""`mc mcp`, `mc acp` and `mc lsp`. Each imports only its own SDK."""

from cli.commands.options import AutoFlag, ModelOption
from cli.inputs import current_root


def mcp() -> None:
    """Serve search to other agents, over MCP.

    The client starts this command, and talks to it on standard input.

    Examples:
      mc mcp
      mc -C ~/src/shop mcp
    """
    import asyncio

    from cli.servers.mcp import serve

    asyncio.run(serve(current_root()))


def acp(model: ModelOption = None, auto: AutoFlag = False) -> None:
    """Serve the agent to an editor, over ACP.

    The editor starts this command, and talks to it on standard input.

    Examples:
      mc acp
      mc acp --auto
      mc acp --model ollama:qwen3:8b
    """
    from cli.event_loop import run_until_terminated
    from cli.servers.acp.server import serve

    run_until_terminated(serve(model, auto))


def lsp() -> None:
    """Serve tab completion to an editor, over LSP.

    The editor starts this command, and talks to it on standard input. It also answers definition,
    references and workspace symbols. No code is sent until `completion_model` names a model.

    Examples:
      mc lsp
      mc -C ~/src/shop lsp
    """
    from cli.event_loop import run_until_terminated
    from cli.servers.lsp.server import serve

    run_until_terminated(serve())
