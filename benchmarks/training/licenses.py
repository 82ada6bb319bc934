"""Decides whether a repository's license is permissive, from the license files at its top level."""

import re
from pathlib import Path

from indexer.common.git.objects import read_blobs, read_tree

_LICENSE_FILE = re.compile(r"(?i)[\w-]*(licen[sc]e|copying)[\w.-]*")
_PERMISSIVE = {
    "Apache-2.0": r"apache license,? version 2",
    "BSD": r"redistribution and use in source and binary forms",
    "ISC": r"permission to use, copy, modify, and(/or)? distribute this software for any purpose",
    "MIT": r"permission is hereby granted, free of charge",
}
_RESTRICTIVE = (
    r"general public license|(mozilla|eclipse|server side|european union) public licen[sc]e"
    r"|common development and distribution|business source|elastic license|commons clause|non-?commercial"
)


def permissive_licenses(clone: Path) -> list[str]:
    """Return the repository's licenses, or nothing unless all of them are known to be permissive."""
    files = [entry.id for path, entry in read_tree(clone, "HEAD").items() if _LICENSE_FILE.fullmatch(path)]
    found = {_first_license(data.decode(errors="replace")) for data in read_blobs(clone, files) if data}
    return [] if "restrictive" in found else sorted(found & _PERMISSIVE.keys())


def _first_license(text: str) -> str:
    """Name the license that a file states first. Later ones are those of bundled code."""
    words = " ".join(re.sub(r"[*#]", " ", text.lower()).split())
    patterns = _PERMISSIVE | {"restrictive": _RESTRICTIVE}
    starts = {
        name: match.start() for name, pattern in patterns.items() if (match := re.search(pattern, words))
    }
    return min(starts, key=starts.__getitem__, default="")
