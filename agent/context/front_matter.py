"""Parses the YAML front matter of a Markdown file, such as a skill or a Cursor rule."""

import json
import re

import yaml

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.S | re.M)
_ONE_LINE_VALUE = re.compile(r"^([\w-]+:[ \t]*|[ \t]*- +)(\S.*)$", re.M)


def split_front_matter(text: str) -> tuple[dict[str, object], str]:
    """Return the fields, and the text after them."""
    found = _FRONT_MATTER.match(text)
    return (_parse(found[1]), text[found.end() :]) if found else ({}, text)


def _parse(front_matter: str) -> dict[str, object]:
    """Parse YAML, and tolerate unquoted values such as `*.py` or `Use when: asked`."""
    return _load(front_matter) or _load(_ONE_LINE_VALUE.sub(_quote_if_invalid, front_matter))


def _quote_if_invalid(line: re.Match[str]) -> str:
    prefix, value = line.groups()
    if _load(f"key: {value}"):
        return f"{prefix.rstrip()} {value}"
    return f"{prefix.rstrip()} {json.dumps(value, ensure_ascii=False)}"


def _load(text: str) -> dict[str, object]:
    try:
        fields = yaml.load(text, yaml.BaseLoader)  # Every value stays a string.
    except (yaml.YAMLError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def field_text(value: object) -> str:
    """Return a field as text. The items of a list are joined with commas."""
    items = value if isinstance(value, list) else [value]
    return ", ".join(item.strip() for item in items if isinstance(item, str))
