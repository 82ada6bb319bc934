"""Standing context: instruction files in the repository, the user's own, and remembered notes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from agent.workspace.textfile import TextFile
from indexer.base.folders import folder, make_private, root_key
from indexer.base.paths import is_closed, matches_path, parents
from indexer.base.text import decode

Scope = Literal["project", "user"]
_NAMES = ("agents.md", "claude.md", ".cursorrules")
_FRONT_MATTER = re.compile(r"\A---\n(.*?)\n---\n", re.S)
_LARGEST_FILE = 200_000


def notes_file(root: Path, scope: Scope) -> Path:
    return folder("data") / "notes" / ("user.md" if scope == "user" else f"{root_key(root)}.md")


def add_note(root: Path, scope: Scope, note: str) -> Path:
    file = notes_file(root, scope)
    make_private(file.parent)
    notes, line = TextFile.load(file), f"- {' '.join(note.split())}\n"
    if line not in notes.text:
        end = len(notes.text)
        notes.save(notes.spliced([(end, end, "\n" * (notes.text[-1:] not in ("", "\n")) + line)]))
    return file


def always_in_force(root: Path) -> dict[str, str]:
    """By the name that the model is given for each."""
    personal = {
        "the user's own instructions": folder("config") / "AGENTS.md",
        "notes about the user": notes_file(root, "user"),
        "notes about this project": notes_file(root, "project"),
    }
    found = {name: text for name, file in personal.items() if (text := _read(file))}
    return _distinct(found | dict(_in_folder(root, "", None)))


def governing(root: Path, path: str) -> dict[str, str]:
    """The further instructions that apply to one file, outermost first."""
    found: dict[str, str] = {}
    for name in reversed(list(parents(path))):
        found |= dict(_in_folder(root, name, path))
    at_root = dict(_in_folder(root, "", None))
    return _distinct({name: text for name, text in found.items() if at_root.get(name) != text})


def _in_folder(root: Path, name: str, path: str | None) -> Iterator[tuple[str, str]]:
    place = root / name
    try:
        files = [place / entry for entry in sorted(os.listdir(place)) if entry.lower() in _NAMES]
    except OSError:
        return
    rules = sorted(
        file for file in (place / ".cursor/rules").rglob("*") if file.suffix.lower() in (".md", ".mdc")
    )
    for file in files + rules:
        target = Path(os.path.realpath(file))
        if (
            not target.is_relative_to(root)
            or is_closed(target.name)
            or ".git" in target.relative_to(root).parts
        ):
            continue  # A link must not make mc send a file from elsewhere.
        text = _read(file)
        if file in rules:
            text = _cursor_rule(text, None if path is None else os.path.relpath(path, name or "."))
        if text:
            yield file.relative_to(root).as_posix(), text


def _cursor_rule(text: str, path: str | None) -> str:
    """A rule applies always, to the files that its globs match, or when its description suits."""
    front = _FRONT_MATTER.match(text)
    if not front:
        return text
    fields = dict(re.findall(r"^(\w+):[ \t]*(.*(?:\n\s*- .*)*)", front[1], re.M))
    globs = [
        glob for glob in re.findall(r"(?:\{[^}]*\}|[^\s,\"'\[\]])+", fields.get("globs", "")) if glob != "-"
    ]
    if fields.get("alwaysApply", "").strip().lower() == "true" or (
        path and any(matches_path(path, g) for g in globs)
    ):
        return text[front.end() :].strip()
    description = fields.get("description", "").strip()
    return f"Read this file when it applies: {description}" if description and not globs else ""


def _distinct(found: dict[str, str]) -> dict[str, str]:
    """`CLAUDE.md` is often a link to `AGENTS.md`, or a copy."""
    first_names = {text: name for name, text in reversed(found.items())}
    return {name: text for name, text in found.items() if first_names[text] == name}


def _read(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(_LARGEST_FILE)).text.strip()
