"""The skills of a user and a repository."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from agent.integrations.skills.skill import SKILL_FILE, Skill
from indexer.common.errors import McError, describe_error
from indexer.common.folders import app_folder

_REPOSITORY_FOLDERS = (".agents/skills", ".claude/skills")
_DEEPEST = 2  # People sort skills into groups.


class Skills(Mapping[str, Skill]):
    """By name, those that the user can run as `/name`. The folders are read once, when first needed."""

    def __init__(self, root: Path, user_folders: Sequence[str]) -> None:
        self.root = root
        self._user_folders = user_folders
        self._warnings: list[str] = []

    def __getitem__(self, name: str) -> Skill:
        if not self.every[name].is_for_user:
            raise KeyError(name)
        return self.every[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name, skill in self.every.items() if skill.is_for_user)

    def __len__(self) -> int:
        return len(list(iter(self)))

    @cached_property
    def every(self) -> dict[str, Skill]:
        """Of two with one name the user's holds, so that a repository cannot change what `/name` does."""
        skills: dict[str, Skill] = {}
        for file, bounds in self._files():
            try:
                skill = Skill.read(file, bounds)
            except (McError, OSError) as error:
                self._warnings.append(f"A skill is left out. {describe_error(error)}")
            else:
                skills.setdefault(skill.name, skill)
        return dict(sorted(skills.items()))

    def for_model(self) -> list[Skill]:
        return [skill for skill in self.every.values() if skill.is_for_model]

    def take_warnings(self) -> list[str]:
        """What the user has yet to be told."""
        warnings, self._warnings = self._warnings, []
        return warnings

    def _files(self) -> Iterator[tuple[Path, Path]]:
        """Each `SKILL.md`, with the folder that its links may not leave."""
        named = (Path(os.path.expanduser(name)) for name in self._user_folders)
        # A relative path would make a repository's folder pass for the user's own.
        for place in (app_folder("config") / "skills", *filter(Path.is_absolute, named)):
            for file in _skill_files(place):
                yield file, Path(os.path.realpath(file)).parent
        for name in _REPOSITORY_FOLDERS:
            for file in _skill_files(self.root / name):
                yield file, self.root


def _skill_files(place: Path, depth: int = 0) -> Iterator[Path]:
    try:
        names = sorted(name for name in os.listdir(place) if not name.startswith("."))
    except OSError:
        return
    own = next((name for name in names if name.lower() == SKILL_FILE.lower()), None)
    if own and depth:
        yield place / own
    elif depth < _DEEPEST:
        for name in names:
            yield from _skill_files(place / name, depth + 1)
