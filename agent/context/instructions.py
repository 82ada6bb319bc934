"""Instructions for the model: files such as `AGENTS.md`, rules folders, the user's own, and remembered notes.

Instructions are passed around as a dict from the name that the model sees to the text.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from agent import prompts
from agent.context.front_matter import FrontMatter
from agent.permissions.trust import is_trusted, read_repository_configs
from agent.workspace.textfile import Splice, TextFile
from indexer.common.errors import McError, describe_error
from indexer.common.filesystem import update_lock
from indexer.common.folders import app_folder, origin_root, root_key
from indexer.common.globs import matches_path
from indexer.common.paths import parents, real_path
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import byte_size, decode, is_binary

NoteScope = Literal["project", "user"]
Warn = Callable[[str], object]
_SelectText = Callable[[str], str]  # Returns the part of a file that applies.

_FILE_NAMES = ("agents.md", "agents.override.md", "claude.md", "claude.local.md", ".cursorrules")
_RULE_SUFFIXES = (".md", ".mdc")
_RULE_GLOB = re.compile(r"(?:\{[^}]*\}|[^\s,\"'\[\]])+")
_MAX_FILE_BYTES = 2_000_000  # More than fits in any window.
_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|(`{1,2})[^\n]+?\2", re.S | re.M)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#\0]){0,500}\w)")
_MAX_IMPORT_DEPTH = 5  # As in Claude Code.

_ATX_HEADING = re.compile(r"(?P<level>#{1,6}) +\S")
_SETEXT_UNDERLINE = re.compile(r"={3,}|-{3,}")
_CODE_FENCE = re.compile(r" *(```|~~~)")
_MAX_HEADING_CHARACTERS = 80
_OUTLINE_FRACTION = 0.4
_TRUNCATION_NOTICE_BYTES = 110  # Not counting the file's name.


# Finding instructions.


def global_instructions(root: Path, warn: Warn) -> dict[str, str]:
    """Return the instructions that apply to every request. `warn` is told of each file that is left out."""
    personal = _InstructionReader(root, warn, is_users_own=True)
    personal.add_file(app_folder("config") / "AGENTS.md", name="the user's own instructions")
    notes = {  # The model writes these, so their imports are not followed.
        "notes about the user": _read(notes_file(root, "user")).strip(),
        "notes about this project": _read(notes_file(root, "project")).strip(),
    }
    return _deduplicate(personal.texts | notes | _InstructionReader(root, warn).add_folder(root))


def instructions_for(root: Path, path: str, warn: Warn) -> dict[str, str]:
    """Return the additional instructions that apply to one file, outermost folder first."""
    reader = _InstructionReader(root, warn)
    for parent in reversed(list(parents(path))):
        reader.add_folder(root / parent, for_file=os.path.relpath(path, parent or "."))
    already_sent = _InstructionReader(root, warn).add_folder(root)
    return _deduplicate({name: text for name, text in reader.texts.items() if already_sent.get(name) != text})


def cursor_rule_text(rule: str, for_file: str | None) -> str:
    """Return a rule's body if its front matter says that it applies, and otherwise a pointer to it or nothing."""
    fields = FrontMatter(rule)
    globs = fields.text("globs")
    if fields.body == rule or fields.flag("alwaysApply", default=False) or _matches_any(for_file, globs):
        return fields.body
    description = fields.text("description")
    is_offered = description and not _RULE_GLOB.search(globs)
    return prompts.RULE_POINTER.format(description=description) if is_offered else ""


def _claude_rule_text(rule: str, for_file: str | None) -> str:
    """Return a rule's body, unless it has `paths` and none of them matches."""
    fields = FrontMatter(rule)
    return fields.body if not fields.text("paths") or _matches_any(for_file, fields.text("paths")) else ""


def _matches_any(path: str | None, globs: str) -> bool:
    return path is not None and any(matches_path(path, glob) for glob in _RULE_GLOB.findall(globs))


