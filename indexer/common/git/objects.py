import os
import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from indexer.common.git.process import git

_OBJECT = re.compile(rb"[0-9a-f]+ (?P<kind>\w+) (?P<size>\d+)\n")


def read_files_at(root: Path, commit: str | None, paths: Sequence[str]) -> dict[str, bytes]:
    """The content of those of the files that the commit has."""
    asked = [path for path in paths if commit and "\n" not in path]
    names = [f"{commit}:./{path}" for path in asked]
    replies = BytesIO(os.fsencode(git(root, "cat-file", "--batch", lines=names, offline=True) or ""))
    contents = {}
    for path in asked:
        if header := _OBJECT.fullmatch(replies.readline()):
            content = replies.read(int(header["size"]))
            replies.readline()
            if header["kind"] == b"blob":
                contents[path] = content
    return contents
