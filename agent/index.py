"""An async wrapper around the index client."""

from pathlib import Path
from typing import TypeVar

from agent.events import Emit, IndexProgress, InfoNotice
from agent.tasks import run_in_daemon_thread
from indexer import api

Result = TypeVar("Result")

_TOPIC_LENGTH = 20  # Notices with the same prefix differ only in their counts.


class AsyncIndex:
    def __init__(self, client: api.IndexClient) -> None:
        self._client = client
        self.listener = client.listener

    @classmethod
    def for_turn(cls, root: Path, emit: Emit) -> "AsyncIndex":
        """Return a client that emits the index's progress and notices as events."""
        topics: set[str] = set()

        def listen(update: api.Update) -> None:
            match update:
                case api.Progress():
                    emit(IndexProgress(update))
                case api.Notice(message) if message[:_TOPIC_LENGTH] not in topics:
                    topics.add(message[:_TOPIC_LENGTH])  # Every search repeats the embedding progress.
                    emit(InfoNotice(message))

        return cls(api.IndexClient(root, listen))

    async def ask(self, request: api.Request[Result]) -> Result:
        replies = self._client.replies(request)
        while True:
            reply = await run_in_daemon_thread(lambda: next(replies))
            if isinstance(reply, api.Answer):
                return reply.result
            self._client.listener(reply)
