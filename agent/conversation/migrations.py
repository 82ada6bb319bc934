"""Upgrades a saved conversation to the current format, one version at a time.

A migration works on plain JSON and repeats the constants that it needs, so later changes cannot alter it.
"""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def migrate(saved: Json) -> Json:
    for version in range(saved["format"], FORMAT):
        saved = _MIGRATIONS[version](saved)
    return saved


def _to_tagged_parts(saved: Json) -> Json:
    """Upgrade format 1, which had one message class with `text`, untagged `blocks`, `calls` and `vendor`."""
    ledger = saved["ledger"]
    return saved | {
        "messages": [_tagged_message(message) for message in saved["messages"]],
        "archive": [_tagged_message(message) for message in saved["archive"]],
        "shown": {"ranges": ledger["shown"], "versions": ledger["versions"]},
    }


def _tagged_message(old: Json) -> Json:
    new = {"role": old["role"], "created": old["time"]}
    if old["role"] == "assistant":
        return new | {"model": old["origin"], "parts": _output_parts(old)}
    parts = [block | {"kind": _kind_of(block)} for block in old["blocks"]]
    if old["text"]:
        kind = "request" if old["origin"] == "user" else "notice"
        parts.append({"kind": kind, "text": old["text"], "stand_in": old["text"]})
    if old["role"] == "tool":
        result = parts.pop() if old["text"] else parts.pop(0)  # Only an interrupted call had `text`.
        return new | {"call_id": old["call_id"], "parts": [result | {"kind": "result"}, *parts]}
    return new | {"parts": parts}


def _kind_of(block: Json) -> str:
    if block["id"] == "summary":
        return "summary"
    if block["text"].startswith("[mc] Attached by the user"):
        return "attachment"
    if block["stand_in"].startswith("[mc] The code or text that came with this request"):
        return "retrieved"
    return "notice"


def _output_parts(old: Json) -> list[Json]:
    calls = [call | {"kind": "call", "vendor_fields": call["vendor"]} for call in old["calls"]]
    if layout := old["vendor"].get("items"):
        return _parts_by_layout(layout, old["text"], calls)
    parts = []
    if reasoning := {name: value for name, value in old["vendor"].items() if name != "items"}:
        parts.append({"kind": "reasoning", "data": reasoning})
    if old["text"]:
        parts.append({"kind": "text", "text": old["text"]})
    return parts + calls


def _parts_by_layout(layout: list[Json], text: str, calls: list[Json]) -> list[Json]:
    """Rebuild a Responses API reply from the saved order of its items and the length of each text."""
    parts = []
    for item in layout:
        if item["type"] == "function_call":
            parts.append(calls.pop(0))
        elif item["type"] == "message":
            parts.append({"kind": "text", "text": text[: item["length"]], "phase": item["phase"]})
            text = text[item["length"] :]
        else:
            parts.append({"kind": "reasoning", "data": item})
    if text:  # Masking made the text longer than its recorded lengths.
        last_text = next(part for part in reversed(parts) if part["kind"] == "text")
        last_text["text"] += text
    return parts


_MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: _to_tagged_parts}  # Keyed by the input format.
FORMAT = max(_MIGRATIONS) + 1
