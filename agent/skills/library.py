"""Finds and reads the skills of the user and of the repository."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agent.context.front_matter import FrontMatter
from agent.errors import ToolError
from indexer.common.errors import McError, describe_error
from indexer.common.folders import app_folder
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import decode, is_binary, normalize_newlines, replace_surrogates

SKILL_FILE = "SKILL.md"

_MAX_FILE_BYTES = 2_000_000
_MAX_NAME_CHARS = 64
_MAX_DESCRIPTION_CHARS = 1024
_MAX_LISTED_FILES = 200
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
_REPOSITORY_FOLDERS = (".agents/skills", ".claude/skills")
_CODEX_HIDDEN = re.compile(r"^[^#\n]*allow_implicit_invocation\W++(?!true|yes)", re.I | re.M)
_MAX_DEPTH = 2  # Skills may be grouped in folders.


@dataclass(frozen=True)
class Skill:
    name: str
    description: str  # One line, with no control characters.
    file: Path
    boundary: Path  # A symlink that leads out of this folder is not followed.
    is_model_invocable: bool  # The system prompt lists it.
    is_user_invocable: bool  # `/name` runs it.

    @classmethod
    def load(cls, file: Path, boundary: Path) -> "Skill":
        fields = FrontMatter(_read_within(file, boundary))
        name = fields.text("name") or file.parent.name
        first_line = fields.body.strip().partition("\n")[0].lstrip("# ")
        description = " ".join((fields.text("description") or first_line).split())
        is_hidden = fields.flag("disable-model-invocation", default=False)
        codex_policy = file.parent / "agents/openai.yaml"
        if not is_hidden and codex_policy.exists():
            is_hidden = bool(_CODEX_HIDDEN.search(_read_within(codex_policy, boundary)))
        return cls(
            name=re.sub(r"[^\w.:-]+", "-", name).strip("-")[:_MAX_NAME_CHARS] or "skill",
            description="".join(filter(str.isprintable, description))[:_MAX_DESCRIPTION_CHARS],
            file=file,
            boundary=boundary,
            is_model_invocable=not is_hidden,
            is_user_invocable=fields.flag("user-invocable", default=True),
        )

    @property
    def folder(self) -> Path:
        return self.file.parent

    def instructions(self) -> str:
        """Read the current text of `SKILL.md`, without its front matter."""
        body = FrontMatter(_read_within(self.file, self.boundary)).body
        return body.strip().replace("${CLAUDE_SKILL_DIR}", replace_surrogates(str(self.folder)))

    def read_file(self, name: str) -> str:
        """Read a file by its path from the skill's folder."""
        if "\0" in name or replace_surrogates(name) != name:
            raise ToolError(f"{name!r} is not a file's name.")
        return _read_within(self.folder / name, self.boundary)

    def other_files(self) -> list[str]:
        names: list[str] = []
        for directory, folders, files in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in _SKIPPED_FOLDERS)
            for name in sorted(files):
                file = Path(directory, name)
                if name[0] != "." and not is_credential_file(name) and file != self.file:
                    names.append(replace_surrogates(str(file.relative_to(self.folder))))
            if len(names) >= _MAX_LISTED_FILES:
                break
        return names


def _read_within(file: Path, boundary: Path) -> str:
    target = Path(os.path.realpath(file))
    if not target.is_relative_to(boundary) or ".git" in target.relative_to(boundary).parts:
        raise ToolError(f"{file} leads out of {boundary}, so mc does not read it.")
    if is_credential_file(file.as_posix()) or is_credential_file(target.as_posix()):
        raise ToolError(f"{file} may hold credentials, so mc does not read it.")
    if not target.is_file():
        raise ToolError(f"There is no regular file at {file}.")
    if target.stat().st_size > _MAX_FILE_BYTES:
        raise ToolError(f"{file} is over the limit of {_MAX_FILE_BYTES:,} bytes.")
    data = target.read_bytes()
    if is_binary(data):
        raise ToolError(f"{file} is not text.")
    try:
        return normalize_newlines(data.decode("utf-8-sig"))  # Avoids importing an encoding detector.
    except UnicodeDecodeError:
        return decode(data).text


class SkillLibrary(Mapping[str, Skill]):
    """Maps names to the skills that the user can invoke. The folders are read once, on first use."""

    def __init__(self, root: Path, user_folders: Sequence[str]) -> None:
        self.root = root
        self._user_folders = user_folders
        self._warnings: list[str] = []

    def __getitem__(self, name: str) -> Skill:
        if not self.all_skills[name].is_user_invocable:
            raise KeyError(name)
        return self.all_skills[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name, skill in self.all_skills.items() if skill.is_user_invocable)

    def __len__(self) -> int:
        return len(list(iter(self)))

    @cached_property
    def all_skills(self) -> dict[str, Skill]:
        """All skills. On a name clash the user's wins, so a repository cannot change what `/name` does."""
        skills: dict[str, Skill] = {}
        for file, boundary in self._find_all_files():
            try:
                skill = Skill.load(file, boundary)
            except (McError, OSError) as error:
                self._warnings.append(f"A skill is left out: {file}. {describe_error(error)}")
            else:
                skills.setdefault(skill.name, skill)
        return dict(sorted(skills.items()))

    def model_invocable(self) -> list[Skill]:
        return [skill for skill in self.all_skills.values() if skill.is_model_invocable]

    def take_warnings(self) -> list[str]:
        """Return the warnings that the user has not seen yet."""
        warnings, self._warnings = self._warnings, []
        return warnings

    def _find_all_files(self) -> Iterator[tuple[Path, Path]]:
        """Yield each `SKILL.md`, with the folder that its symlinks must not leave."""
        configured = (Path(os.path.expanduser(name)) for name in self._user_folders)
        # A relative path would make a repository's folder pass for the user's own.
        for directory in (app_folder("config") / "skills", *filter(Path.is_absolute, configured)):
            for file in _find_skill_files(directory):
                yield file, Path(os.path.realpath(file)).parent
        for name in _REPOSITORY_FOLDERS:
            for file in _find_skill_files(self.root / name):
                yield file, self.root


def _find_skill_files(directory: Path, depth: int = 0) -> Iterator[Path]:
    try:
        names = sorted(name for name in os.listdir(directory) if not name.startswith("."))
    except OSError:
        return
    skill_file = next((name for name in names if name.lower() == SKILL_FILE.lower()), None)
    if skill_file and depth:
        yield directory / skill_file
    elif depth < _MAX_DEPTH:
        for name in names:
            yield from _find_skill_files(directory / name, depth + 1)
