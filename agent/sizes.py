"""Measures and truncates text in bytes, which predict tokens well in every writing system."""

_TRUNCATION_MARKER_BYTES = 60  # Reserved for the line that says how much was left out.


def byte_size(text: str) -> int:
    return len(text.encode(errors="replace"))


def truncate_middle(text: str, limit: int) -> str:
    """Cut the middle out of a text longer than `limit` bytes, at line boundaries where possible."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    kept = max(limit - _TRUNCATION_MARKER_BYTES, 0)
    head = data[: kept * 2 // 5].decode(errors="ignore")
    tail = data[len(data) - kept * 3 // 5 :].decode(errors="ignore")
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    left_out = len(text) - len(head) - len(tail)
    return f"{head}\n[... {left_out:,} characters left out ...]\n{tail}"
