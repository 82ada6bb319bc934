"""Which MCP tools a request lists. The rest are reached through `find_tools` and `use_tool`."""

import json

from agent.conversation.messages import Mask
from agent.integrations.mcp.catalogue import Catalogue
from agent.integrations.mcp.client import McpClient
from agent.integrations.mcp.lookup import FindTools, UseTool
from agent.integrations.mcp.tool import McpTool
from agent.integrations.offer import Offer
from agent.sizes import byte_size, truncate_middle
from agent.tools.base import AnyTool
from indexer.common.text import pluralize

_MOST_LISTED = 40  # Models choose badly among more, and some APIs take only 128.
_LONGEST_INSTRUCTIONS = 2000
_OVERVIEW_SHARE = 0.25  # Of the limit. It is kept free for naming the tools that are not listed.


def fitted_offer(catalogue: Catalogue, limit: int, mask: Mask) -> Offer:
    """Whole servers are listed, the smallest first, within `limit` bytes."""
    late = catalogue.late or []
    ready = {
        client: tools
        for client in catalogue.clients
        if client not in late and (tools := catalogue.tools_of(client))
    }
    listable = {
        client: [tool for tool in tools if _can_be_listed(tool, mask)] for client, tools in ready.items()
    }
    sizes = {client: _size_of(client, tools) for client, tools in listable.items()}
    room = limit * (1 - _OVERVIEW_SHARE)
    listed: list[AnyTool] = []
    advice = []
    for client in sorted(listable, key=sizes.__getitem__):
        if sizes[client] <= room and len(listed) + len(listable[client]) <= _MOST_LISTED:
            room -= sizes[client]
            listed += listable[client]
            advice.append(_advice_of(client))
    unlisted = {
        client.name: [tool for tool in tools if tool not in listed] for client, tools in ready.items()
    }
    unlisted = {name: tools for name, tools in unlisted.items() if tools}
    overview = _overview(unlisted, [client.name for client in late], int(limit * _OVERVIEW_SHARE))
    # Even where these are not listed, a resumed conversation may have used them.
    lookup: dict[str, AnyTool] = {
        FindTools.name: FindTools(catalogue, mask(overview)),
        UseTool.name: UseTool(catalogue),
    }
    if overview:
        listed += lookup.values()
    return Offer(
        listed, "\n\n".join(filter(None, advice)), lambda name: lookup.get(name) or catalogue.tools.get(name)
    )


def _can_be_listed(tool: McpTool, mask: Mask) -> bool:
    """A schema cannot be masked as a result is, so one that quotes a secret is not sent."""
    text = json.dumps(tool.spec(), ensure_ascii=False)
    return tool.suits_every_api and mask(text) == text


def _size_of(client: McpClient, tools: list[McpTool]) -> int:
    return byte_size(json.dumps([tool.spec() for tool in tools]) + _advice_of(client))


def _advice_of(client: McpClient) -> str:
    text = truncate_middle(client.instructions.strip(), _LONGEST_INSTRUCTIONS)
    return f"The MCP server `{client.name}` says of its tools:\n{text}" if text else ""


def _overview(unlisted: dict[str, list[McpTool]], late: list[str], limit: int) -> str:
    """The servers, with their tools' names where those fit."""
    share = limit // max(len(unlisted) + len(late), 1)
    entries = []
    for name, tools in unlisted.items():
        entry = f"{name} ({', '.join(tool.own_name for tool in tools)})"
        entries.append(entry if byte_size(entry) <= share else f"{name} ({pluralize(len(tools), 'tool')})")
    overview = ", ".join([*entries, *late])
    return overview if byte_size(overview) <= limit else truncate_middle(", ".join([*unlisted, *late]), limit)
