"""Instructions for the model: files such as `AGENTS.md`, Cursor's rules, the user's own, and remembered notes.

Instructions are passed around as a dict from the name that the model sees to the text.
"""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from agent import prompts
from agent.context.front_matter import field_text, split_front_matter
from agent.workspace.textfile import Splice, TextFile
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder, root_key
from indexer.common.globs import matches_path
from indexer.common.paths import parents
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import byte_size, decode

NoteScope = Literal["project", "user"]

_FILE_NAMES = ("agents.md", "claude.md", ".cursorrules")
_RULE_SUFFIXES = (".md", ".mdc")
_RULE_GLOB = re.compile(r"(?:\{[^}]*\}|[^\s,\"'\[\]])+")
_MAX_FILE_BYTES = 2_000_000  # More than fits in any window.

_ATX_HEADING = re.compile(r"(?P<level>#{1,6}) +\S")
_SETEXT_UNDERLINE = re.compile(r"={3,}|-{3,}")
_CODE_FENCE = re.compile(r" *(```|~~~)")
_MAX_HEADING_CHARACTERS = 80
_OUTLINE_FRACTION = 0.4
_TRUNCATION_NOTICE_BYTES = 110  # Not counting the file's name.


# Finding instructions.


def global_instructions(root: Path) -> dict[str, str]:
    """Return the instructions that apply to every request."""
    personal = {
        "the user's own instructions": _read(app_folder("config") / "AGENTS.md").strip(),
        "notes about the user": _read(notes_file(root, "user")).strip(),
        "notes about this project": _read(notes_file(root, "project")).strip(),
    }
    return _deduplicate(personal | _instructions_in(root, root, for_file=None))


def instructions_for(root: Path, path: str) -> dict[str, str]:
    """Return the additional instructions that apply to one file, outermost folder first."""
    found: dict[str, str] = {}
    for parent in reversed(list(parents(path))):
        found |= _instructions_in(root, root / parent, for_file=os.path.relpath(path, parent or "."))
    already_sent = _instructions_in(root, root, for_file=None)
    return _deduplicate({name: text for name, text in found.items() if already_sent.get(name) != text})


def cursor_rule_text(rule: str, for_file: str | None) -> str:
    """Return a rule's body if its front matter says that it applies, and otherwise a pointer to it or nothing."""
    fields, body = split_front_matter(rule)
    if body == rule:
        return rule
    globs = _RULE_GLOB.findall(field_text(fields.get("globs")))
    always_applies = field_text(fields.get("alwaysApply")).lower() == "true"
    if always_applies or (for_file and any(matches_path(for_file, glob) for glob in globs)):
        return body.strip()
    description = field_text(fields.get("description"))
    return prompts.RULE_POINTER.format(description=description) if description and not globs else ""


def _instructions_in(root: Path, directory: Path, for_file: str | None) -> dict[str, str]:
    """Return one folder's instructions. `for_file`, relative to that folder, selects among Cursor's rules."""
    try:
        files = sorted(file for file in directory.iterdir() if file.name.lower() in _FILE_NAMES)
    except OSError:
        return {}
    rules = sorted(
        file for file in (directory / ".cursor/rules").rglob("*") if file.suffix.lower() in _RULE_SUFFIXES
    )
    texts = {file: _read(file).strip() for file in files if _may_send(root, file)}
    texts |= {
        file: cursor_rule_text(_read(file).strip(), for_file) for file in rules if _may_send(root, file)
    }
    return {file.relative_to(root).as_posix(): text for file, text in texts.items()}


def _may_send(root: Path, file: Path) -> bool:
    """Return False for a symlink that leads out of the repository, into `.git` or to a credential file."""
    target = Path(os.path.realpath(file))
    return (
        target.is_relative_to(root)
        and not is_credential_file(target.as_posix())
        and ".git" not in target.relative_to(root).parts
    )


def _deduplicate(texts: dict[str, str]) -> dict[str, str]:
    """Remove empty and repeated texts. `CLAUDE.md` is often a copy of `AGENTS.md`, or a link to it."""
    unique: dict[str, str] = {}
    for name, text in texts.items():
        if text and text not in unique.values():
            unique[name] = text
    return unique


