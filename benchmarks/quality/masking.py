"""Lists every line that the secret patterns would mask in public code.

python -m benchmarks.quality.masking DATA CLONES [REPOSITORY ...]
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from indexer.common.errors import SkippedFileError
from indexer.common.git.objects import read_blobs
from indexer.common.git.process import git, split_nul
from indexer.common.secrets.masking import MASK, Masker
from indexer.common.settings import Settings
from indexer.common.text import decode, is_binary
from indexer.files.content import check_name, is_minified


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds search/repos.json")
    parser.add_argument("clones", type=Path, help="the folder that holds a git clone of each repository")
    parser.add_argument("others", type=Path, nargs="*", help="more repositories, which are read at HEAD")
    arguments = parser.parse_args()
    pins = json.loads((arguments.data / "search/repos.json").read_bytes())
    revisions = {arguments.clones / pin["name"]: pin["revision"] for pin in pins}
    counts = Counter[str]()
    for repository, revision in (revisions | dict.fromkeys(arguments.others, "HEAD")).items():
        for path, text in _texts(repository, revision):
            excerpts = _masked_excerpts(text)
            counts.update(
                files=1, lines=text.count("\n"), masked_files=bool(excerpts), masked_lines=len(excerpts)
            )
            for excerpt in excerpts:
                print(f"{repository.name}/{path}: {excerpt!r}")
    print(
        f"{counts['masked_lines']:,} of {counts['lines']:,} lines masked, "
        f"in {counts['masked_files']} of {counts['files']:,} files"
    )


def _texts(repository: Path, revision: str) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each file that mc would index."""
    rows = split_nul(git(repository, "ls-tree", "-r", "-z", "--format=%(objectname) %(path)", revision))
    blobs, paths = zip(*(row.split(" ", 1) for row in rows), strict=True)
    for path, data in zip(paths, read_blobs(repository, blobs), strict=True):
        if data and len(data) <= Settings.max_file_size and not is_binary(data):
            with suppress(SkippedFileError):
                check_name(path)
                if not is_minified(path, text := decode(data).text):
                    yield path, text


def _masked_excerpts(text: str) -> list[str]:
    """Return the original text around the first mask of each masked line."""
    excerpts = []
    for before, after in zip(text.split("\n"), Masker().mask(text).split("\n"), strict=True):
        if before != after:
            at = after.find(MASK)
            excerpts.append(before[max(at - 30, 0) : at + 24])
    return excerpts


if __name__ == "__main__":
    main()
