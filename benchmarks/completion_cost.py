"""mc's own work before a completion request, against a warm `mc search` of the same code.

    python -m benchmarks.completion_cost CHECKOUT [--extension .php] [--count 200]

The time runs from the editor's keystroke to the arrival of the request at a model server that answers at once.
"""

import json
import os
import threading
import time
from argparse import ArgumentParser
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue
from random import Random
from statistics import quantiles

from benchmarks.checkouts import git
from benchmarks.lsp_client import LanguageServer, Position
from benchmarks.quality.completion import cut
from benchmarks.quality.datasets import served
from benchmarks.record_calls import CALL
from benchmarks.scratch import MC, copy_as_repository, percentiles, scratch_home, seconds_to_run
from benchmarks.speed.peers import QUERY
from indexer.protocol import BuildIndex

_WARM_UP = 10  # Requests that are not counted.
_SEARCH_EVERY = 4  # The searches lie among the completions, so that both meet the same load.

_arrivals: SimpleQueue[tuple[float, bool]] = SimpleQueue()  # Each with whether it had definitions.


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request["stream"]:  # The others only try the server's form.
            _arrivals.put((time.perf_counter(), bool(request["input_extra"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"content": ""}')

    def log_message(self, *_: object) -> None:
        pass


def sample(root: Path, extension: str, count: int) -> list[Position]:
    """Calls on lines that end a statement. A large file is drawn as often as it has them."""
    calls = [
        Position(path, number, found.start())
        for path in git(root, "ls-files", f"*{extension}").splitlines()
        for number, line in enumerate((root / path).read_text("utf-8").split("\n"), 1)
        for found in CALL.finditer(line)
        if line.isascii() and line.endswith(";")
    ]
    return Random(0).sample(calls, count)


def time_completion(server: LanguageServer, root: Path, call: Position) -> tuple[float, bool]:
    buffer = cut(call.path, (root / call.path).read_text("utf-8"), call.line, call.column)
    server.open(call.path)
    began = time.perf_counter()
    server.complete(call, buffer.before + buffer.after)
    arrived, has_definitions = _arrivals.get_nowait()
    return arrived - began, has_definitions


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--extension", default=".php")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--no-wait", action="store_true", help="measure while the vectors are filling in")
    arguments = parser.parse_args()
    model = ThreadingHTTPServer(("127.0.0.1", 0), _Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    timings = []
    searches = []
    with scratch_home() as scratch:
        root = copy_as_repository(arguments.checkout, scratch / "code")
        os.environ["MC_COMPLETION_MODEL"] = "llamacpp:any"
        os.environ["MC_BASE_URLS"] = f"llamacpp=http://127.0.0.1:{model.server_port}/v1"
        os.environ["LLAMA_API_KEY"] = "none"
        with served(root) as client, closing(LanguageServer([*MC, "lsp"], root, "", {})) as server:
            client.ask(BuildIndex(wait=not arguments.no_wait))
            for number, call in enumerate(sample(root, arguments.extension, _WARM_UP + arguments.count)):
                timings.append(time_completion(server, root, call))
                if number % _SEARCH_EVERY == 0:
                    searches.append(seconds_to_run(*MC, "-C", root, "search", QUERY))
    seconds = [taken for taken, _ in timings[_WARM_UP:]]
    with_definitions = [taken for taken, has_definitions in timings[_WARM_UP:] if has_definitions]
    print(f"first completion: {1000 * timings[0][0]:.0f} ms")
    print(f"completion: {percentiles(seconds)}; {len(with_definitions)} of {len(seconds)} had definitions")
    searches = searches[_WARM_UP // _SEARCH_EVERY + 1 :]
    print(f"warm search: {percentiles(searches)}")
    print(f"ratio at p95: {quantiles(seconds, n=20)[-1] / quantiles(searches, n=20)[-1]:.2f}")
    print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
