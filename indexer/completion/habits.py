"""What this buffer, and the files nearest to it, call on a receiver that is spelled as the cursor's is."""

from bisect import bisect
from collections import Counter, defaultdict
from functools import cache, lru_cache
from heapq import nsmallest
from os.path import commonprefix

from indexer.completion.cursor import Cursor
from indexer.graph.facts import Call, Element, Expression, Facts, Instance, Member, Name, Self, Super, Use
from indexer.graph.graph import current_graph
from indexer.index import Index

_MOST_NEIGHBOURS = 16
_KEPT_FILES = 2000


class Habits:
    def __init__(self, index: Index, cursor: Cursor, family: str) -> None:
        neighbourhood = index.derive(_Neighbourhood)
        self.receiver = _receiver_of(cursor.expression)
        self.own = _calls_in(cursor.facts).get(self.receiver, {})  # By the name that is called.
        self.others: dict[str, dict[str, Use]] = defaultdict(dict)  # The same, with one call for each file.
        self.anywhere: Counter[str] = Counter()  # The neighbours that call a name, on any receiver.
        for path in neighbourhood.nearest(cursor.path, self.receiver, family):
            calls = neighbourhood.calls(path)
            self.anywhere.update({name for names in calls.values() for name in names})
            for name, uses in calls.get(self.receiver, {}).items():
                self.others[name][path] = uses[0]


class _Neighbourhood:
    """What is known of the saved files, kept from keystroke to keystroke."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._paths = cache(self._find_paths)
        self.calls = lru_cache(_KEPT_FILES)(lambda path: _calls_in(current_graph(index).sources.facts(path)))

    def nearest(self, own: str, receiver: str, family: str) -> list[str]:
        """The file's own copy in the index is older than the buffer, and has no say."""
        paths = self._paths(receiver if receiver.strip("$").isidentifier() else "", family)
        place = bisect(paths, own)
        around = paths[max(place - _MOST_NEIGHBOURS - 1, 0) : place + _MOST_NEIGHBOURS]
        others = (path for path in around if path != own)
        nearest = nsmallest(_MOST_NEIGHBOURS, others, key=lambda path: -len(commonprefix([path, own])))
        current_graph(self._index).sources.load(nearest)
        return nearest

    def _find_paths(self, word: str, family: str) -> list[str]:
        sources = current_graph(self._index).sources
        if word:
            return sources.mentioning(word, family)
        return sorted(
            path for path in sources.paths if sources.has_facts(path) and sources.rules(path).family == family
        )


def _calls_in(facts: Facts) -> dict[str, dict[str, list[Use]]]:
    """By the receiver, then by the name."""
    calls: dict[str, dict[str, list[Use]]] = defaultdict(dict)
    for name, uses in facts.uses.items():
        for use in uses:
            if use.kind == "call":
                calls[_receiver_of(use.expression)].setdefault(name, []).append(use)
    return calls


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
