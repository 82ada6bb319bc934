"""What the tools that take a `source` share."""

from collections.abc import Mapping
from typing import Any, TypeVar

from agent.context.leads import name_hint
from agent.index import AsyncIndex
from agent.tasks import run_abandonable
from agent.tools.base import ToolContext
from indexer import api
from indexer.base.source_paths import labelled, with_paths

Found = TypeVar("Found", bound=Mapping[str, Any])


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
    return name_hint(name, await run_abandonable(lambda: registry.definers(name)))
