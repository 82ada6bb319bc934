"""The signals that find a change's other files, once its likeliest files are known."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from math import sqrt

from indexer.base.roles import role_of
from indexer.base.words import tokens
from indexer.retrieval.evidence import Evidence
from indexer.retrieval.file_signals import Scores, subject_of

Leaders = Mapping[int, float]  # The likeliest files, each with its chance.


def used(evidence: Evidence, leaders: Leaders, files: Collection[int]) -> Scores:
    """A leader has the file's name, as in an import or a use of its class."""
    totals: dict[int, float] = defaultdict(float)
    for leader, chance in leaders.items():
        names = {name for section in evidence.sections(leader).values() for name in tokens(section.text)}
        for file in files:
            if file != leader and subject_of(evidence.path(file)) in names:
                totals[file] += chance
    return totals


def together(evidence: Evidence, leaders: Leaders, files: Collection[int]) -> Scores:
    """The file has often changed in the same commit as a leader."""
    totals: dict[int, float] = defaultdict(float)
    known = evidence.index.catalog.files
    for leader, chance in leaders.items():
        for path, share in evidence.changes.together_with(evidence.path(leader)).items():
            if path in known and known[path].size and role_of(path) == "source":
                totals[known[path].id] += chance * share
    return {file: sqrt(total) for file, total in totals.items()}


LINKING: dict[str, Callable[[Evidence, Leaders, Collection[int]], Scores]] = {
    signal.__name__: signal for signal in (used, together)
}
