"""The content-addressed copies of packages, which all repositories share.

Each version is indexed once, and a package that one project patched is not confused with the original.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import McError
from indexer.common.folders import sources_folder
from indexer.common.paths import subfolders
from indexer.common.text import digest
from indexer.sources.dependencies.packages import Package, PackageFile
from indexer.sources.storage import locked, make_folder

# A key is part of every path that is searched and embedded. As digits, it is one meaningless token.
_KEY_DIGITS = 15
_KEY_IN_PATH = re.compile(rf"\b\d{{{_KEY_DIGITS}}}/")


class _InstallRecord(NamedTuple):
    """Maps one installation of a package to its copy."""

    install_marker: str
    stamps: str  # A digest of the files' paths, sizes and times.
    key: str


class PackageCache:
    def __init__(self) -> None:
        self.root = sources_folder() / "packages"
        self._records = self.root.with_name("packages.receipts")
        self._incoming = self.root.with_name("packages.incoming")

    def was_added(self, package: Package) -> bool:
        return self._record_file(package).exists()

    def find(self, package: Package, files: list[PackageFile]) -> str | None:
        """Return the key of the copy of exactly these files, without reading them."""
        record = _read_record(self._record_file(package))
        is_current = record and record.stamps == _stamps(package, files)
        return record.key if record and is_current and (self.root / record.key).is_dir() else None

    def add(self, package: Package, files: list[PackageFile]) -> tuple[str, bool]:
        """Copy a package atomically unless it is cached. Return its key, and whether the copy is new."""
        contents = {package.prefix + file.path: _read(package.folder / file.path) for file in files}
        content_hash = hashlib.sha256()
        for path, data in contents.items():
            content_hash.update(f"{path}\0{digest(data)}".encode())
        key = f"{int(content_hash.hexdigest(), 16) % 10**_KEY_DIGITS:0{_KEY_DIGITS}}"
        with locked(self.root):
            is_new = not (self.root / key).is_dir()
            if is_new:
                self._write_copy(key, contents)
            make_folder(self._records)
            record = _InstallRecord(str(package.install_marker), _stamps(package, files), key)
            self._record_file(package).write_text(json.dumps(record))
        return key, is_new

    def prune(self) -> None:
        """Delete the copies that no project has installed any more."""
        with locked(self.root):
            used = set()
            for file in self._records.glob("*"):
                record = _read_record(file)
                if record and os.path.isdir(record.install_marker):
                    used.add(record.key)
                else:
                    file.unlink()
            for copy in subfolders(self.root):
                if copy.name not in used:
                    # Renaming first means that an interrupted deletion leaves no partial copy.
                    with tempfile.TemporaryDirectory(dir=self.root.parent) as trash:
                        copy.rename(f"{trash}/{copy.name}")

    def delete_bookkeeping(self) -> None:
        for folder in (self._records, self._incoming):
            shutil.rmtree(folder, ignore_errors=True)

    def _write_copy(self, key: str, contents: dict[str, bytes]) -> None:
        shutil.rmtree(self._incoming, ignore_errors=True)  # A writer may have been killed.
        incoming = make_folder(self._incoming)
        for path, data in contents.items():
            (incoming / path).parent.mkdir(parents=True, exist_ok=True)
            (incoming / path).write_bytes(data)
        incoming.rename(make_folder(self.root) / key)

    def _record_file(self, package: Package) -> Path:
        return self._records / digest(os.fsencode(f"{package.install_marker}\0{package.prefix}"))


def strip_cache_keys(message: str) -> str:
    """Remove the keys, and the globs for them, from the paths in a message of the shared index."""
    return _KEY_IN_PATH.sub("", message).replace(" */", " ")


def _stamps(package: Package, files: list[PackageFile]) -> str:
    return digest(json.dumps([package.prefix, files]).encode())


def _read_record(file: Path) -> _InstallRecord | None:
    try:
        return _InstallRecord(*json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:  # An install has just removed it, so the next request copies the package again.
        return b""
    except OSError as error:
        raise McError(
            f"{file} cannot be read ({error.strerror}). Fix that, or exclude its package."
        ) from None
