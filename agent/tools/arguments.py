"""A tool's arguments as a pydantic model: their short schema, and errors that a model can act on."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from agent.errors import ToolError
from indexer.common.lenient_json import LenientJson
from indexer.common.text import replace_surrogates

Count = Annotated[int, Field(ge=0, lt=10**11)]

_EXPECTED = {"integer": "a whole number, 0 or more", "boolean": "true or false", "string": "a string"}


class ToolArguments(BaseModel):
    """The base of every tool's arguments. Quoted numbers and booleans, which small models write, are accepted."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def short_schema(cls) -> dict[str, Any]:
        return cls.model_json_schema(schema_generator=_ShortSchema)

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        for name, value in given.items():
            if isinstance(value, str) and replace_surrogates(value) != value:
                raise ToolError(f"`{name}` holds half of a surrogate pair. Write the character itself.")
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise ToolError(_explain(error.errors(), cls.short_schema()["properties"])) from None


def parse_json_object(text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text.strip() or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise ToolError(
            f"The arguments are not valid JSON ({error}). Nothing was done. Call again."
        ) from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be one JSON object. Nothing was done. Call again.")
    return arguments


def _explain(errors: list[ErrorDetails], properties: dict[str, Any]) -> str:
    misnamed = [
        f"{problem} argument `{_name_in(error)}`"
        for kind, problem in (("extra_forbidden", "unknown"), ("missing", "missing"))
        for error in errors
        if error["type"] == kind
    ]
    if misnamed:
        return f"Bad call: {', '.join(misnamed)}. The arguments are {', '.join(properties)}."
    name = _name_in(errors[0])
    schema = properties.get(name, {})
    expected = " or ".join(schema.get("enum", ())) or _EXPECTED.get(schema.get("type"))
    return f"`{name}` must be {expected}." if expected else f"`{name}`: {errors[0]['msg']}."


def _name_in(error: ErrorDetails) -> str:
    return ".".join(map(str, error["loc"]))


class _ShortSchema(GenerateJsonSchema):
    """Names, types and descriptions only. Every request carries the schemas, even in a window of 4,000 tokens."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        full = super().model_schema(schema)
        return {"type": "object", "properties": full["properties"], "required": full.get("required", [])}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"type": "integer"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def coerce_arguments(given: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """What has no plain meaning stays as it is, for the tool to refuse."""
    properties = LenientJson(schema)["properties"]
    return {name: _coerce(value, properties[name]) for name, value in given.items()}


def _coerce(value: Any, schema: LenientJson) -> Any:
    wanted = _types_in(schema)
    if not wanted or value is None:
        return value
    if type(value) in wanted:
        return coerce_arguments(value, schema.fields) if isinstance(value, dict) else value
    match value:
        case [only] if type(inner := _coerce(only, schema)) in wanted:
            return inner
        case str() if value.strip().lower() in ("", "null", "none"):
            return None
        case str() if type(parsed := _parsed(value)) in wanted:
            return parsed
        case int() if str in wanted and not isinstance(
            value, bool
        ):  # Unlike 1.10, a whole number has one spelling.
            return str(value)
        case float() if int in wanted and value.is_integer():
            return int(value)
        case str() | int() | float() | dict() if list in wanted:
            return [value]
    return value


def _types_in(schema: LenientJson) -> set[type]:
    """Empty if the schema allows a type that it does not name."""
    types: set[type] = set()
    for choice in list(schema["anyOf"]) or [schema]:
        for name in list(choice["type"]) or [choice["type"]]:
            if name.text not in _TYPES:
                return set()
            types.update(_TYPES[name.text])
    return types


def _parsed(text: str) -> Any:
    try:
        return json.loads(text.lower() if text.isalpha() else text)
    except (ValueError, RecursionError):
        return text
