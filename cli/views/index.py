"""Reports on an index: what was built, its state, and how well it searches."""

from cli.views.plain import say
from indexer.api import BuildReport, Evaluation, FileStatus, Status, Summary
from indexer.common.text import pluralize


def show_build(report: BuildReport, seconds: float) -> None:
    say(f"Indexed {report['root']}: {_size(report)}, {report['embedded']:,} embedded, in {seconds:.1f} s.")


def show_status(state: Status) -> None:
    if "embedding_model" not in state:
        say(f"{state['root']} has no index yet. `mc index` makes one, and so does the first search.")
        return
    say(f"Root     {state['root']}")
    say(f"Index    {_size(state)}")
    say(f"Vectors  {state['embedding_model']}, {_vectors(state)}")
    say(f"Service  {_service(state)}")


def show_file_status(file: FileStatus) -> None:
    if file["indexed"]:
        say(f"{file['path']} is indexed: {file['language']}, {pluralize(file['chunks'], 'chunk')}.")
    else:
        say(f"{file['path']} is not indexed: {file['reason']}.")


def show_evaluation(result: Evaluation) -> None:
    queries = pluralize(result["queries"], "commit message")
    files = pluralize(result["files"], "file")
    say(f"{queries} as queries on {files} at {result['base'][:10]}, with {result['embedding_model']}.\n")
    say("Mode     Hit@1  Hit@5    MRR")
    for mode, scores in result["modes"].items():
        say(f"{mode:<7}{scores['hit_at_1']:>7.2f}{scores['hit_at_5']:>7.2f}{scores['mrr']:>7.2f}")


def _size(summary: Summary) -> str:
    return f"{pluralize(summary['files'], 'file')}, {pluralize(summary['chunks'], 'chunk')}"


def _vectors(state: Status) -> str:
    progress = f"{state['pending_vectors']:,} pending" if state["pending_vectors"] else "complete"
    problem = state.get("vector_problem")
    return f"{progress}: {problem}" if problem else progress


def _service(state: Status) -> str:
    if not state["pid"]:
        return "not running; it starts on demand"
    method = "watching" if state.get("watcher") == "events" else "polling"
    return f"pid {state['pid']}, {method} for changes"
