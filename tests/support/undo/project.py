"""The files of a history, and the random changes that anyone makes to them."""

import os
import subprocess
from itertools import count

from tests.support.undo.oracle import read_files

_TRACKED = ["a.py", "b.py", "src/c.py", "src/d.py", "new/e.py"]
_IGNORED = ["dev.db", "old.db", ".env"]
_IDENTITY = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "maintenance.auto=false")


def is_ignored(path):
    return path in _IGNORED


class Project:
    def __init__(self, root, rng, has_git, has_crlf):
        self.root = root
        self._rng = rng
        self._numbers = count()
        self._line_end = b"\r\n" if has_crlf else b"\n"
        for path in ["a.py", "b.py", "src/c.py", "dev.db", ".env"]:
            self.write(path, self._text([self._line() for _ in range(6)]))
        self.write(".gitignore", b"*.db\n.env\n")
        if has_git:
            self.git("init", "-q", "-b", "main", "--template=")
            with open(root / ".git/config", "a") as config:
                config.write(f"[core]\nautocrlf = {has_crlf}\n")
            self.commit()

    def files(self):
        return read_files(self.root)

    def git(self, *arguments):
        subprocess.run(["git", *_IDENTITY, *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self, *options):
        self.git("add", "--all", "--", ":(exclude,glob)**/.mc-*")
        self.git("commit", "-qm", self._line().decode(), "--allow-empty", *options)

    def write(self, path, data):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)

    def plan_edit(self, may_be_credentials=False):
        """A path, its bytes if it exists, and new ones in which a line is replaced, added or deleted."""
        path = self._rng.choice(
            [*_TRACKED, "a.py", "a.py", "dev.db", *([".env"] if may_be_credentials else [])]
        )
        if not (self.root / path).exists():
            return path, None, self._text([self._line() for _ in range(3)])
        old = (self.root / path).read_bytes()
        lines = old.split()
        at = self._rng.randrange(len(lines))
        replacements = [[self._line()], [lines[at], self._line()], *([[]] if len(lines) > 1 else [])]
        lines[at : at + 1] = self._rng.choice(replacements)
        return path, old, self._text(lines)

    def change(self):
        """Edit, delete or rename a file, and say which."""
        existing = [path for path in _TRACKED + _IGNORED if (self.root / path).exists()]
        free = [path for path in _TRACKED + _IGNORED if path not in existing]
        kind = self._rng.choices(["edit", "delete", "rename"], [6, 1, 1])[0]
        if kind == "edit" or not (existing and free):
            path, _, new = self.plan_edit(may_be_credentials=True)
            self.write(path, new)
            return f"writes {path}: {b' '.join(new.split()).decode()}"
        path = self._rng.choice(existing)
        if kind == "delete":
            os.remove(self.root / path)
            return f"deletes {path}"
        target = self._rng.choice(free)
        (self.root / target).parent.mkdir(exist_ok=True)
        os.rename(self.root / path, self.root / target)
        return f"renames {path} to {target}"

    def _line(self):
        return b"line%d" % next(self._numbers)

    def _text(self, lines):
        return b"".join(line + self._line_end for line in lines)
