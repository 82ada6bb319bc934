"""A tool's arguments as a pydantic model: their short schema, and errors that a model can act on."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from agent.errors import ToolError
from indexer.base.text import encodable

Count = Annotated[int, Field(ge=0, lt=10**11)]

_EXPECTED = {"integer": "a whole number, 0 or more", "boolean": "true or false", "string": "a string"}


class Arguments(BaseModel):
    """The base of every tool's arguments. Quoted numbers and booleans, which small models write, are accepted."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def short_schema(cls) -> dict[str, Any]:
        return cls.model_json_schema(schema_generator=_ShortSchema)

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        for name, value in given.items():
            if isinstance(value, str) and encodable(value) != value:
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
