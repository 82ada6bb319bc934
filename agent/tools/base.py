"""What a tool is: a function of a `Bench` and the model's arguments."""

import inspect
import json
import typing
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from agent.cancel import Cancellation
from agent.context.ledger import Quote
from agent.execution.jobs import Jobs
from agent.permissions.policy import Approvals
from agent.workspace.files import Files, ToolError
from agent.workspace.undo.recorder import Recorder
from indexer.api import IndexClient, SyntaxChecker
from indexer.base.settings import Settings
from indexer.base.text import encodable

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


@dataclass(frozen=True)
class Bench:
    """All that one call works with."""

    files: Files
    index: IndexClient
    jobs: Jobs
    approvals: Approvals
    recorder: Recorder
    syntax: SyntaxChecker
    settings: Settings
    cancel: Cancellation
    call_id: str = ""
    limit: int = 0  # Bytes that the result may have.


@dataclass
class Result:
    text: str
    summary: str = ""
    quotes: list[Quote] = field(default_factory=list)
    failed: bool = False
    paths: list[str] = field(default_factory=list)  # The files that it changed.


Running = Generator[str, None, Result]  # A tool that has live output yields it.


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[Bench, dict[str, Any]], Result | Running]
    changes: bool  # Withheld by --read-only, and never run beside another call.

    @property
    def spec(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


def tool(function: Callable[..., Result | Running], changes: bool = False) -> Tool:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    schema = {
        "type": "object",
        "properties": {parameter.name: _schema(parameter.annotation) for parameter in parameters},
        "required": [parameter.name for parameter in parameters if parameter.default is parameter.empty],
    }
    description = " ".join((function.__doc__ or "").split())
    return Tool(
        function.__name__,
        description,
        schema,
        lambda bench, given: function(bench, **_checked(schema, given)),
        changes,
    )


def parse_arguments(text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text.strip() or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise ToolError(
            f"The arguments are not valid JSON ({error}). Nothing was done. Call again."
        ) from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be one JSON object. Nothing was done. Call again.")
    return arguments


def _schema(annotation: Any) -> dict[str, Any]:
    if choices := typing.get_args(annotation):
        return {"type": "string", "enum": list(choices)}
    return {"type": _JSON_TYPES[annotation]}


def _checked(schema: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    known, given = schema["properties"], {name: value for name, value in given.items() if value is not None}
    wrong = [f"unknown argument `{name}`" for name in given if name not in known]
    wrong += [f"missing argument `{name}`" for name in schema["required"] if name not in given]
    if wrong:
        raise ToolError(f"Bad call: {', '.join(wrong)}. The arguments are {', '.join(known)}.")
    return {name: _converted(name, value, known[name]) for name, value in given.items()}


def _converted(name: str, value: object, schema: dict[str, Any]) -> object:
    """Small models quote numbers and booleans."""
    word = str(value).lower().removesuffix(".0")
    if schema["type"] == "integer" and word.isdecimal() and len(word) < 12:
        return int(word)
    if schema["type"] == "boolean" and word in ("true", "false"):
        return word == "true"
    if schema["type"] == "string" and isinstance(value, str) and value in schema.get("enum", [value]):
        if encodable(value) != value:
            raise ToolError(f"`{name}` holds half of a surrogate pair. Write the character itself.")
        return value
    wanted = {"integer": "a whole number, 0 or more", "boolean": "true or false", "string": "a string"}
    raise ToolError(f"`{name}` must be {' or '.join(schema.get('enum', [wanted[schema['type']]]))}.")
