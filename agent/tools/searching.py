"""What the tools that take a `source` share."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self, TypeVar

from agent.context.dependency_hints import definition_hint
from agent.index import AsyncIndex
from agent.models.protocol import ToolSpec
from agent.tasks import run_in_daemon_thread
from agent.tools.base import Args, Tool, ToolContext
from indexer import api
from indexer.base.source_paths import labelled, with_paths

Found = TypeVar("Found", bound=Mapping[str, Any])

_SMALLEST_WINDOW = 8000


class SourceTool(Tool[Args]):
    """A small window is spared `source` in the schema. It still works there, as does a path that names one."""

    about_source = ""  # Added to the description.
    _lists_source = True

    def for_window(self, size: int) -> Self:
        tool = copy(self)
        tool._lists_source = size >= _SMALLEST_WINDOW
        return tool

    def spec(self) -> ToolSpec:
        spec = super().spec()
        if self._lists_source:
            spec["description"] = f"{self.description} {self.about_source}".strip()
        else:
            del spec["parameters"]["properties"]["source"]
        return spec

    def subject(self, given: dict[str, Any]) -> str:
        return in_source(super().subject(given), given)


def in_source(subject: str, given: dict[str, Any]) -> str:
    return f"{subject} in {given['source']}" if given.get("source") else subject


def source_and_path(source: str, path: str, context: ToolContext) -> tuple[str, str]:
    """A path as results show it names its source, which then need not be given."""
    named, inner = context.files.sources.split(path)
    return named or source.strip(), inner


async def ask(source: str, request: api.Request[Found], context: ToolContext) -> Found:
    """The answer of a source, or for "" of the repository, with its paths as the model is shown them."""
    if not source:
        return await context.index.ask(request)
    client = context.files.sources.registry.client(source, context.index.listener, context.conversation)
    return with_paths(await AsyncIndex(client).ask(request), labelled)


async def where_else(name: str, context: ToolContext) -> str:
    """Says so if a dependency defines the name."""
    registry = context.files.sources.registry
    return definition_hint(name, await run_in_daemon_thread(lambda: registry.definers(name)))
