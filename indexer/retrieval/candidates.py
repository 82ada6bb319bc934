"""The files in which a regular expression can match at all, told from the plain text that it must match."""

import re
from collections.abc import Iterable
from re import _constants as opcodes  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from indexer.store.keywords import TermIndex

_WORD_EDGES = (opcodes.AT_BOUNDARY, opcodes.AT_BEGINNING, opcodes.AT_END)
_REPEATS = (opcodes.MAX_REPEAT, opcodes.MIN_REPEAT, opcodes.POSSESSIVE_REPEAT)

Files = set[int] | None  # None is every file.


def candidates(files: TermIndex, source: str, flags: int, whole_word: bool) -> Files:
    if flags & re.ASCII:  # Its words end at other letters than ours.
        return None
    edge = " " if whole_word else ""
    return _of_sequence(files, _parser.parse(source, flags), edge)


def both(one: Files, other: Files) -> Files:
    if one is None or other is None:
        return other if one is None else one
    return one & other


def _of_sequence(files: TermIndex, parts: Iterable[tuple[Any, Any]], edge: str = "") -> Files:
    """A space stands for the edge of a word."""
    found: Files = None
    text = edge
    for opcode, argument in parts:
        if opcode is opcodes.LITERAL:
            text += chr(argument)
        elif opcode is opcodes.AT and argument in _WORD_EDGES:
            text += " "
        else:
            found = both(both(found, files.may_hold(text)), _of_part(files, opcode, argument))
            text = ""
    return both(found, files.may_hold(text + edge))


def _of_part(files: TermIndex, opcode: Any, argument: Any) -> Files:
    if opcode is opcodes.SUBPATTERN:
        _, added_flags, _, inner = argument
        return None if added_flags & re.ASCII else _of_sequence(files, inner)
    if opcode in _REPEATS:
        least, _, inner = argument
        return _of_sequence(files, inner) if least else None
    if opcode is opcodes.BRANCH:
        found: set[int] = set()
        for branch in argument[1]:
            own = _of_sequence(files, branch)
            if own is None:
                return None
            found |= own
        return found
    return None
