"""Times what mc adds to a shell command or a keystroke.

python -m benchmarks.speed.overhead sandbox ROOT...       a command in the sandbox, against one outside
python -m benchmarks.speed.overhead undo CLONES           recording a command for undo, in a large tree
python -m benchmarks.speed.overhead completion CHECKOUT   from a keystroke to the model's request
"""

import asyncio
import json
import os
import shutil
import threading
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue
from random import Random
from statistics import median, quantiles

from agent.undo.recorder import UndoRecorder
from benchmarks.common import MC, copy_as_repository, git, init_repository, scratch_home, temporary_client
from benchmarks.lsp_client import LspClient, Position
from benchmarks.quality.completion import remove_call
from benchmarks.quality.record_calls import CALL
from benchmarks.speed.measure import QUERY, assemble_tree, percentiles, time_command
from indexer.files.tree import WorkingTree
from indexer.protocol import BuildIndex
from tests.support.agent import AgentDriver
from tests.support.repo import Repo

_GIT_IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
_WARM_UP_REQUESTS = 10
_SEARCH_EVERY = 4  # Searches are interleaved with completions, so that both meet the same load.


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    sandbox = commands.add_parser("sandbox")
    sandbox.add_argument(
        "roots", type=Path, nargs="+", help="checked-out repositories, which are not changed"
    )
    sandbox.add_argument("--runs", type=int, default=40)
    undo = commands.add_parser("undo")
    undo.add_argument("clones", type=Path, help="a folder of checked-out repositories")
    undo.add_argument("--lines", type=int, default=2_500_000)
    undo.add_argument("--rounds", type=int, default=5)
    completion = commands.add_parser("completion")
    completion.add_argument("checkout", type=Path)
    completion.add_argument("--extension", default=".php")
    completion.add_argument("--count", type=int, default=200)
    completion.add_argument("--no-wait", action="store_true", help="measure while vectors are computed")
    options = vars(parser.parse_args())
    measure = _MEASURES[options.pop("command")]
    with scratch_home() as scratch:
        measure(scratch, **options)
    print(f"Load average: {os.getloadavg()[0]:.1f}")


# The sandbox


def measure_sandbox(scratch: Path, roots: list[Path], runs: int) -> None:
    """Time whole calls of `execute_command`, alternately outside and inside the sandbox."""
    os.environ["HOME"] = str(scratch)
    print("| Repository | --yes, ms | --auto, ms | Added, ms |\n| --- | --- | --- | --- |")
    for root in roots:
        repo = Repo(root.resolve())
        with closing(AgentDriver(repo)) as plain, closing(AgentDriver(repo, auto=True)) as sandboxed:
            if warnings := sandboxed.agent.session.warnings:
                raise SystemExit(warnings[0])
            pairs = [(_command_milliseconds(plain), _command_milliseconds(sandboxed)) for _ in range(runs)]
        outside, inside = map(median, zip(*pairs, strict=True))
        print(f"| {repo.root.name} | {outside:.0f} | {inside:.0f} | {inside - outside:.0f} |")


def _command_milliseconds(agent: AgentDriver) -> float:
    began = time.perf_counter()
    result = agent.run("true")
    elapsed = time.perf_counter() - began
    if result.error:
        raise SystemExit(result.text)
    agent.end_turn()
    return 1000 * elapsed


# Undo


