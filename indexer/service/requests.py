"""Turns a line from the socket into a validated request."""

import json
from typing import Any

import msgspec

from indexer.api import BuildIndex, GetStatus, Request, Watch
from indexer.common.errors import UsageError
from indexer.service.operations import OPERATIONS
from indexer.transport.wire import Identity

_REQUESTS: dict[str, type[Request[Any]]] = {
    kind.__name__: kind for kind in [*OPERATIONS, BuildIndex, GetStatus, Watch]
}
_FIRST_VERSION_NAMES = {
    "search": "Search",
    "context": "GetContext",
    "symbol": "FindSymbol",
    "grep": "Grep",
    "file_status": "GetFileStatus",
    "status": "GetStatus",
    "index": "BuildIndex",
    "watch": "Watch",
}


class Envelope(msgspec.Struct):
    identity: Identity | str | None  # Version 0.1 sends a digest, or nothing.
    operation: str
    arguments: dict[str, Any]

    @classmethod
    def parse(cls, line: bytes) -> "Envelope":
        try:
            return msgspec.convert(json.loads(line), cls)
        except (ValueError, msgspec.ValidationError) as error:
            raise UsageError(f"The index service cannot read this request: {error}.") from None

    def client(self) -> Identity | None:
        return None if isinstance(self.identity, str) else self.identity

    def is_watch(self) -> bool:
        return self.operation in ("Watch", "watch")

    def request(self) -> Request[Any]:
        name = _FIRST_VERSION_NAMES.get(self.operation, self.operation)
        if name not in _REQUESTS:
            raise UsageError(f"The index service has no operation {name!r}. Restart this program.")
        arguments = self.arguments if name == self.operation else _from_first_version(self.arguments)
        try:
            request: Request[Any] = msgspec.convert(arguments, _REQUESTS[name])
        except msgspec.ValidationError as error:
            raise UsageError(f"The index service cannot read this {name} request: {error}.") from None
        return request


def _from_first_version(arguments: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 sends pins and held lines as lists, and a scope as `path` and `language`."""
    pins = [dict(zip(("path", "start", "end"), pin, strict=False)) for pin in arguments.get("pins", ())]
    held = [
        dict(zip(("path", "cell", "start", "end"), lines, strict=False))
        for lines in arguments.get("held", ())
    ]
    scope = {"paths": [arguments.get("path", "")], "language": arguments.get("language", "")}
    return {**arguments, "pins": pins, "held": held, "scope": scope}
