"""Runs the calls of one step. Every call gets a result, whatever goes wrong."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby

from agent.conversation.messages import Call, clip
from agent.events import Event, ToolCalled, ToolOutput, ToolResult
from agent.tools.base import Bench, Result, Running, Tool, parse_arguments, tool
from agent.tools.commands import execute_command, manage_job
from agent.tools.reading import list_directory, read_file
from agent.tools.searching import find_symbol, grep, search_code
from agent.tools.writing import edit_file, remember, write_file
from agent.workspace.files import ToolError
from indexer.base.errors import McError
from indexer.base.text import encodable

BUILT_IN = [
    *(tool(function) for function in (search_code, find_symbol, grep, read_file, list_directory)),
    *(
        tool(function, changes=True)
        for function in (write_file, edit_file, execute_command, manage_job, remember)
    ),
]
_SMALLEST_RESULT = 400


class Toolbox:
    def __init__(self, read_only: bool, more: Sequence[Tool] = ()) -> None:
        self._tools = {item.name: item for item in (*BUILT_IN, *more) if not (read_only and item.changes)}
        self.specs = [item.spec for item in self._tools.values()]

    def run(self, bench: Bench, calls: list[Call], keep: Callable[[Call, Result], None]) -> Iterator[Event]:
        """Neighbouring read-only calls run together. Each result goes to `keep`, in the calls' order."""
        bench = replace(bench, limit=max(int(bench.limit / len(calls) ** 0.8), _SMALLEST_RESULT))
        for changes, group in groupby(
            calls, lambda call: call.name in self._tools and self._tools[call.name].changes
        ):
            with ThreadPoolExecutor(8) as threads:
                jobs = [(call, partial(self._start, replace(bench, call_id=call.id), call)) for call in group]
                jobs = (
                    jobs if changes else [(call, partial(threads.submit(job).result)) for call, job in jobs]
                )
                for call, job in jobs:
                    bench.cancel.check()
                    result = yield from perform(bench, call, job)
                    keep(call, result)
                    yield finished(call, result)

    def _start(self, bench: Bench, call: Call) -> Result | Running:
        if call.name not in self._tools:
            withheld = any(item.name == call.name for item in BUILT_IN)
            why = "is withheld in this read-only conversation" if withheld else "is not a tool"
            raise ToolError(f"`{call.name}` {why}. The tools are {', '.join(self._tools)}.")
        return self._tools[call.name].run(bench, parse_arguments(call.arguments))


def perform(bench: Bench, call: Call, job: Callable[[], Result | Running]) -> Generator[Event, None, Result]:
    yield ToolCalled(call.id, call.name, call.masked_arguments(bench.files.masker.mask))
    try:
        outcome = job()
        result = outcome if isinstance(outcome, Result) else (yield from _relay(bench, call, outcome))
    except Exception as error:
        reason = str(error) if isinstance(error, McError) else f"{type(error).__name__}: {error}"
        result = Result(f"Error: {reason}", reason.partition("\n")[0], failed=True)
    mask = bench.files.masker.mask
    return replace(result, text=clip(mask(encodable(result.text)), bench.limit), summary=mask(result.summary))


def finished(call: Call, result: Result) -> ToolResult:
    return ToolResult(call.id, call.name, result.text, result.failed, result.summary)


def _relay(bench: Bench, call: Call, running: Running) -> Generator[Event, None, Result]:
    try:
        while True:
            text = next(running)
            yield ToolOutput(call.id, bench.files.masker.mask(text))
    except StopIteration as stop:
        result: Result = stop.value
        return result
    finally:
        running.close()
