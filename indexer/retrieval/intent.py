"""Tells a line that asks for work from one that looks something up. The phrases are English."""

import re

_ORDER = re.compile(
    r"(please |(can|could) you )*(add|allow|avoid|change|correct|drop|ensure|fix|implement|improve|make"
    r"|prevent|refactor|remove|rename|replace|stop|support|update) ",
    re.I,
)
_LOOKUP = re.compile(r"(how|what|where|which)\b", re.I)
_COMPLAINT = re.compile(
    r"\b(should|instead of|fails|crashes|breaks|hangs|ignores|ignored|broken|bug|inconsistent"
    r"|wrong(ly)?|incorrect(ly)?|unexpected(ly)?|cannot|(does|is) not|no longer|\w+n['\u2019]t"
    r"|(raises|throws) \w+(error|exception))\b",
    re.I,
)


def asks_for_work(line: str) -> bool:
    """True of `fix the rounding` and `totals aren't rounded`, and not of `what if a payment fails?`."""
    if _ORDER.match(line):
        return True
    return bool(_COMPLAINT.search(line)) and not _LOOKUP.match(line)
