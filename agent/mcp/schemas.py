"""Rewrites a tool's JSON Schema in the subset that all providers accept.

One schema that a provider refuses fails every request. The server validates the arguments in any case, so
a constraint outside the subset becomes part of the description.
"""

import json
import re
from collections.abc import Iterator
from functools import reduce
from itertools import count
from typing import Any

from indexer.common.lenient_json import LenientJson

Schema = dict[str, Any]

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_DROPPED = ("$schema", "$id", "$defs", "definitions", "title")
_PROPERTY_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_MAX_SUBSCHEMAS = 200  # This also ends the expansion of a recursive `$ref`.


class _NotPortableError(Exception):
    pass


def portable_schema(schema: Schema) -> Schema | None:
    """Return the schema of a tool's arguments in the subset, or None if it cannot be expressed there."""
    try:
        portable = _convert(schema, LenientJson(schema), count())
    except _NotPortableError:
        return None
    return None if portable.keys() & {"anyOf", "enum"} else {"properties": {}} | portable | {"type": "object"}


def _convert(value: object, root: LenientJson, counter: Iterator[int]) -> Schema:
    if next(counter) > _MAX_SUBSCHEMAS:
        raise _NotPortableError
    rest = {key: item for key, item in LenientJson(value).fields.items() if key not in _DROPPED}
    match rest:
        case {"$ref": str(reference), **others}:
            target = reduce(LenientJson.__getitem__, reference.split("/")[1:], root)
            if not (reference.startswith("#") and target):
                raise _NotPortableError
            return _convert(target.fields | others, root, counter)
        case {"allOf": [dict(only)], **others}:
            return _convert(only | others, root, counter)
        case {"allOf": _}:
            raise _NotPortableError
        case {"type": list(names), **others}:
            described = {key: others.pop(key) for key in ("description", "default") if key in others}
            choices = [{"type": name} | ({} if name == "null" else others) for name in names]
            return _convert(described | {"anyOf": choices}, root, counter)
    kept = {key: rest.pop(key) for key in list(rest) if _is_portable(key, rest[key])}
    alternatives = LenientJson(rest.pop("anyOf", None) or rest.pop("oneOf", None))
    if converted := [_convert(alternative.value, root, counter) for alternative in alternatives]:
        kept["anyOf"] = converted
    if kept.get("type") == "array":
        items = rest.pop("items") if isinstance(rest.get("items"), dict) else {}
        kept["items"] = _convert(items, root, counter)
    if properties := LenientJson(rest.pop("properties", None)).fields:
        if not all(map(_PROPERTY_NAME.fullmatch, properties)):
            raise _NotPortableError
        kept["properties"] = {name: _convert(item, root, counter) for name, item in properties.items()}
        required = [name.text for name in LenientJson(rest.pop("required", None))]
        kept["required"] = [name for name in properties if name in required]
    if rest.get("additionalProperties") is False:
        del rest["additionalProperties"]
    if rest:
        kept["description"] = f"{kept.get('description', '')} {json.dumps(rest, ensure_ascii=False)}".strip()
    return kept


def _is_portable(keyword: str, value: object) -> bool:
    match keyword, value:
        case "type", _:
            return value in _TYPES
        case "enum", [_, *_] as options:
            return all(option and isinstance(option, str) for option in options)
        case ("description", str()) | ("default", _):
            return True
    return keyword in _BOUNDS and type(value) in (int, float)
