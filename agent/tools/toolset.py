"""The tools that one conversation offers. The list never changes, which keeps the cached prefix."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from agent.conversation.messages import CallPart, Mask
from agent.errors import ToolError
from agent.events import ToolCalled
from agent.permissions.effects import Effect
from agent.tools.base import AnyTool
from agent.tools.builtin.read import ListDirectory, ReadFile
from agent.tools.builtin.remember import Remember
from agent.tools.builtin.search import FindReferences, FindSymbol, Grep, SearchCode
from agent.tools.builtin.shell import ExecuteCommand, ManageJob
from agent.tools.builtin.update_plan import UpdatePlan
from agent.tools.builtin.write import EditFile, WriteFile

BUILTIN_TOOLS: list[AnyTool] = [
    SearchCode(),
    FindSymbol(),
    Grep(),
    ReadFile(),
    ListDirectory(),
    WriteFile(),
    EditFile(),
    ExecuteCommand(),
    ManageJob(),
    Remember(),
    FindReferences(),
    UpdatePlan(),
]

FindTool = Callable[[str], AnyTool | None]


def no_tool(name: str) -> None:
    return None


class Toolset:
    def __init__(
        self, tools: Iterable[AnyTool], read_only: bool = False, find_unlisted: FindTool = no_tool
    ) -> None:
        """`find_unlisted` gives the tools that a model can call by name, though no request lists them."""
        self.read_only = read_only
        self._known = {tool.name: tool for tool in tools}
        self._find_unlisted = find_unlisted
        self._offered = {name: tool for name, tool in self._known.items() if self._allows(tool)}
        self.specs = [tool.spec() for tool in self._offered.values()]

    def for_window(self, size: int) -> "Toolset":
        """Those of the tools that a window of `size` tokens has room for."""
        tools = [tool.for_window(size) for tool in self._known.values() if tool.min_window <= size]
        return Toolset(tools, self.read_only, self._find_unlisted)

    def with_tools(self, tools: Iterable[AnyTool], find_unlisted: FindTool | None = None) -> "Toolset":
        return Toolset([*self._known.values(), *tools], self.read_only, find_unlisted or self._find_unlisted)

    def without(self, effects: Collection[Effect]) -> "Toolset":
        tools = [tool for tool in self._known.values() if tool.effect not in effects]
        return Toolset(tools, self.read_only, self._find_unlisted)

    def find(self, name: str) -> AnyTool | None:
        """The tool of that name, even if it is withheld."""
        return self._known.get(name) or self._find_unlisted(name)

    def require(self, name: str) -> AnyTool:
        tool = self.find(name)
        if tool and self._allows(tool):
            return tool
        why = "is withheld in this read-only conversation" if tool else "is not a tool"
        raise ToolError(f"`{name}` {why}. The tools are {', '.join(self._offered)}.")

    def describe(self, call: CallPart, mask: Mask) -> ToolCalled:
        """A call as the user is shown it."""
        given = call.masked_arguments(mask)
        tool = self.find(call.name)
        if tool is None:
            return ToolCalled(call.id, call.name, given, label=call.name, subject="", effect=None)
        subject = " ".join(tool.subject(given).split())
        return ToolCalled(call.id, call.name, given, tool.label, subject, tool.effect)

    def _allows(self, tool: AnyTool) -> bool:
        return tool.effect in (Effect.SEARCH, Effect.READ, Effect.SUBAGENT) or not self.read_only


class Extension(NamedTuple):
    """What MCP servers or skills add to every request of a conversation."""

    tools: Sequence[AnyTool] = ()
    text: str = ""  # For the system prompt.
    find_unlisted: FindTool = no_tool
