"""The YAML at the head of a Markdown file, as in a skill or one of Cursor's rules."""

import json
import re

import yaml

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.S | re.M)
_ONE_LINE_VALUE = re.compile(r"^([\w-]+:[ \t]*|[ \t]*- +)(\S.*)$", re.M)


def split_front_matter(text: str) -> tuple[dict[str, object], str]:
    """The fields, and the text after them."""
    found = _FRONT_MATTER.match(text)
    return (_parse(found[1]), text[found.end() :]) if found else ({}, text)


def _parse(front_matter: str) -> dict[str, object]:
    """People write values such as `*.py` or `Use when: asked` bare, which YAML does not allow."""
    return _load(front_matter) or _load(_ONE_LINE_VALUE.sub(_quoted_if_invalid, front_matter))


def _quoted_if_invalid(line: re.Match[str]) -> str:
    lead, value = line.groups()
    if _load(f"key: {value}"):
        return f"{lead.rstrip()} {value}"
    return f"{lead.rstrip()} {json.dumps(value, ensure_ascii=False)}"


def _load(text: str) -> dict[str, object]:
    try:
        fields = yaml.load(text, yaml.BaseLoader)  # Every value stays a string.
    except (yaml.YAMLError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def field_text(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    return ", ".join(item.strip() for item in items if isinstance(item, str))
