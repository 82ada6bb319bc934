"""Tool arguments: their compact JSON schema, lenient parsing, and errors that a model can act on."""

import json
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from agent.errors import ToolError
from indexer.common.lenient_json import LenientJson
from indexer.common.text import replace_surrogates

Count = Annotated[int, Field(ge=0, lt=10**11)]

_JSON_FILE = re.compile(
    r"(json[c5]?|\.(ipynb|webmanifest|code-workspace|(babel|eslint|prettier|swc)rc))$", re.I
)
_TYPE_DESCRIPTIONS = {
    "integer": "a whole number, 0 or more",
    "boolean": "true or false",
    "string": "a string",
}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


class ToolArguments(BaseModel):
    """The base of every tool's arguments. It accepts quoted numbers and booleans, which small models write."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def short_schema(cls) -> dict[str, Any]:
        return cls.model_json_schema(schema_generator=_ShortSchemaGenerator)

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> Self:
        """Validate the arguments of a call. A null counts as an omitted argument."""
        for name, value in raw.items():
            if isinstance(value, str) and replace_surrogates(value) != value:
                raise ToolError(f"`{name}` holds half of a surrogate pair. Write the character itself.")
        try:
            return cls.model_validate({name: value for name, value in raw.items() if value is not None})
        except ValidationError as error:
            raise ToolError(_explain(error.errors(), cls.short_schema()["properties"])) from None


class _ShortSchemaGenerator(GenerateJsonSchema):
    """Emits only names, types and descriptions, because every request includes the schemas."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        full = super().model_schema(schema)
        return {key: full[key] for key in ("type", "properties", "required") if key in full}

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


def _explain(errors: list[ErrorDetails], properties: dict[str, Any]) -> str:
    """Describe every unknown or missing argument, or else the first invalid value."""
    misnamed = [
        f"{problem} argument `{_argument_name(error)}`"
        for kind, problem in (("extra_forbidden", "unknown"), ("missing", "missing"))
        for error in errors
        if error["type"] == kind
    ]
    if misnamed:
        return f"Bad call: {', '.join(misnamed)}. The arguments are {', '.join(properties)}."
    error = errors[0]
    name = _argument_name(error)
    schema = properties.get(name, {})
    expected = " or ".join(schema.get("enum", ())) or _TYPE_DESCRIPTIONS.get(schema.get("type"))
    bounds = error.get("ctx", {})
    is_out_of_range = bounds.get("ge") or bounds.get("le")  # A range narrower than that of `Count`.
    if expected and not is_out_of_range:
        return f"`{name}` must be {expected}."
    return f"`{name}`: {error['msg']}."


def _argument_name(error: ErrorDetails) -> str:
    return ".".join(map(str, error["loc"]))


def parse_json_object(text: str) -> dict[str, Any]:
    """Decode the JSON text of a call's arguments."""
    try:
        arguments = json.loads(text.strip() or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise ToolError(
            f"The arguments are not valid JSON ({error}). Nothing was done. Call again."
        ) from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be one JSON object. Nothing was done. Call again.")
    return arguments


def coerce_arguments(raw: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Convert each value to its type in the schema. An ambiguous value is left for validation to reject."""
    properties = LenientJson(schema)["properties"]
    if _is_json_document(raw) and _allowed_types(properties["content"]) == {str}:
        raw = raw | {"content": json.dumps(raw["content"], indent=2, ensure_ascii=False) + "\n"}
    return {name: _coerce(value, properties[name]) for name, value in raw.items()}


def _is_json_document(raw: dict[str, Any]) -> bool:
    """Return whether a JSON file's content came as a value. Some servers decode any argument that is JSON."""
    match raw:
        case {"content": [str(only)]} if isinstance(_try_json(only), dict):
            return False  # The file's text, wrapped in a list.
        case {"content": dict() | list(), "path": str(path)}:
            return bool(_JSON_FILE.search(path))
    return False


def _coerce(value: Any, schema: LenientJson) -> Any:
    allowed = _allowed_types(schema)
    if not allowed or value is None:
        return value
    if type(value) in allowed:
        return coerce_arguments(value, schema.fields) if isinstance(value, dict) else value
    match value:
        case [only] if type(inner := _coerce(only, schema)) in allowed:
            return inner
        case str() if value.strip().lower() in ("", "null", "none"):
            return None
        case str() if type(parsed := _try_json(value)) in allowed:
            return parsed
        # A float is not converted to a string, because 1.10 would become "1.1".
        case int() if str in allowed and not isinstance(value, bool):
            return str(value)
        case float() if int in allowed and value.is_integer():
            return int(value)
        case str() | int() | float() | dict() if list in allowed:
            return [value]
    return value


def _allowed_types(schema: LenientJson) -> set[type]:
    """Return the Python types that a schema accepts, or an empty set if it does not name them all."""
    types: set[type] = set()
    for choice in list(schema["anyOf"]) or [schema]:
        for name in list(choice["type"]) or [choice["type"]]:
            if name.text not in _PYTHON_TYPES:
                return set()
            types.update(_PYTHON_TYPES[name.text])
    return types


def _try_json(text: str) -> Any:
    try:
        return json.loads(text.lower() if text.isalpha() else text)
    except (ValueError, RecursionError):
        return text
