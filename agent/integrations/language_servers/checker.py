"""One server over a session: started when it is first needed, and again when it has to be."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from agent.integrations.language_servers.caused import Comparison, Version
from agent.integrations.language_servers.client import Client
from agent.integrations.language_servers.dependents import Edit
from agent.integrations.language_servers.disk import Snapshot
from agent.integrations.language_servers.errors import ServerFailure
from agent.integrations.language_servers.launch import may_run_outside, plan_launch
from agent.integrations.language_servers.process import ServerProcess
from agent.integrations.language_servers.table import Language, Server
from agent.tasks import run_to_completion
from indexer.common.errors import McError, describe_error
from indexer.files.tree import WorkingTree


class Checker:
    def __init__(self, server: Server, language: Language, root: Path, also_readable: Sequence[str]) -> None:
        self.server = server
        self.language = language
        self.is_warm = False  # It has had the longer wait of a first edit.
        self.is_overdue = False  # A turn gave up on it, and it has not answered since.
        self._root = root
        self._also_readable = also_readable
        self._tree = WorkingTree(root)  # Its own, as it is swept in a thread.
        self._lock = asyncio.Lock()
        self._snapshot = Snapshot({}, {})
        self._process: ServerProcess | None = None
        self._client: Client | None = None
        self._starting: asyncio.Task[None] | None = None
        self._is_free = False
        self._has_answered = False

    @property
    def is_sandboxed(self) -> bool:
        return self._process is not None and self._process.is_sandboxed

    async def compare(self, edits: list[Edit], is_auto: bool) -> list[Comparison]:
        """Each file's errors without the edits, and with them. A server that has worked gets a second start."""
        async with self._lock:
            while True:
                try:
                    comparisons = await self._compare(edits, is_auto)
                except (McError, OSError) as error:
                    failure = await self._explain_and_stop(error)
                    if not self._has_answered:
                        raise failure from None
                    self._has_answered = False
                else:
                    self._has_answered = True
                    self.is_overdue = False
                    return comparisons

    async def stop(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
        if self._client:
            self._client.channel.close("was stopped")
        process = self._process
        self._process = self._client = self._starting = None
        if process:
            await run_to_completion(process.stop)

    async def _compare(self, edits: list[Edit], is_auto: bool) -> list[Comparison]:
        client = await self._current_client(is_auto)
        old_texts = {edit.path: self.language.blank if edit.before is None else edit.before for edit in edits}
        try:
            before = await client.problems_in(old_texts)
            after = await client.problems_in({edit.path: edit.after for edit in edits})
        finally:
            client.close_files()
        before |= {edit.path: [] for edit in edits if edit.before is None}
        return [
            Comparison(path, Version(old_text or "", before[path]), Version(new_text, after[path]))
            for path, old_text, new_text in edits
            if path in before and path in after
        ]

    async def _current_client(self, is_auto: bool) -> Client:
        """A client whose server knows the disk as it is, and runs where it now may."""
        # With --auto the model writes code unasked, so no trust can cover it.
        is_free = not is_auto and may_run_outside(self._root)
        snapshot = await run_to_completion(lambda: Snapshot.take(self._tree, self.language))
        was_half_stopped = self._starting and self._starting.cancelled()
        if was_half_stopped or (is_free, snapshot.packages) != (self._is_free, self._snapshot.packages):
            await self.stop()
        if self._starting is None:
            self._is_free = is_free
            self._snapshot = snapshot
            self._starting = asyncio.create_task(self._start())
        await asyncio.wait([self._starting])  # The start goes on, though this check may be given up.
        self._starting.result()
        assert self._client
        self._client.tell_of(snapshot.changes_since(self._snapshot))
        self._snapshot = snapshot
        return self._client

    async def _start(self) -> None:
        def spawn() -> None:
            launch = plan_launch(self.server, self._root, self._is_free, self._also_readable)
            self._process = ServerProcess(self.server, launch, self._root)

        await run_to_completion(spawn)
        assert self._process
        self._client = Client(self.server, self.language, self._root)
        await self._client.initialize(self._process)

    async def _explain_and_stop(self, error: Exception) -> ServerFailure:
        process = self._process
        await self.stop()
        if not isinstance(error, ServerFailure):
            return ServerFailure(f"cannot start: {describe_error(error)}")
        complaint = await run_to_completion(process.complaint) if process else ""
        return ServerFailure(f"{error}: {complaint}") if complaint else error
