"""Every line that the secret patterns would mask in public code: `python -m benchmarks.masking CLONES`."""

import argparse
from pathlib import Path

from indexer.base.errors import Skipped
from indexer.base.secrets import MASK, Masker
from indexer.base.settings import Settings
from indexer.base.text import decode, is_binary
from indexer.files.listing import list_tree
from indexer.files.rules import read_allowed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of checked-out repositories")
    files = lines = masked_files = masked_lines = 0
    for root in sorted(parser.parse_args().clones.resolve().iterdir()):
        for path in sorted(list_tree(root).files):
            try:
                data = read_allowed(root, path, Settings.max_file_size)
            except Skipped:
                continue
            text = "" if is_binary(data) else decode(data).text
            pairs = zip(text.split("\n"), Masker().mask(text).split("\n"), strict=True)
            masked = [(before, after) for before, after in pairs if before != after]
            files, lines = files + bool(text), lines + text.count("\n")
            if masked:
                masked_files, masked_lines = masked_files + 1, masked_lines + len(masked)
                at = masked[0][1].find(MASK)
                print(
                    f"{root.name}/{path}: {len(masked)} lines, as in {masked[0][0][max(at - 30, 0) : at + 24]!r}"
                )
    print(f"{masked_lines:,} of {lines:,} lines masked, in {masked_files} of {files:,} files")


if __name__ == "__main__":
    main()
