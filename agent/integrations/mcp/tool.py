"""One tool of an MCP server."""

import json
from collections.abc import Container
from typing import Any, Self

from mcp import types
from pydantic import ConfigDict

from agent.errors import ToolError
from agent.integrations.mcp.client import McpClient
from agent.integrations.mcp.results import result_of
from agent.models.protocol import ToolSpec
from agent.permissions.effects import Effect, Proposal
from agent.tools.arguments import ToolArguments
from agent.tools.base import Result, Tool, ToolContext, safe_tool_name
from indexer.common.text import digest, replace_surrogates

_LONGEST_SERVER_NAME = 20
_KEPT_OF_A_TAKEN_NAME = 55  # A mark of nine characters then makes it 64.
_REFUSED_AT_THE_TOP = {"anyOf", "oneOf", "allOf", "not", "enum", "$ref"}


class McpArguments(ToolArguments):
    """Any arguments, as they were given. The server checks them."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        text = json.dumps(given, ensure_ascii=False)
        if replace_surrogates(text) != text:
            raise ToolError("An argument holds half of a surrogate pair. Write the character itself.")
        return cls.model_validate(given)  # A null may mean something to the server, so it stays.


class McpTool(Tool[McpArguments]):
    arguments = McpArguments
    effect = Effect.EXTERNAL

    def __init__(self, client: McpClient, listed: types.Tool, taken: Container[str]) -> None:
        self.own_name = listed.name
        self.server_name = client.name
        self.name = safe_tool_name(f"{client.name[:_LONGEST_SERVER_NAME]}__{listed.name}")
        if self.name in taken:
            mark = digest(f"{client.name}\0{listed.name}".encode())[:8]
            self.name = f"{self.name[:_KEPT_OF_A_TAKEN_NAME]}_{mark}"
        self.label = self.name
        self.description = listed.description or ""
        if self.name != f"{client.name}__{listed.name}":  # What was cut may be all that tells two apart.
            self.description = f"{listed.name} of {client.name}. {self.description}".rstrip()
        self._schema = {"type": "object", "properties": {}} | listed.input_schema  # APIs insist on both.
        self._client = client

    @property
    def suits_every_api(self) -> bool:
        """False of a schema for which a provider would refuse the whole request."""
        return not self._schema.keys() & _REFUSED_AT_THE_TOP

    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=self._schema)

    def subject(self, given: dict[str, Any]) -> str:
        return next((value for value in given.values() if isinstance(value, str)), "")

    def proposal(self, arguments: McpArguments, context: ToolContext) -> Proposal:
        given = json.dumps(arguments.model_extra, ensure_ascii=False)
        return Proposal(self.effect, f"{self.server_name}: {self.own_name} {given}", category=self.name)

    async def run(self, arguments: McpArguments, context: ToolContext) -> Result:
        given = arguments.model_extra or {}
        returned = await self._client.call(self.own_name, given, context.settings.command_timeout)
        return result_of(returned, self.name)
