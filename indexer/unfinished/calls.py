"""The calls that fitted a function's earlier signature, and do not fit its new one."""

import re
from collections.abc import Iterator
from itertools import groupby

from indexer.graph.declarations import Declaration
from indexer.graph.graph import reference_to
from indexer.graph.signatures import Arguments, Position, Signature
from indexer.graph.usages import Reference
from indexer.store.fact_cache import Source
from indexer.unfinished.change import Change, Leftover, is_distinctive, namesakes, receiver_of

_THROUGH_TYPE = re.compile(r"::$|(^|\.)_?[A-Z]\w*[a-z]\w*\.$")  # As in `Cart.total(cart)`.


def find_misfits(change: Change) -> Iterator[Leftover]:
    functions = [symbol for symbol in change.symbols("modified") if symbol.is_function]
    for path, group in groupby(functions, lambda symbol: symbol.path):
        by_name = {symbol.definition.qualified: symbol for symbol in group}
        old_functions = [item for symbol in by_name.values() for item in namesakes(change.earlier, symbol)]
        new_functions = [item for symbol in by_name.values() for item in namesakes(change.now, symbol)]
        before = _signatures(change, change.old_sources[path], old_functions)
        after = _signatures(change, change.source(path), new_functions)
        for symbol in by_name.values():
            earlier = namesakes(change.earlier, symbol)
            old = [before[item] for item in earlier if item in before]
            new = [after[item] for item in namesakes(change.now, symbol) if item in after]
            is_clear = len(new) == len(namesakes(change.now, symbol))
            if old and is_clear and _shapes(old) != _shapes(new):
                left = [*_left_calls(change, symbol, old, new), *_left_relatives(change, symbol, old, new)]
                if left:
                    changed = next((item for item in new if item not in old), new[0])
                    yield Leftover("signature", earlier[0], changed.text, left)


def _signatures(change: Change, source: Source, functions: list[Declaration]) -> dict[Declaration, Signature]:
    by_position = {(symbol.binding.line, symbol.binding.column): symbol for symbol in functions}
    found = change.index.workers.signatures.call("signatures", *source, list(by_position))
    return {by_position[position]: signature for position, signature in found.items()}


def _shapes(signatures: list[Signature]) -> set[Signature]:
    """The signatures less their text, which has types and default values."""
    return {signature._replace(text="") for signature in signatures}


def _left_calls(
    change: Change, symbol: Declaration, old: list[Signature], new: list[Signature]
) -> Iterator[Reference]:
    references = change.now.references(namesakes(change.now, symbol))
    family = change.now.sources.rules(symbol.path).family
    # A call whose receiver is unknown counts only if no other definition could be meant.
    trusts_name = is_distinctive(symbol.name) and all(
        other.identity == symbol.identity for other in change.now.sources.symbols_named(symbol.name, family)
    )
    calls = [item for item in references if item.kind == "call" and (item.certain or trusts_name)]
    for path, group in groupby(calls, lambda call: call.path):
        by_position = {(call.line, call.column): call for call in group}
        found: dict[Position, Arguments] = change.index.workers.signatures.call(
            "calls", *change.source(path), list(by_position)
        )
        old_text = " ".join(" ".join(change.old_lines(path)).split())
        for position, arguments in found.items():
            call = by_position[position]
            through_type = _is_through_type(call, symbol.name, change.lines(path))
            if _misfits(arguments, old, new, through_type, is_unchanged=arguments.text in old_text):
                yield call


def _is_through_type(call: Reference, name: str, lines: list[str]) -> bool:
    """Whether a method is called by its own name on its type, and so is given its receiver first."""
    is_own_name = lines[call.line - 1].encode().startswith(name.encode(), call.column - 1)
    return is_own_name and _THROUGH_TYPE.search(receiver_of(call, lines)) is not None


def _misfits(
    call: Arguments, old: list[Signature], new: list[Signature], through_type: bool, is_unchanged: bool
) -> bool:
    """Whether a call fitted and no longer does. One that never seemed to fit is not understood well enough."""

    def fits(signature: Signature) -> bool:
        if through_type and signature.has_receiver:
            return signature.accepts(call._replace(positional=max(call.positional - 1, 0)))
        return signature.accepts(call)

    if not any(map(fits, old)):
        return False
    if not any(map(fits, new)):
        return True
    return is_unchanged and not through_type and len(old) == len(new) == 1 and new[0].reorders(old[0], call)


def _left_relatives(
    change: Change, symbol: Declaration, old: list[Signature], new: list[Signature]
) -> Iterator[Reference]:
    """The methods that a method overrides or is overridden by, and that still take what it took."""
    if len(old) > 1 or len(new) > 1:
        return
    hierarchy = change.now.hierarchy
    overrides = hierarchy.overrides([symbol])
    for relative in [*overrides, *hierarchy.overridden(symbol)]:
        if len(namesakes(change.now, relative)) > 1:
            continue
        for signature in _signatures(change, change.source(relative.path), [relative]).values():
            if relative in overrides:
                fitted = _stands_in_for(signature, old[0])
                fits = _stands_in_for(signature, new[0])
            else:
                fitted = _stands_in_for(old[0], signature)
                fits = _stands_in_for(new[0], signature)
            if fitted and not fits:
                yield reference_to(relative, certain=True)


def _stands_in_for(override: Signature, base: Signature) -> bool:
    return override.accepts(base.shortest_call)
