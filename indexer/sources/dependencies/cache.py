"""The folder of packages that all repositories share. Each has a shelf, which is named after its content.

So a version is indexed once, and a package that was patched in one project is not taken for the original.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import raise_if_transient
from indexer.common.folders import sources_folder
from indexer.common.paths import subfolders
from indexer.common.text import digest
from indexer.sources.dependencies.contents import File
from indexer.sources.dependencies.package import Package
from indexer.sources.storage import locked, make_folder

# A shelf's name is part of each path that is searched and embedded. Digits make it one word that means nothing.
_DIGITS = 15
SHELF_IN_PATH = re.compile(rf"\b\d{{{_DIGITS}}}/")


class _Receipt(NamedTuple):
    """Which shelf has one installed copy of a package."""

    home: str
    stamps: str
    shelf: str


class Shelves:
    def __init__(self) -> None:
        self.root = sources_folder() / "packages"
        self._receipts = self.root.with_name("packages.receipts")
        self._incoming = self.root.with_name("packages.incoming")

    def has_had(self, package: Package) -> bool:
        return self._receipt_file(package).exists()

    def find(self, package: Package, files: list[File]) -> str | None:
        """The shelf that has these very files. This reads none of them."""
        receipt = _read_receipt(self._receipt_file(package))
        is_current = receipt and receipt.stamps == _stamps(package, files)
        return receipt.shelf if receipt and is_current and (self.root / receipt.shelf).is_dir() else None

    def put(self, package: Package, files: list[File]) -> tuple[str, bool]:
        """The package's shelf, and whether it is new. The index sees a shelf only once it is whole."""
        contents = {package.prefix + file.path: _read(package.folder / file.path) for file in files}
        total = hashlib.sha256()
        for path, data in contents.items():
            total.update(f"{path}\0{digest(data)}".encode())
        shelf = f"{int(total.hexdigest(), 16) % 10**_DIGITS:0{_DIGITS}}"
        with locked(self.root):
            is_new = not (self.root / shelf).is_dir()
            if is_new:
                self._fill(shelf, contents)
            make_folder(self._receipts)
            receipt = _Receipt(str(package.home), _stamps(package, files), shelf)
            self._receipt_file(package).write_text(json.dumps(receipt))
        return shelf, is_new

    def drop_unused(self) -> None:
        """Delete the shelves of versions that no project has installed any more."""
        with locked(self.root):
            used = set()
            for file in self._receipts.glob("*"):
                receipt = _read_receipt(file)
                if receipt and os.path.isdir(receipt.home):
                    used.add(receipt.shelf)
                else:
                    file.unlink()
            for shelf in subfolders(self.root):
                if shelf.name not in used:
                    with tempfile.TemporaryDirectory(dir=self.root.parent) as trash:  # No half shelf is left.
                        shelf.rename(f"{trash}/{shelf.name}")

    def forget(self) -> None:
        for folder in (self._receipts, self._incoming):
            shutil.rmtree(folder, ignore_errors=True)

    def _fill(self, shelf: str, contents: dict[str, bytes]) -> None:
        shutil.rmtree(self._incoming, ignore_errors=True)  # A writer may have been killed.
        incoming = make_folder(self._incoming)
        for path, data in contents.items():
            (incoming / path).parent.mkdir(parents=True, exist_ok=True)
            (incoming / path).write_bytes(data)
        incoming.rename(make_folder(self.root) / shelf)

    def _receipt_file(self, package: Package) -> Path:
        return self._receipts / digest(os.fsencode(f"{package.home}\0{package.prefix}"))


def _stamps(package: Package, files: list[File]) -> str:
    return digest(json.dumps([package.prefix, files]).encode())


def _read_receipt(file: Path) -> _Receipt | None:
    try:
        return _Receipt(*json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:  # It is unreadable, or an install has just removed it.
        raise_if_transient(error, file)
        return b""
