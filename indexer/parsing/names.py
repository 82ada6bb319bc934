"""Qualified names and signatures as plain text. Importing this module does not load tree-sitter."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

MAX_SIGNATURE_LENGTH = 200

_SEPARATOR = re.compile(r"::|->|[.#\\]")
# Type arguments or parameters after a name: `Cart[T]`, `Cart::<T>` or `add(int)`, but not `operator[]`.
_ARGUMENTS = re.compile(r"(?<=\w)(?<!operator)(([:.]{2})?<[^<>]*>|\[[^\[\]]*\]|\([^()]*\))")
# Other spellings of an owner: Rust's `<Cart as Trait>::`, Go's `(c *Cart) ` and JavaScript's `Cart.prototype.`.
_OWNER = re.compile(r"<([^ <>]+)(?: as [^>]+)?>[:.]+|\(\w+ \*?(\w+)\)[ .]|\b([A-Z]\w*)\.prototype\.")
# An Objective-C method, as `-[Cart add:to:]` or `Cart.add:to:`, is named by the first part of its selector.
_SELECTOR = re.compile(r"^[-+]?\[(\w+) (\w+)[\w:]*\]$|^(?:(\w+)\.)?(\w+):(?:\w+:)*$")


def split_qualified_name(text: str) -> list[str]:
    """Split `Cart.total`, `Cart::total()`, `Cart#total` or Go's `(*Cart).total` into `["Cart", "total"]`.

    The result is empty if the text has no name in it.
    """
    text = _SELECTOR.sub(r"\1\3.\2\4", text)
    while _ARGUMENTS.search(text):  # Nested ones go from the inside out.
        text = _ARGUMENTS.sub("", text)
    return list(filter(None, map(_strip_punctuation, _SEPARATOR.split(_OWNER.sub(r"\1\2\3.", text)))))


def _strip_punctuation(part: str) -> str:
    part = part.strip().strip("() ")
    # In Lisp's `*out*` the stars belong to the name, and do not mark a pointer.
    return part if part.endswith("*") else part.lstrip("*& ")


def is_owned_by(owners: Sequence[str], qualified: str, path: str, allow_gaps: bool = False) -> bool:
    """Return whether `owners` are the modules and types that enclose a definition, outermost first.

    A module is a file or a folder. With `allow_gaps`, levels may be skipped, as a re-export does.
    """
    wanted = [owner for owner in owners if owner != "crate"]
    if not wanted:
        return True
    *types, _ = qualified.split(".")
    if allow_gaps:
        remaining = iter([*re.split(r"[/.]", path), *types])
        return all(owner in remaining for owner in wanted)
    file = PurePosixPath(path)
    stem = file.with_suffix("").parts
    modules = [stem, file.parent.parts, (*stem, file.suffix[1:])]
    return any([*module, *types][-len(wanted) :] == wanted for module in modules)


def join_signature(lines: Iterable[str]) -> str:
    """Join a definition's first lines into one, up to the line that closes its parameter list."""
    signature = ""
    for line in lines:
        signature += f" {line.strip()}"
        if signature.count("(") <= signature.count(")"):
            break
    return signature.replace("( ", "(").replace(", )", ")").strip()
