"""A function's parameters, a call's arguments, and whether the two are compatible."""

from typing import NamedTuple

Position = tuple[int, int]  # The line and the column of a name, both from 1. A column counts bytes.


class Parameter(NamedTuple):
    name: str
    optional: bool = False
    keyword_only: bool = False


class CallArguments(NamedTuple):
    positional: int
    keywords: frozenset[str] = frozenset()
    has_spread: bool = False  # It passes an unknown number of further arguments, as in `f(*rest)`.
    text: str = ""


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]  # Without the receiver.
    has_receiver: bool = False  # Such as Python's `self`, which `Cart.total(cart)` passes explicitly.
    variadic: bool = False
    variadic_keywords: bool = False
    text: str = ""

    @property
    def positional_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if not parameter.keyword_only]

    def can_override(self, base: "Signature") -> bool:
        """Return whether this accepts a call that passes only the base method's required arguments."""
        required = [parameter for parameter in base.parameters if not parameter.optional]
        keywords = frozenset(parameter.name for parameter in required if parameter.keyword_only)
        return self.accepts(CallArguments(len(required) - len(keywords), keywords))

    def accepts(self, call: CallArguments) -> bool:
        if call.positional > len(self.positional_names) and not self.variadic:
            return False
        by_position = self.parameters[: min(call.positional, len(self.positional_names))]
        rest = self.parameters[len(by_position) :]
        if call.keywords & {parameter.name for parameter in by_position}:
            return False
        if call.keywords - {parameter.name for parameter in rest} and not self.variadic_keywords:
            return False
        return call.has_spread or all(item.optional or item.name in call.keywords for item in rest)

    def reorders(self, previous: "Signature", call: CallArguments) -> bool:
        """Return whether an argument written for the previous signature now goes to another parameter."""
        pairs = zip(previous.positional_names[: call.positional], self.positional_names, strict=False)
        return any(
            old != new and (old in self.positional_names or new in previous.positional_names)
            for old, new in pairs
        )
