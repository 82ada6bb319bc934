"""Cursor's rule files, whose front matter says when each applies."""

import re

from agent.context.front_matter import as_text, split_front_matter
from indexer.base.globs import matches_path

_GLOB = re.compile(r"(?:\{[^}]*\}|[^\s,\"'\[\]])+")


def rule_text(rule: str, for_file: str | None) -> str:
    """What to give the model of a rule: its body where it applies, else a pointer to it, or nothing."""
    fields, body = split_front_matter(rule)
    if body == rule:
        return rule
    globs = _GLOB.findall(as_text(fields.get("globs")))
    always_applies = as_text(fields.get("alwaysApply")).lower() == "true"
    if always_applies or (for_file and any(matches_path(for_file, glob) for glob in globs)):
        return body.strip()
    description = as_text(fields.get("description"))
    return f"Read this file when it applies: {description}" if description and not globs else ""
