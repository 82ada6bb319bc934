"""An async wrapper around the index client."""

from pathlib import Path
from typing import TypeVar

from agent.events import Emit, IndexProgress, InfoNotice
from agent.tasks import run_in_daemon_thread
from indexer import protocol
from indexer.client import IndexClient

Result = TypeVar("Result")


class AsyncIndex:
    def __init__(self, client: IndexClient) -> None:
        self._client = client
        self.listener = client.listener

    @classmethod
    def for_turn(cls, root: Path, emit: Emit) -> "AsyncIndex":
        """Return a client that emits the index's progress and notices as events."""
        topics: set[str] = set()

        def listen(update: protocol.Update) -> None:
            match update:
                case protocol.BuildProgress():
                    emit(IndexProgress(update))
                case protocol.ServiceNotice(message, topic) if (topic or message) not in topics:
                    topics.add(topic or message)  # Every search repeats the embedding progress.
                    emit(InfoNotice(message))

        return cls(IndexClient(root, listen))

    async def ask(self, request: protocol.Request[Result]) -> Result:
        replies = self._client.replies(request)
        while True:
            reply = await run_in_daemon_thread(lambda: next(replies))
            if isinstance(reply, protocol.Answer):
                return reply.result
            self._client.listener(reply)
