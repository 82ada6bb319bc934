"""An editor's prompt as a question, pinned files and attached text."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from acp import schema

from agent.workspace.files import Files, ToolError
from indexer.api import Pin
from indexer.base.paths import is_closed
from indexer.base.text import encodable, split_lines, unify_newlines


class Prompt(NamedTuple):
    question: str
    pins: list[Pin]
    attached: str


def read_prompt(blocks: Sequence[Any], files: Files) -> Prompt:
    words, pins, attached = [], [], []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words.append(block.text)
        elif isinstance(block, schema.ResourceContentBlock | schema.EmbeddedResourceContentBlock):
            resource = getattr(block, "resource", block)
            pin, text = _pin(resource.uri, files), getattr(resource, "text", None)
            words.append(f"{pin[0]}:{pin[1]}-{pin[2]}" if pin and pin[1] else pin[0] if pin else resource.uri)
            if pin and (text is None or _is_on_disk(text, pin, files)):
                pins.append(Pin(*pin))
            elif text and not is_closed(unquote(urlsplit(resource.uri).path)):
                attached.append(
                    f"{words[-1]}, as it is in the editor:\n{text}"
                )  # Unsaved, or from elsewhere.
    return Prompt(encodable(" ".join(word.strip() for word in words)), pins, encodable("\n\n".join(attached)))


def _pin(uri: str, files: Files) -> tuple[str, int, int] | None:
    """Editors write a selection as `#L10:20`, `#L10-L20` or `#L10`."""
    parts = urlsplit(uri)
    try:
        path = files.resolve(unquote(parts.path)) if parts.scheme == "file" else None
        cells = files.cells(path) if path else {}
    except (ToolError, OSError):
        return None
    lines = re.fullmatch(r"L?(\d+)(?:[-:]L?(\d+))?", parts.fragment)
    start, end = (int(lines[1]), int(lines[2] or lines[1])) if lines else (0, 0)
    if path is None:
        return None
    return (path, start, end) if 0 < start <= min(end, len(cells.get(0, ()))) else (path, 0, 0)


def _is_on_disk(text: str, pin: tuple[str, int, int], files: Files) -> bool:
    path, start, end = pin
    lines = (files.lines(path) or [])[max(start - 1, 0) : end or None]
    shown, saved = "\n".join(split_lines(files.masker.mask(unify_newlines(text)))), "\n".join(lines)
    return shown in saved if start else shown == saved
