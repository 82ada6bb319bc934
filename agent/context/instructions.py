"""Instructions for the model: the repository's files such as `AGENTS.md`, the user's own, and notes.

Each function returns texts by the name that the model is given for them.
"""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from agent.context.front_matter import field_text, split_front_matter
from agent.sizes import byte_size
from agent.workspace.textfile import Splice, TextFile
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder, root_key
from indexer.common.globs import matches_path
from indexer.common.paths import parents
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import decode

NoteScope = Literal["project", "user"]


def notes_file(root: Path, scope: NoteScope) -> Path:
    return app_folder("data") / "notes" / ("user.md" if scope == "user" else f"{root_key(root)}.md")


def add_note(root: Path, scope: NoteScope, note: str) -> Path:
    file = notes_file(root, scope)
    make_private_folder(file.parent)
    notes = TextFile.load(file)
    line = f"- {' '.join(note.split())}\n"
    if line not in notes.text:
        if notes.text and not notes.text.endswith("\n"):
            line = f"\n{line}"
        notes.save(notes.spliced([Splice(len(notes.text), len(notes.text), line)]))
    return file


_GLOB = re.compile(r"(?:\{[^}]*\}|[^\s,\"'\[\]])+")


def rule_text(rule: str, for_file: str | None) -> str:
    """What to give the model of a rule: its body where it applies, else a pointer to it, or nothing."""
    fields, body = split_front_matter(rule)
    if body == rule:
        return rule
    globs = _GLOB.findall(field_text(fields.get("globs")))
    always_applies = field_text(fields.get("alwaysApply")).lower() == "true"
    if always_applies or (for_file and any(matches_path(for_file, glob) for glob in globs)):
        return body.strip()
    description = field_text(fields.get("description"))
    return f"Read this file when it applies: {description}" if description and not globs else ""


_FILE_NAMES = ("agents.md", "claude.md", ".cursorrules")
_RULE_SUFFIXES = (".md", ".mdc")
_MOST_READ = 2_000_000  # Bytes of one file, which is more than any window has room for.


def general_instructions(root: Path) -> dict[str, str]:
    """The instructions that apply to every request."""
    personal = {
        "the user's own instructions": _read(app_folder("config") / "AGENTS.md"),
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
        and not is_credential_file(target.as_posix())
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


_HEADING = re.compile(r"(?P<level>#{1,6}) +\S")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_FENCE = re.compile(r" *(```|~~~)")
_LONGEST_HEADING = 80
_HEADINGS_SHARE = 0.4
_NOTE_SIZE = 110  # Bytes, besides the file's name.


class Fitted(NamedTuple):
    text: str
    warning: str = ""  # For the user, if the text was shortened.


class _Heading(NamedTuple):
    level: int
    number: int
    text: str


def share_out(root: Path, texts: dict[str, str], limit: int) -> dict[str, Fitted]:
    """Each text within an equal share of `limit` bytes. What a short one leaves goes to the longer ones."""
    fitted: dict[str, Fitted] = {}
    for name in sorted(texts, key=lambda name: byte_size(texts[name])):
        fitted[name] = fit(root, name, texts[name], limit // (len(texts) - len(fitted)))
        limit -= byte_size(fitted[name].text)
    return {name: fitted[name] for name in texts}


def fit(root: Path, name: str, text: str, limit: int) -> Fitted:
    """One file's instructions within `limit` bytes."""
    if byte_size(text) <= limit:
        return Fitted(text)
    first_line = first_line_of(root, name, text)
    limit = max(limit - _NOTE_SIZE - byte_size(name), 0)
    lines = text.split("\n")
    headings = _headings(lines, first_line) if first_line else []
    index_size = min(byte_size(_index(headings, limit)), int(limit * _HEADINGS_SHARE))
    head = text.encode()[: limit - index_size].decode(errors="ignore")
    whole_lines = head.count("\n")
    head, _, _ = head.rpartition("\n" if whole_lines else " ")  # Half of a secret would not be masked.
    warning = f"The model's window has room for only {whole_lines:,} of the {len(lines):,} lines of {name}."
    if not first_line:  # The user's own files are beyond the model's tools.
        return Fitted(f"{head}\n[mc] The rest is left out, for lack of room.", warning)
    cut = first_line + whole_lines
    note = f"[mc] Lines {cut}-{first_line + len(lines) - 1} of {name} are left out. Use read_file for those that apply."
    index = _index([heading for heading in headings if heading.number >= cut], index_size)
    return Fitted(
        "\n".join(filter(None, [head, note, index])), f"{warning} It is told where to read the rest."
    )


def _headings(lines: list[str], first_line: int) -> list[_Heading]:
    headings = []
    is_code = False
    for position, line in enumerate(lines):
        number = first_line + position
        if _FENCE.match(line):
            is_code = not is_code
        elif is_code:
            continue
        elif marked := _HEADING.match(line):
            headings.append(_Heading(len(marked["level"]), number, line))
        elif _UNDERLINE.fullmatch(line) and position and lines[position - 1].strip():
            headings.append(_Heading(1 if line.startswith("=") else 2, number - 1, lines[position - 1]))
    return headings


def _index(headings: list[_Heading], size: int) -> str:
    """Headings with their lines, in order. Where not all fit, the higher ones do."""
    rows = {}
    for heading in sorted(headings):
        row = f"{heading.number}\t{heading.text[:_LONGEST_HEADING]}"
        size -= byte_size(row) + 1
        if size < -1:  # The last row needs no line break.
            break
        rows[heading.number] = row
    return "\n".join(rows[number] for number in sorted(rows))