@dataclass
class _InstructionReader:
    """Collects instruction files and what they import with `@path`, each once."""

    root: Path
    warn: Warn
    is_users_own: bool = False
    texts: dict[str, str] = field(default_factory=dict)
    seen: set[Path] = field(default_factory=set)

    def add_folder(self, folder: Path, for_file: str | None = None) -> dict[str, str]:
        """Add a folder's instructions, and return all so far. `for_file`, relative to it, selects its rules."""
        files = {file.name.lower(): file for file in _list_folder(folder)}
        if "agents.override.md" in files:  # As in Codex.
            files.pop("agents.md", None)
        nested = [file for file in _list_folder(folder / ".claude") if file.name.lower() == "claude.md"]
        for file in (*nested, *(files[name] for name in _FILE_NAMES if name in files)):
            self.add_file(file)
        self._add_rules(folder / ".claude/rules", lambda rule: _claude_rule_text(rule, for_file))
        self._add_rules(folder / ".cursor/rules", lambda rule: cursor_rule_text(rule, for_file))
        return self.texts

    def add_file(self, file: Path, select: _SelectText = str, name: str = "", depth: int = 0) -> None:
        target = real_path(file)
        if target in self.seen or os.path.isdir(target):
            return
        name = name or os.path.normpath(file).removeprefix(f"{self.root}/")
        try:
            self._require_sendable(file, target)
            text = select(_read(target).strip()).strip()
        except (McError, OSError) as error:
            self.warn(f"The instructions in {name} are left out. {describe_error(error)}")
            return
        if text:
            self.seen.add(target)
            self.texts[name] = text
        for path in _IMPORT.findall(_CODE.sub("", text)) if depth < _MAX_IMPORT_DEPTH else ():
            imported = target.parent / os.path.expanduser(path.replace("\\ ", " "))
            if os.path.isfile(imported):  # Otherwise it may be a person or a package.
                self.add_file(imported, depth=depth + 1)

    def _add_rules(self, folder: Path, select: _SelectText) -> None:
        target = real_path(folder)
        if target in self.seen or not os.path.isdir(target):
            return
        self.seen.add(target)
        if not self._may_read(target):
            self.warn(f"The rules in {folder} are left out, as that leads to {target}. `mc trust` allows it.")
            return
        for entry in _list_folder(folder):
            if entry.suffix.lower() in _RULE_SUFFIXES:
                self.add_file(entry, select)
            self._add_rules(entry, select)

    def _require_sendable(self, file: Path, target: Path) -> None:
        """A repository chooses its links and imports, so they must not send the user's other files."""
        inner = target.relative_to(self.root) if target.is_relative_to(self.root) else target
        if is_credential_file(file.as_posix()) or is_credential_file(str(target)) or ".git" in inner.parts:
            raise McError(f"{target} may hold credentials.")
        if inner.is_absolute() and not self.is_users_own and target.suffix.lower() not in _RULE_SUFFIXES:
            raise McError(f"{target} is outside the repository, and is not Markdown.")
        if not self._may_read(target):
            raise McError(f"{target} is outside the repository. `mc trust` allows it.")
        if file.is_symlink() and not target.exists():
            raise McError(f"It is a link to {target}, which does not exist.")

    def _may_read(self, target: Path) -> bool:
        is_inside = target.is_relative_to(self.root)
        return self.is_users_own or is_inside or is_trusted(self.root, read_repository_configs(self.root))


def _list_folder(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return []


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
        data = opened.read(_MAX_FILE_BYTES)
    if is_binary(data):
        raise McError(f"{file} is not text.")
    return decode(data).text


# Notes that the model keeps for later conversations, as Markdown lists.


def notes_file(root: Path, scope: NoteScope) -> Path:
    name = "user" if scope == "user" else root_key(origin_root(root))
    return app_folder("data") / "notes" / f"{name}.md"


def add_note(root: Path, scope: NoteScope, note: str) -> Path:
    file = notes_file(root, scope)
    line = f"- {' '.join(note.split())}\n"
    with update_lock(file):
        notes = TextFile.load(file)
        if line not in notes.text:
            if notes.text and not notes.text.endswith("\n"):
                line = f"\n{line}"
            notes.save(notes.spliced([Splice(len(notes.text), len(notes.text), line)]))
    return file


# Fitting instructions into the context window.


class _Heading(NamedTuple):
    level: int
    line: int
    text: str


def fit_all_instructions(root: Path, texts: dict[str, str], limit: int, warn: Warn) -> dict[str, str]:
    """Divide `limit` bytes equally among the texts. What a short text does not use goes to the longer ones."""
    fitted: dict[str, str] = {}
    for name in sorted(texts, key=lambda name: byte_size(texts[name])):
        fitted[name] = fit_instructions(root, name, texts[name], limit // (len(texts) - len(fitted)), warn)
        limit -= byte_size(fitted[name])
    return {name: fitted[name] for name in texts}


def fit_instructions(root: Path, name: str, text: str, limit: int, warn: Warn) -> str:
    """Shorten a text to `limit` bytes, by keeping its start and an outline of the rest."""
    if byte_size(text) <= limit:
        return text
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
        warn(warning)
        return f"{head}\n{prompts.INSTRUCTIONS_TRUNCATED}"
    warn(f"{warning} It is told where to read the rest.")
    cut = first_line + kept_lines
    notice = prompts.INSTRUCTION_LINES_OMITTED.format(start=cut, end=first_line + len(lines) - 1, name=name)
    outline = _outline([heading for heading in headings if heading.line >= cut], outline_size)
    return "\n".join(filter(None, [head, notice, outline]))


def _first_line(root: Path, name: str, text: str) -> int:
    """Return the line of the repository's file `name` at which `text` starts, or 0 if there is no such file."""
    content = _read(root / name) if real_path(root / name).is_relative_to(root) else ""
    if not content:
        return 0
    return content.rstrip().count("\n") - text.count("\n") + 1  # Front matter or blank lines may come first.


def _find_headings(lines: list[str], first_line: int) -> list[_Heading]:
    headings = []
    in_code_block = False
    for position, line in enumerate(lines):
        number = first_line + position
        if _CODE_FENCE.match(line):
            in_code_block = not in_code_block
        elif in_code_block:
            continue
        elif match := _ATX_HEADING.match(line):
            headings.append(_Heading(len(match["level"]), number, line))
        elif _SETEXT_UNDERLINE.fullmatch(line) and position and lines[position - 1].strip():
            headings.append(_Heading(1 if line.startswith("=") else 2, number - 1, lines[position - 1]))
    return headings


def _outline(headings: list[_Heading], limit: int) -> str:
    """List headings with their line numbers in `limit` bytes. If not all fit, top-level headings are preferred."""
    rows = {}
    for heading in sorted(headings):
        row = f"{heading.line}\t{heading.text[:_MAX_HEADING_CHARACTERS]}"
        limit -= byte_size(row) + 1
        if limit < -1:  # The last row needs no line break.
            break
        rows[heading.line] = row
    return "\n".join(rows[line] for line in sorted(rows))
