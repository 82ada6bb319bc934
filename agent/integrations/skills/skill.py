"""One skill, and its files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from agent.context.front_matter import field_text, split_front_matter
from agent.errors import ToolError
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import decode, is_binary, normalize_newlines, replace_surrogates

SKILL_FILE = "SKILL.md"

_LARGEST_FILE = 2_000_000  # Bytes.
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024
_MOST_FILES = 200
_UNLISTED_FOLDERS = ("node_modules", "__pycache__")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str  # One line, with no control characters.
    file: Path
    bounds: Path  # A link that leads out of this folder is not followed.
    is_for_model: bool  # Whether the model is told of it.
    is_for_user: bool  # Whether `/name` runs it.

    @classmethod
    def read(cls, file: Path, bounds: Path) -> "Skill":
        fields, body = split_front_matter(_read_within(file, bounds))
        name = field_text(fields.get("name")) or file.parent.name
        first_line = body.strip().partition("\n")[0].lstrip("# ")
        description = _printable(field_text(fields.get("description")) or first_line)
        return cls(
            name=re.sub(r"[^\w.:-]+", "-", name).strip("-")[:_LONGEST_NAME] or "skill",
            description=description[:_LONGEST_DESCRIPTION],
            file=file,
            bounds=bounds,
            is_for_model=field_text(fields.get("disable-model-invocation")).lower() != "true",
            is_for_user=field_text(fields.get("user-invocable")).lower() != "false",
        )

    @property
    def folder(self) -> Path:
        return self.file.parent

    def instructions(self) -> str:
        """The text of `SKILL.md` as it is now, without its front matter."""
        _, body = split_front_matter(_read_within(self.file, self.bounds))
        return body.strip().replace("${CLAUDE_SKILL_DIR}", replace_surrogates(str(self.folder)))

    def text_of(self, name: str) -> str:
        """One of its other files."""
        if "\0" in name or replace_surrogates(name) != name:
            raise ToolError(f"{name!r} is not a file's name.")
        return _read_within(self.folder / name, self.bounds)

    def other_files(self) -> list[str]:
        names: list[str] = []
        for place, folders, files in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in _UNLISTED_FOLDERS)
            paths = (
                Path(place, name) for name in sorted(files) if name[0] != "." and not is_credential_file(name)
            )
            names += [
                replace_surrogates(str(path.relative_to(self.folder))) for path in paths if path != self.file
            ]
            if len(names) >= _MOST_FILES:
                break
        return names


def _read_within(file: Path, bounds: Path) -> str:
    target = Path(os.path.realpath(file))
    if not target.is_relative_to(bounds) or ".git" in target.relative_to(bounds).parts:
        raise ToolError(f"{file} leads out of {bounds}, so mc does not read it.")
    if is_credential_file(file.as_posix()) or is_credential_file(target.as_posix()):
        raise ToolError(f"{file} may hold credentials, so it is closed to mc.")
    if not target.is_file():
        raise ToolError(f"There is no regular file at {file}.")
    if target.stat().st_size > _LARGEST_FILE:
        raise ToolError(f"{file} is over the limit of {_LARGEST_FILE:,} bytes.")
    data = target.read_bytes()
    if is_binary(data):
        raise ToolError(f"{file} is not text.")
    try:
        return normalize_newlines(
            data.decode("utf-8-sig")
        )  # Spares the chat's start the import of a guesser.
    except UnicodeDecodeError:
        return decode(data).text


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