def _read(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(_MAX_FILE_BYTES)).text


# Notes that the model keeps for later conversations, as Markdown lists.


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


# Fitting instructions into the context window.


class FittedInstructions(NamedTuple):
    text: str
    warning: str = ""  # For the user, if the text was shortened.


class _MarkdownHeading(NamedTuple):
    level: int
    line: int
    text: str


def fit_all_instructions(root: Path, texts: dict[str, str], limit: int) -> dict[str, FittedInstructions]:
    """Divide `limit` bytes equally among the texts. What a short text does not use goes to the longer ones."""
    fitted: dict[str, FittedInstructions] = {}
    for name in sorted(texts, key=lambda name: byte_size(texts[name])):
        fitted[name] = fit_instructions(root, name, texts[name], limit // (len(texts) - len(fitted)))
        limit -= byte_size(fitted[name].text)
    return {name: fitted[name] for name in texts}


def fit_instructions(root: Path, name: str, text: str, limit: int) -> FittedInstructions:
    """Shorten a text to `limit` bytes, by keeping its start and an outline of the rest."""
    if byte_size(text) <= limit:
        return FittedInstructions(text)
    first_line = _first_line(root, name, text)
    limit = max(limit - _TRUNCATION_NOTICE_BYTES - byte_size(name), 0)
    lines = text.split("\n")
    headings = _find_headings(lines, first_line) if first_line else []
    outline_size = min(byte_size(_outline(headings, limit)), int(limit * _OUTLINE_FRACTION))
    head = text.encode()[: limit - outline_size].decode(errors="ignore")
    kept_lines = head.count("\n")
    head, _, _ = head.rpartition("\n" if kept_lines else " ")  # Half of a secret would not be masked.
    warning = f"The model's window has room for only {kept_lines:,} of the {len(lines):,} lines of {name}."
    if not first_line:  # The model's tools cannot read files outside the repository.
        return FittedInstructions(f"{head}\n{prompts.INSTRUCTIONS_TRUNCATED}", warning)
    cut = first_line + kept_lines
    notice = prompts.INSTRUCTION_LINES_OMITTED.format(start=cut, end=first_line + len(lines) - 1, name=name)
    outline = _outline([heading for heading in headings if heading.line >= cut], outline_size)
    shortened = "\n".join(filter(None, [head, notice, outline]))
    return FittedInstructions(shortened, f"{warning} It is told where to read the rest.")


def _first_line(root: Path, name: str, text: str) -> int:
    """Return the line of the repository's file `name` at which `text` starts, or 0 if there is no such file."""
    content = _read(root / name)
    if not content:
        return 0
    return content.rstrip().count("\n") - text.count("\n") + 1  # Front matter or blank lines may come first.


def _find_headings(lines: list[str], first_line: int) -> list[_MarkdownHeading]:
    headings = []
    in_code_block = False
    for position, line in enumerate(lines):
        number = first_line + position
        if _CODE_FENCE.match(line):
            in_code_block = not in_code_block
        elif in_code_block:
            continue
        elif match := _ATX_HEADING.match(line):
            headings.append(_MarkdownHeading(len(match["level"]), number, line))
        elif _SETEXT_UNDERLINE.fullmatch(line) and position and lines[position - 1].strip():
            headings.append(
                _MarkdownHeading(1 if line.startswith("=") else 2, number - 1, lines[position - 1])
            )
    return headings


def _outline(headings: list[_MarkdownHeading], limit: int) -> str:
    """List headings with their line numbers in `limit` bytes. If not all fit, top-level headings are preferred."""
    rows = {}
    for heading in sorted(headings):
        row = f"{heading.line}\t{heading.text[:_MAX_HEADING_CHARACTERS]}"
        limit -= byte_size(row) + 1
        if limit < -1:  # The last row needs no line break.
            break
        rows[heading.line] = row
    return "\n".join(rows[line] for line in sorted(rows))
