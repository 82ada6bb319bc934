"""Converts an editor's content blocks into a prompt: a question, pinned files, attached text and images."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from agent.conversation.images import image_from_base64, image_from_file
from agent.conversation.inputs import UserPrompt
from agent.conversation.messages import ImagePart
from agent.errors import ToolError
from agent.workspace.files import Files
from indexer.common.file_types import is_image_name
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import normalize_newlines, replace_surrogates
from indexer.protocol import Pin

_SELECTION = re.compile(r"L?(?P<start>\d+)(?:[-:]L?(?P<end>\d+))?")  # As in `#L10:20`, `#L10-L20` or `#L10`.


def parse_prompt(blocks: Sequence[Any], files: Files) -> UserPrompt:
    words = []
    pins = []
    attached = []
    images: list[ImagePart] = []
    active_file = ""
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words.append(block.text.strip())
        elif isinstance(block, schema.ResourceContentBlock) and _is_optional(block):
            pin = _parse_pin(block.uri, files)
            active_file = pin.path if pin else ""
        elif image := _parse_image(block, f"pasted-{len(images) + 1}"):
            images.append(image)
        elif isinstance(block, schema.ResourceContentBlock | schema.EmbeddedResourceContentBlock):
            resource = getattr(block, "resource", block)
            text = getattr(resource, "text", None)
            pin = _parse_pin(resource.uri, files)
            name = _format_pin(pin) if pin else resource.uri
            words.append(name)
            if pin and (text is None or _matches_saved_file(text, pin, files)):
                pins.append(pin)
            elif text and not is_credential_file(
                unquote(urlsplit(resource.uri).path)
            ):  # Unsaved, or from elsewhere.
                attached.append(f"{name}, as it is in the editor:\n{text}")
    question = replace_surrogates(" ".join(words)) or ("Look at this." if images else "")
    return UserPrompt(
        question,
        tuple(pins),
        replace_surrogates("\n\n".join(attached)),
        tuple(images),
        typed=" ".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock)),
        active_file=active_file,
    )


def _is_optional(link: schema.ResourceContentBlock) -> bool:
    """An editor gives the lowest priority to the file that is merely open."""
    return link.annotations is not None and link.annotations.priority == 0


def _parse_image(block: Any, name: str) -> ImagePart | None:
    """Return the block's image, which may be inline, an embedded resource or a link to a file."""
    match block:
        case schema.ImageContentBlock(data=data):
            return image_from_base64(data, name)
        case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
            is_image = (blob.mime_type or "").startswith("image/") or is_image_name(blob.uri)
            return image_from_base64(blob.blob, name) if is_image else None
        case schema.ResourceContentBlock(uri=uri) if uri.startswith("file:") and is_image_name(uri):
            file = Path(unquote(urlsplit(uri).path))
            return image_from_file(file, file.name)
    return None


def _parse_pin(uri: str, files: Files) -> Pin | None:
    """Return the file or selection that a URI names, if tools may read it."""
    parts = urlsplit(uri)
    if parts.scheme != "file":
        return None
    try:
        path = files.resolve(unquote(parts.path))
        if (files.root / path).is_dir():
            return Pin(path)
        line_count = len(files.view(path).cells.get(0, ()))
    except (ToolError, OSError):
        return None
    if selection := _SELECTION.fullmatch(parts.fragment):
        start = int(selection["start"])
        end = int(selection["end"] or start)
        if 0 < start <= min(end, line_count):
            return Pin(path, start, end)
    return Pin(path)


def _format_pin(pin: Pin) -> str:
    return f"{pin.path}:{pin.start}-{pin.end}" if pin.start else pin.path


def _matches_saved_file(text: str, pin: Pin, files: Files) -> bool:
    if (files.root / pin.path).is_file() and files.is_unsaved(pin.path):
        return False
    in_editor = "\n".join(files.masked_lines(normalize_newlines(text)))
    lines = files.lines(pin.path) or []
    if pin.start:
        return in_editor in "\n".join(lines[pin.start - 1 : pin.end])
    return in_editor == "\n".join(lines)