def measure_undo(scratch: Path, clones: Path, lines: int, rounds: int) -> None:
    """Time the recording of two commands that do nothing, in a committed and packed repository."""
    root = scratch / "code"
    files = assemble_tree(clones, root, lines)
    print(f"{len(files):,} files, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
    git(
        init_repository(root),
        *_GIT_IDENTITY,
        "-c",
        "maintenance.auto=false",
        "commit",
        "--quiet",
        "-m",
        "All",
    )
    git(root, "gc", "--quiet")
    git(root, "status", "--short")
    home = Path(os.environ["MC_HOME"])
    results = []
    for _ in range(rounds):
        seconds = asyncio.run(_record_two_commands(root))
        results.append((*seconds, sum(file.stat().st_size for file in home.rglob("*") if file.is_file())))
        shutil.rmtree(home)
    first, second, stored = map(median, zip(*results, strict=True))
    print(f"First command {first:.3f} s, second {second:.3f} s, {stored / 1e6:.1f} MB stored")


async def _record_two_commands(root: Path) -> list[float]:
    tree = WorkingTree(root)
    tree.refresh()  # In a real turn, the tree is already listed.
    seconds = []
    with closing(UndoRecorder(tree, "a request")) as recorder:
        for _ in range(2):
            began = time.perf_counter()
            async with recorder.recording_command():
                pass
            seconds.append(time.perf_counter() - began)
    return seconds


# Tab completion

_arrivals: SimpleQueue[tuple[float, bool]] = SimpleQueue()  # Each request's time, and if it had signatures.


class _InstantModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request["stream"]:  # The other requests only probe the server.
            _arrivals.put((time.perf_counter(), bool(request["input_extra"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"content": ""}')

    def log_message(self, *_: object) -> None:
        pass


def measure_completion(scratch: Path, checkout: Path, extension: str, count: int, no_wait: bool) -> None:
    """Time from a keystroke until the request reaches the model, against a warm search of the same code."""
    model = ThreadingHTTPServer(("127.0.0.1", 0), _InstantModel)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    root = copy_as_repository(checkout, scratch / "code")
    os.environ["MC_COMPLETION_MODEL"] = "llamacpp:any"
    os.environ["MC_BASE_URLS"] = f"llamacpp=http://127.0.0.1:{model.server_port}/v1"
    os.environ["LLAMA_API_KEY"] = "none"
    timings = []
    searches = []
    with temporary_client(root) as client, closing(LspClient([*MC, "lsp"], root, "", {})) as editor:
        client.ask(BuildIndex(wait_for_vectors=not no_wait))
        for number, call in enumerate(_sample_calls(root, extension, _WARM_UP_REQUESTS + count)):
            timings.append(_time_completion(editor, root, call))
            if number % _SEARCH_EVERY == 0:
                searches.append(time_command(*MC, "-C", root, "search", QUERY))
    seconds, had_signatures = zip(*timings[_WARM_UP_REQUESTS:], strict=True)
    searches = searches[_WARM_UP_REQUESTS // _SEARCH_EVERY + 1 :]
    print(f"First completion: {1000 * timings[0][0]:.0f} ms")
    print(f"Completion: {percentiles(list(seconds))}; {sum(had_signatures)} of {count} had signatures")
    print(f"Warm search: {percentiles(searches)}")
    print(f"Ratio at p95: {quantiles(seconds, n=20)[-1] / quantiles(searches, n=20)[-1]:.2f}")


def _sample_calls(root: Path, extension: str, count: int) -> list[Position]:
    """Draw calls from the lines that end a statement."""
    calls = [
        Position(path, number, found.start())
        for path in git(root, "ls-files", f"*{extension}").splitlines()
        for number, line in enumerate((root / path).read_text("utf-8").split("\n"), 1)
        for found in CALL.finditer(line)
        if line.isascii() and line.endswith(";")
    ]
    return Random(0).sample(calls, count)


def _time_completion(editor: LspClient, root: Path, call: Position) -> tuple[float, bool]:
    buffer = remove_call(call.path, (root / call.path).read_text("utf-8"), call.line, call.column)
    editor.open(call.path)
    began = time.perf_counter()
    editor.complete(call, buffer.before + buffer.after)
    arrived, had_signatures = _arrivals.get_nowait()
    return arrived - began, had_signatures


_MEASURES: dict[str, Callable[..., None]] = {
    "sandbox": measure_sandbox,
    "undo": measure_undo,
    "completion": measure_completion,
}

if __name__ == "__main__":
    main()
