"""What a file declares about routes, and the conventions of frameworks."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from indexer.common.words import split_words
from indexer.storage.terms import stem

HTTP_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")


class Reference(NamedTuple):
    parts: tuple[str, ...]  # Of a qualified name, with an alias replaced by what it imports.
    module: str = ""  # Where it is imported from.

    @property
    def words(self) -> frozenset[str]:
        return stems(" ".join([self.module, *self.parts]))

    def may_be_in(self, path: str) -> bool:
        """Return whether a path has the words of the module's last name."""
        return stems(re.split(r"[/\\]", self.module)[-1]) <= stems(path)

    def affinity(self, path: str) -> tuple[int, bool]:
        """Count the words shared with a path, and say whether they cover the file's name."""
        name = re.sub(r"/(index|__init__|mod)$", "", path.rpartition(".")[0]).rpartition("/")[2]
        return len(self.words & stems(path)), stems(name) <= self.words


@dataclass(eq=False)
class Declaration:
    path: str
    patterns: list[str]
    is_route: bool = True
    methods: frozenset[str] = frozenset()  # Empty for all.
    line: int = 0  # 0 if the file itself is the route.
    end: int = 0
    handlers: Sequence[Reference] = ()  # Likeliest first. Empty if it is written in place.
    targets: Sequence[Reference] = ()  # What it mounts.
    parent: "Declaration | None" = None  # The group in the same file.
    owners: frozenset[str] = frozenset()  # Its router's variable, and the names that enclose it.
    router: Reference | None = None  # If that variable is imported.
    variable: str = ""  # That a group is assigned to.


@cache
def conventions() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("frameworks.toml").read_text(encoding="utf-8"))


def methods_in(text: str) -> frozenset[str]:
    """Return the HTTP methods in names such as `GetMapping` or `methods=["put", "post"]`."""
    return frozenset(map(str.upper, split_words(text))).intersection(HTTP_METHODS)


@lru_cache(maxsize=20_000)
def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, split_words(text)))
