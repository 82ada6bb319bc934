"""Lists every line that the secret patterns would mask in public code.

python -m benchmarks.quality.masking CLONES
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from indexer.common.errors import SkippedFileError
from indexer.common.secrets.masking import MASK, Masker
from indexer.common.settings import Settings
from indexer.common.text import decode, is_binary
from indexer.files.content import read_indexable
from indexer.files.listing import list_tree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of checked-out repositories")
    counts = Counter[str]()
    for name, text in _texts(parser.parse_args().clones.resolve()):
        counts.update(files=1, lines=text.count("\n"))
        if excerpts := _masked_excerpts(text):
            counts.update(masked_files=1, masked_lines=len(excerpts))
            print(f"{name}: {len(excerpts)} lines, as in {excerpts[0]!r}")
    print(
        f"{counts['masked_lines']:,} of {counts['lines']:,} lines masked, "
        f"in {counts['masked_files']} of {counts['files']:,} files"
    )


def _texts(clones: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each file that mc would index."""
    for root in sorted(clones.iterdir()):
        for path in sorted(list_tree(root).files):
            try:
                data = read_indexable(root, path, Settings.max_file_size)
            except SkippedFileError:
                continue
            if data and not is_binary(data):
                yield f"{root.name}/{path}", decode(data).text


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
