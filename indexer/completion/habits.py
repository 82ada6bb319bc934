"""What this buffer, and the files nearest to it, call on a receiver that is spelled as the cursor's is."""

from collections import defaultdict
from heapq import nsmallest
from os.path import commonprefix

from indexer.completion.cursor import Cursor
from indexer.graph.sources import Sources
from indexer.store.facts import Call, Element, Expression, Instance, Member, Name, Self, Super, Use

_MOST_NEIGHBOURS = 24


class Habits:
    def __init__(self, saved: Sources, cursor: Cursor, family: str) -> None:
        self.receiver = _receiver_of(cursor.expression)
        self.own: dict[str, list[Use]] = defaultdict(list)  # By the name that is called.
        self.others: dict[str, dict[str, Use]] = defaultdict(dict)  # The same, with one call for each file.
        self.anywhere: dict[str, int] = defaultdict(int)  # The neighbours that call a name on any receiver.
        for name, uses in cursor.facts.uses.items():
            if alike := list(filter(self._is_alike, uses)):
                self.own[name] = alike
        self.neighbours = self._nearest_files(saved, cursor.path, family)
        saved.load(self.neighbours)
        for path in self.neighbours:
            for name, uses in saved.facts(path).uses.items():
                if any(use.kind == "call" for use in uses):
                    self.anywhere[name] += 1
                    if alike_use := next(filter(self._is_alike, uses), None):
                        self.others[name][path] = alike_use

    def _is_alike(self, use: Use) -> bool:
        return use.kind == "call" and _receiver_of(use.expression) == self.receiver

    def _nearest_files(self, saved: Sources, own: str, family: str) -> list[str]:
        """The file's own copy in the index is older than the buffer, and has no say."""
        if self.receiver.strip("$").isidentifier():
            paths = saved.mentioning(self.receiver, family)
        else:
            paths = [
                path for path in saved.paths if saved.has_facts(path) and saved.rules(path).family == family
            ]
        others = (path for path in paths if path != own)
        return nsmallest(_MOST_NEIGHBOURS, others, key=lambda path: (-len(commonprefix([path, own])), path))


def _receiver_of(called: Name | Member) -> str:
    """`cart` for `self.cart.total`, and "" for a bare name."""
    return _last_word(called.receiver) if isinstance(called, Member) else ""


def _last_word(expression: Expression) -> str:
    match expression:
        case Name(text) | Member(_, text):
            return text
        case Call(inner) | Instance(inner) | Element(inner):
            return _last_word(inner)
        case Self() | Super():
            return "(self)"
    return "(other)"
