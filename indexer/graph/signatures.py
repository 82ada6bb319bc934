"""What a function takes and what a call gives, as far as it decides whether the two fit."""

from typing import NamedTuple

Position = tuple[int, int]  # The line and the column of a name, both from 1. A column counts bytes.


class Parameter(NamedTuple):
    name: str
    optional: bool = False
    keyword_only: bool = False


class Arguments(NamedTuple):
    positional: int
    keywords: frozenset[str] = frozenset()
    open: bool = False  # It gives more than can be counted, as `f(*rest)` does.
    text: str = ""


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]  # Without the receiver.
    has_receiver: bool = False  # As Python's `self`, which a call through the type gives first.
    more_positional: bool = False
    more_keywords: bool = False
    text: str = ""

    @property
    def positional(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if not parameter.keyword_only]

    @property
    def shortest_call(self) -> Arguments:
        required = [parameter for parameter in self.parameters if not parameter.optional]
        keywords = frozenset(parameter.name for parameter in required if parameter.keyword_only)
        return Arguments(len(required) - len(keywords), keywords)

    def accepts(self, call: Arguments) -> bool:
        if call.positional > len(self.positional) and not self.more_positional:
            return False
        by_position = self.parameters[: min(call.positional, len(self.positional))]
        rest = self.parameters[len(by_position) :]
        if call.keywords & {parameter.name for parameter in by_position}:
            return False
        if call.keywords - {parameter.name for parameter in rest} and not self.more_keywords:
            return False
        return call.open or all(parameter.optional or parameter.name in call.keywords for parameter in rest)

    def reorders(self, earlier: "Signature", call: Arguments) -> bool:
        """Whether an argument that was written for the earlier signature now lands on another parameter."""
        pairs = zip(earlier.positional[: call.positional], self.positional, strict=False)
        return any(old != new and (old in self.positional or new in earlier.positional) for old, new in pairs)
