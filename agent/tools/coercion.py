"""An argument of the wrong JSON type, as the type that its schema names, where it has one plain meaning."""

import json
from typing import Any

from indexer.base.loose import Loose

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def coerced(given: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """What has no plain meaning stays as it is, for the tool to refuse."""
    properties = Loose(schema)["properties"]
    return {name: _coerce(value, properties[name]) for name, value in given.items()}


def _coerce(value: Any, schema: Loose) -> Any:
    wanted = _types_in(schema)
    if not wanted or value is None:
        return value
    if type(value) in wanted:
        return coerced(value, schema.fields) if isinstance(value, dict) else value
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


def _types_in(schema: Loose) -> set[type]:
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
