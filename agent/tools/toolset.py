"""The tools that one conversation offers. The list never changes, so the provider's prompt cache stays valid."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from agent.conversation.messages import CallPart, Mask
from agent.errors import ToolError
from agent.events import ToolCalled
from agent.permissions.effects import Effect
from agent.tools.base import AnyTool
from agent.tools.builtin.read import ListDirectory, ReadFile
from agent.tools.builtin.remember import Remember
from agent.tools.builtin.rename import RenameSymbol
from agent.tools.builtin.search import QueryTool
from agent.tools.builtin.shell import ExecuteCommand, ManageJob
from agent.tools.builtin.update_plan import UpdatePlan
from agent.tools.builtin.write import EditFile, WriteFile
from agent.tools.queries import FindReferencesQuery, FindSymbolQuery, GrepQuery, SearchCodeQuery

BUILTIN_TOOLS: list[AnyTool] = [
    QueryTool(SearchCodeQuery, label="Search", explains_sources=True),
    QueryTool(FindSymbolQuery, label="Symbol"),
    QueryTool(GrepQuery, label="Grep"),
    ReadFile(),
    ListDirectory(),
    WriteFile(),
    EditFile(),
    ExecuteCommand(),
    ManageJob(),
    Remember(),
    QueryTool(FindReferencesQuery, label="References", min_window=8000),
    UpdatePlan(),
    RenameSymbol(),
]

FindTool = Callable[[str], AnyTool | None]


def no_tool(name: str) -> None:
    return None


class Toolset:
    def __init__(
        self, tools: Iterable[AnyTool], read_only: bool = False, find_unlisted: FindTool = no_tool
    ) -> None:
        """Index the tools by name. `find_unlisted` finds those that are callable but left out of requests."""
        self.read_only = read_only
        self._tools = {tool.name: tool for tool in tools}
        self._find_unlisted = find_unlisted
        self._offered = {name: tool for name, tool in self._tools.items() if self._allows(tool)}
        self.specs = [tool.spec() for tool in self._offered.values()]

    def for_window(self, size: int) -> "Toolset":
        """Return the tools that fit a context window of `size` tokens."""
        tools = [tool.for_window(size) for tool in self._tools.values() if tool.min_window <= size]
        return Toolset(tools, self.read_only, self._find_unlisted)

    def with_tools(self, tools: Iterable[AnyTool], find_unlisted: FindTool | None = None) -> "Toolset":
        return Toolset([*self._tools.values(), *tools], self.read_only, find_unlisted or self._find_unlisted)

    def without(self, effects: Collection[Effect]) -> "Toolset":
        tools = [tool for tool in self._tools.values() if tool.effect not in effects]
        return Toolset(tools, self.read_only, self._find_unlisted)

    def find(self, name: str) -> AnyTool | None:
        """Return the tool with this name, even if a read-only conversation disables it."""
        return self._tools.get(name) or self._find_unlisted(name)

    def require(self, name: str) -> AnyTool:
        """Return the tool with this name, or raise a `ToolError` if the model may not call it."""
        tool = self.find(name)
        if tool and self._allows(tool):
            return tool
        problem = "is disabled in this read-only conversation" if tool else "is not a tool"
        raise ToolError(f"`{name}` {problem}. The tools are {', '.join(self._offered)}.")

    def describe(self, call: CallPart, mask: Mask) -> ToolCalled:
        """Return the event that shows a call to the user."""
        raw = call.masked_arguments(mask)
        tool = self.find(call.name)
        if tool is None:
            return ToolCalled(call.id, call.name, raw, label=call.name, subject="", effect=None)
        subject = " ".join(tool.subject(raw).split())
        return ToolCalled(call.id, call.name, raw, tool.label, subject, tool.effect)

    def _allows(self, tool: AnyTool) -> bool:
        return not self.read_only or (tool.effect.runs_in_plan_mode and tool.effect is not Effect.DISPLAY)


class Extension(NamedTuple):
    """What MCP servers or skills add to every request of a conversation."""

    tools: Sequence[AnyTool] = ()
    text: str = ""  # For the system prompt.
    find_unlisted: FindTool = no_tool
