"""Cursor's rule files, whose front matter says when each applies."""

import json
import re

import yaml

from indexer.base.globs import matches_path

_FRONT_MATTER = re.compile(r"\A---\n(.*?)\n---\n", re.S)
_ONE_LINE_VALUE = re.compile(r"^(\w+:[ \t]*|[ \t]*- +)(\S.*)$", re.M)
_GLOB = re.compile(r"(?:\{[^}]*\}|[^\s,\"'\[\]])+")


def rule_text(rule: str, for_file: str | None) -> str:
    """What to give the model of a rule: its body where it applies, else a pointer to it, or nothing."""
    front_matter = _FRONT_MATTER.match(rule)
    if not front_matter:
        return rule
    fields = _parse(front_matter[1])
    globs = _GLOB.findall(_as_text(fields.get("globs")))
    always_applies = _as_text(fields.get("alwaysApply")).lower() == "true"
    if always_applies or (for_file and any(matches_path(for_file, glob) for glob in globs)):
        return rule[front_matter.end() :].strip()
    description = _as_text(fields.get("description"))
    return f"Read this file when it applies: {description}" if description and not globs else ""


def _parse(front_matter: str) -> dict[str, object]:
    """Cursor writes values such as `*.py` bare, which YAML does not allow. Those are quoted if need be."""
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


def _as_text(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    return ", ".join(item.strip() for item in items if isinstance(item, str))
