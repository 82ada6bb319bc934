"""Measuring and shortening text. Sizes are in bytes, which predict tokens in every script."""

_MARKER_SIZE = 60  # Room for the line that says how much was left out.


def byte_size(text: str) -> int:
    return len(text.encode(errors="replace"))


def truncate_middle(text: str, limit: int) -> str:
    """The head and the tail of a text of over `limit` bytes, cut between lines where it can be."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    kept = max(limit - _MARKER_SIZE, 0)
    head = data[: kept * 2 // 5].decode(errors="ignore")
    tail = data[len(data) - kept * 3 // 5 :].decode(errors="ignore")
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    left_out = len(text) - len(head) - len(tail)
    return f"{head}\n[... {left_out:,} characters left out ...]\n{tail}"
