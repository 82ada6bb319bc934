"""The files in which an edit is likeliest to cause errors. A server checks only those that it is asked about."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from agent.index import AsyncIndex
from agent.integrations.language_servers.table import Language
from agent.workspace.diff import diff_hunks
from indexer.api import FindReferences, Grep, Scope
from indexer.common.errors import McError, UsageError
from indexer.common.text import split_lines

MOST_DEPENDENTS = 20
PATIENCE = 10.0  # Seconds. After that, the edited files are checked with what has been found.

_MOST_CHANGES = 10
_MOST_MATCHES = 500


class Edit(NamedTuple):
    path: str
    before: str | None  # None for a new file.
    after: str


async def dependents_of(edits: list[Edit], language: Language, index: AsyncIndex) -> list[str]:
    """First the files that use a changed definition, then those that import an edited file."""
    edited = {edit.path for edit in edits}
    existing = [edit for edit in edits if edit.before is not None]
    found: list[str] = []
    with suppress(TimeoutError, McError, OSError):
        async with asyncio.timeout(PATIENCE):
            for place in islice(_changed_places(existing), _MOST_CHANGES):
                with suppress(UsageError):  # No definition holds the line.
                    page = await index.ask(FindReferences(place, limit=_MOST_MATCHES))
                    found += [reference["path"] for reference in page["references"]]
            for search in _import_searches(existing, language):
                found += [match["path"] for match in (await index.ask(search))["matches"]]
    suffixes = tuple(language.suffixes)
    others = [path for path in dict.fromkeys(found) if path not in edited and path.endswith(suffixes)]
    return others[:MOST_DEPENDENTS]


def _changed_places(edits: list[Edit]) -> Iterator[str]:
    for edit in edits:
        for hunk in diff_hunks(split_lines(edit.before or ""), split_lines(edit.after)):
            if not hunk.is_equal:
                yield f"{edit.path}:{hunk.new_start + 1}"


def _import_searches(edits: list[Edit], language: Language) -> Iterator[Grep]:
    paths = [PurePosixPath(edit.path) for edit in edits]
    if paths and language.is_folder_a_module:
        siblings = tuple({f"./{path.with_stem('*')}" for path in paths})
        yield Grep(r"^package\b", Scope(siblings), limit=_MOST_MATCHES)
    if modules := {_module_name(path, language) for path in paths} - {""}:
        pattern = language.imports.format(module=f"({'|'.join(map(re.escape, sorted(modules)))})")
        scope = Scope(tuple(f"*{suffix}" for suffix in language.suffixes))
        yield Grep(pattern, scope, limit=_MOST_MATCHES)


def _module_name(path: PurePosixPath, language: Language) -> str:
    stem = path.name.partition(".")[0]
    return path.parent.name if language.is_folder_a_module or stem in language.folder_modules else stem
