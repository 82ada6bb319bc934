"""Instructions for the model: the repository's files such as `AGENTS.md`, the user's own, and notes.

Each function returns texts by the name that the model is given for them.
"""

import os
from pathlib import Path

from agent.context.cursor_rules import rule_text
from agent.context.notes import notes_file
from indexer.base.closed import is_closed
from indexer.base.folders import folder
from indexer.base.paths import parents
from indexer.base.text import decode

_FILE_NAMES = ("agents.md", "claude.md", ".cursorrules")
_RULE_SUFFIXES = (".md", ".mdc")
_MOST_READ = 2_000_000  # Bytes of one file, which is more than any window has room for.


def general_instructions(root: Path) -> dict[str, str]:
    """The instructions that apply to every request."""
    personal = {
        "the user's own instructions": _read(folder("config") / "AGENTS.md"),
        "notes about the user": _read(notes_file(root, "user")),
        "notes about this project": _read(notes_file(root, "project")),
    }
    return _distinct(personal | _in_folder(root, root, for_file=None))


def instructions_for(root: Path, path: str) -> dict[str, str]:
    """The further instructions that apply to one file, outermost first."""
    found: dict[str, str] = {}
    for parent in reversed(list(parents(path))):
        found |= _in_folder(root, root / parent, for_file=os.path.relpath(path, parent or "."))
    general = _in_folder(root, root, for_file=None)
    return _distinct({name: text for name, text in found.items() if general.get(name) != text})


def first_line_of(root: Path, name: str, text: str) -> int:
    """The line at which instructions begin in the repository's file `name`. 0 if they come from elsewhere."""
    whole = _read_whole(root / name)
    if not whole:
        return 0
    return whole.rstrip().count("\n") - text.count("\n") + 1  # Front matter or blank lines may come first.


def _in_folder(root: Path, place: Path, for_file: str | None) -> dict[str, str]:
    """One folder's instructions. `for_file`, relative to that, decides which of Cursor's rules apply."""
    try:
        files = sorted(file for file in place.iterdir() if file.name.lower() in _FILE_NAMES)
    except OSError:
        return {}
    rules = sorted(
        file for file in (place / ".cursor/rules").rglob("*") if file.suffix.lower() in _RULE_SUFFIXES
    )
    texts = {file: _read(file) for file in files if _may_send(root, file)}
    texts |= {file: rule_text(_read(file), for_file) for file in rules if _may_send(root, file)}
    return {file.relative_to(root).as_posix(): text for file, text in texts.items()}


def _may_send(root: Path, file: Path) -> bool:
    """A link must not make mc send a file from elsewhere."""
    target = Path(os.path.realpath(file))
    return (
        target.is_relative_to(root)
        and not is_closed(target.as_posix())
        and ".git" not in target.relative_to(root).parts
    )


def _distinct(texts: dict[str, str]) -> dict[str, str]:
    """The texts that say something, each once: `CLAUDE.md` is often a link to `AGENTS.md`, or a copy."""
    distinct: dict[str, str] = {}
    for name, text in texts.items():
        if text and text not in distinct.values():
            distinct[name] = text
    return distinct


def _read(file: Path) -> str:
    return _read_whole(file).strip()


def _read_whole(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(_MOST_READ)).text
