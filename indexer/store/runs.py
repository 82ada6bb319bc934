"""A file's runs of ASCII letters and digits, in lower case. They tell which files cannot hold an exact text.

Search terms cannot tell that, since they are stemmed.
"""

RUNS = "runs"  # The field of the index of files.
TOO_LONG = "-"  # Stands for the runs that are too long to index. A file that has one may hold anything.

_LONGEST = 10_000
_SHORTEST_PART = 3  # A shorter part of a run is in too many runs to be worth looking for.
_MOST_PATTERNS = 8
_KEPT = b"abcdefghijklmnopqrstuvwxyz0123456789"
_FOLDED = bytes(code if code in _KEPT else ord(" ") for code in bytes(range(256)).lower())
# When case is ignored, these match ASCII letters.
_LOOKALIKES = {"\u0130": "i", "\u0131": "i", "\u017f": "s", "\u212a": "k"}


def distinct_runs(text: str) -> str:
    """Each run once, with spaces between them."""
    runs = set(_folded(text).split())
    if max(map(len, runs), default=0) > _LONGEST:
        return TOO_LONG
    return b" ".join(runs).decode()


def run_patterns(text: str) -> list[str]:
    """Regular expressions, each matched by a run of any file that holds the text. Its ends may lie in runs."""
    parts = _folded(text).decode().split(" ")
    patterns = {}
    for position, part in enumerate(parts):
        before = ".*" if position == 0 else ""
        after = ".*" if position == len(parts) - 1 else ""
        if len(part) >= (_SHORTEST_PART if before or after else 1):
            patterns[f"{before}{part}{after}" if len(part) < 100 else f"{before}{part[:100]}.*"] = len(part)
    return sorted(patterns, key=patterns.__getitem__, reverse=True)[:_MOST_PATTERNS]


def _folded(text: str) -> bytes:
    if not text.isascii():
        for lookalike, letter in _LOOKALIKES.items():
            text = text.replace(lookalike, letter)
    return text.encode(errors="replace").translate(_FOLDED)
