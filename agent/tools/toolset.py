"""The tools that one conversation offers. The list never changes, which keeps the cached prefix."""

from collections.abc import Iterable

from agent.conversation.parts import CallPart, Mask
from agent.errors import ToolError
from agent.events import ToolCalled
from agent.tools.base import AnyTool


class Toolset:
    def __init__(self, tools: Iterable[AnyTool], read_only: bool = False) -> None:
        self.read_only = read_only
        self._known = {tool.name: tool for tool in tools}
        self._offered = {
            name: tool for name, tool in self._known.items() if tool.effect.is_read_only or not read_only
        }
        self.specs = [tool.spec() for tool in self._offered.values()]

    def for_window(self, size: int) -> "Toolset":
        """Those of the tools that a window of `size` tokens has room for."""
        return Toolset(
            [tool for tool in self._known.values() if tool.smallest_window <= size], self.read_only
        )

    def find(self, name: str) -> AnyTool | None:
        """The tool of that name, even if it is withheld."""
        return self._known.get(name)

    def require(self, name: str) -> AnyTool:
        if name in self._offered:
            return self._offered[name]
        why = "is withheld in this read-only conversation" if name in self._known else "is not a tool"
        raise ToolError(f"`{name}` {why}. The tools are {', '.join(self._offered)}.")

    def describe(self, call: CallPart, mask: Mask) -> ToolCalled:
        """A call as the user is shown it."""
        given = call.masked_arguments(mask)
        tool = self.find(call.name)
        if tool is None:
            return ToolCalled(call.id, call.name, given, label=call.name, subject="", effect=None)
        subject = " ".join(tool.subject(given).split())
        return ToolCalled(call.id, call.name, given, tool.label, subject, tool.effect)
