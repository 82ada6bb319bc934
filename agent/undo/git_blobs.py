"""Files that need no copy while they stay as they are, because git has their bytes.

In a snapshot, the digest of such a file is a loan: the name of git's blob. No change ever holds a loan,
since git may drop the blob once its index does.
"""

import stat
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from agent.undo import git
from agent.undo.disk import read_version

_LOAN = "git"
_AS_IT_IS = f"{_LOAN} "
_WITH_CRLF = f"{_LOAN}-crlf "


def is_loan(digest: str) -> bool:
    return digest.startswith(_LOAN)


def borrow(root: Path, sizes: Mapping[str, int]) -> dict[str, str]:
    """A loan for each of these files whose very bytes git can give back."""
    loans = {}
    for path, blob in git.indexed_blobs(root).items():
        if path not in sizes:
            continue
        if blob.looks_clean and blob.size == sizes[path]:  # Converted line ends would change the size.
            loans[path] = _AS_IT_IS + blob.name
        elif loan := _loan_by_content(root / path, blob):
            loans[path] = loan
    return loans


def redeem(root: Path, loans: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
    """Each loan with its file's bytes, or with None if git has lost them."""
    names = [loan.partition(" ")[2] for loan in loans]
    for loan, data in zip(loans, git.read_blobs(root, names), strict=True):
        yield loan, _with_crlf(data) if data and loan.startswith(_WITH_CRLF) else data


def _loan_by_content(file: Path, blob: git.Blob) -> str | None:
    state, data = read_version(file)
    if data is None or not stat.S_ISREG(state.mode):
        return None
    if len(data) == blob.size:
        return _AS_IT_IS + blob.name if git.is_named(data, blob.name) else None
    with_lf = data.replace(b"\r\n", b"\n")
    is_converted = _with_crlf(with_lf) == data and git.is_named(with_lf, blob.name)
    return _WITH_CRLF + blob.name if is_converted else None


def _with_crlf(data: bytes) -> bytes:
    return data.replace(b"\n", b"\r\n")
