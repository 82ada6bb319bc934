"""Pins: the files and symbols that the user names with `@` or `--file`. `mc context` imports this, so keep it light."""

from collections.abc import Iterable
from pathlib import Path

from indexer.protocol import CodeContext, Mentions, Pin


def mentioned_pins(mentions: Mentions) -> tuple[Pin, ...]:
    return tuple(Pin(**fields) for fields in mentions["pins"])


def missing_pin_warnings(root: Path, pins: Iterable[Pin], context: CodeContext) -> list[str]:
    """Return a warning for each pinned file or folder that is entirely missing from the context."""
    present = [passage["path"] for passage in context["passages"]]
    present += [outline["path"].removesuffix("/") for outline in context["outlines"]]
    absent = dict.fromkeys(pin.path for pin in pins if pin.path not in present)
    return [
        f"{path} is pinned, but there is no room for it. Raise --budget, or pin less."
        for path in absent
        if (root / path).exists() and (root / path).stat().st_size
    ]
