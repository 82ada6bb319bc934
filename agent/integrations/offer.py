"""What MCP servers or skills add to every request of a conversation."""

from collections.abc import Sequence
from typing import NamedTuple

from agent.tools.base import AnyTool
from agent.tools.toolset import FindTool, no_tool


class Offer(NamedTuple):
    tools: Sequence[AnyTool] = ()
    text: str = ""  # For the system prompt.
    find_unlisted: FindTool = no_tool
