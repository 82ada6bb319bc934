"""`mc eval`."""

from argparse import Namespace
from pathlib import Path

from cli.views.plain import print_json, say
from cli.views.progress import watched_client
from indexer.api import evaluate
from indexer.base.roots import find_root
from indexer.base.text import count


def eval(arguments: Namespace) -> None:
    root, model = find_root(Path.cwd()), arguments.embedding_model or ""
    if model and Path(model).expanduser().is_dir():
        model = str(Path(model).expanduser().resolve())
    with watched_client(root) as client:
        result = evaluate(root, arguments.commits, model, client.listener)
    if arguments.json:
        print_json(result)
        return
    say(
        f"{count(result['queries'], 'commit message')} as queries on {count(result['files'], 'file')} "
        f"at {result['base'][:10]}, with {result['embedding_model']}.\n"
    )
    say("Mode     Hit@1  Hit@5    MRR")
    for mode, scores in result["modes"].items():
        say(f"{mode:<7}" + "".join(f"{score:>7.2f}" for score in scores.values()))
