"""Mines pairs from a folder of git clones, and trains the built-in embedding model on them.

python -m benchmarks.training CLONES
"""

import sys
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from benchmarks.common import git
from benchmarks.training.licenses import permissive_licenses
from benchmarks.training.pairs import mine_pairs
from benchmarks.training.trainer import distill, train
from indexer.common.words import split_words
from indexer.embeddings.static_model import WEIGHTS_FILE
from indexer.parsing.cards import make_card

# The start of a card is quicker to train on. Pooling does not depend on the length.
_CODE_CHARS = 900
_CARD_WORDS = 60


def mine_examples(clone: Path, seed: int) -> dict[str, str]:
    """Return each distinct query's card. Both are in the form in which the index embeds them."""
    examples = {}
    for description, path, name, code in mine_pairs(clone, seed):
        query = "\n".join(" ".join(split_words(line)) for line in description.split("\n"))
        examples[query] = make_card(path, [name], code[:_CODE_CHARS], False, _CARD_WORDS)
    return examples


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of clones, each with its history")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--output", type=Path, default=WEIGHTS_FILE.parent, help="default: the package's model"
    )
    arguments = parser.parse_args()
    licenses = {}
    for clone in sorted(filter(Path.is_dir, arguments.clones.iterdir())):
        if names := permissive_licenses(clone):
            licenses[clone] = " ".join(names)
        else:
            print(f"Leaving out {clone.name}: its license is not known to be permissive.", file=sys.stderr)
    with ProcessPoolExecutor() as processes:
        examples = list(processes.map(mine_examples, licenses, repeat(arguments.seed)))
    if not any(examples):
        raise SystemExit(f"No clone in {arguments.clones} has pairs that may be used.")
    rows = [f"repository\tcommit\tlicenses\tpairs (seed {arguments.seed})\n"]
    for (clone, names), own in zip(licenses.items(), examples, strict=True):
        rows.append(f"{clone.name}\t{git(clone, 'rev-parse', 'HEAD').strip()}\t{names}\t{len(own)}\n")
    table = distill()
    merged = {query: card for own in examples for query, card in own.items()}
    train(table, list(merged), list(merged.values()), arguments.seed)
    arguments.output.mkdir(parents=True, exist_ok=True)
    table.save(str(arguments.output / WEIGHTS_FILE.name))
    (arguments.output / "sources.tsv").write_text("".join(rows))


if __name__ == "__main__":
    main()
