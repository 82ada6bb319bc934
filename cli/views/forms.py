"""The output forms that the searching commands share: `--json`, `-l` and `--vimgrep`.

The last two are for other programs, so their paths start from the current folder.
"""

import os
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from cli.views.plain import say
from indexer.api import Match
from indexer.common.errors import UsageError


class Form(Enum):
    TEXT = ""
    JSON = "--json"
    FILES = "-l"
    VIMGREP = "--vimgrep"

    @classmethod
    def chosen(cls, as_json: bool, files_only: bool, vimgrep: bool) -> "Form":
        flags = {cls.JSON: as_json, cls.FILES: files_only, cls.VIMGREP: vimgrep}
        given = [form for form, is_given in flags.items() if is_given]
        if len(given) > 1:
            raise UsageError(f"Give only one of {' and '.join(form.value for form in given)}.")
        return given[0] if given else cls.TEXT

    @property
    def is_list(self) -> bool:
        """Whether a program reads the output line by line, and so needs all of it and nothing else."""
        return self in (Form.FILES, Form.VIMGREP)


def show_list(root: Path, form: Form, matches: Iterable[Match]) -> None:
    """Each file once, or each match as `path:line:column:text`."""
    if form is Form.FILES:
        for path in dict.fromkeys(match["path"] for match in matches):
            say(os.path.relpath(root / path))
    else:
        for match in matches:
            say(f"{os.path.relpath(root / match['path'])}:{_position_and_text(match)}")


def _position_and_text(match: Match) -> str:
    if "cell" in match:  # An editor sees a notebook as JSON, whose lines are not the cell's.
        return f"1:1:cell {match['cell']}, line {match['line']}: {match['text']}"
    return f"{match['line']}:{match.get('column', 1)}:{match['text']}"
