"""Signs of life while a command runs. After a crash, the last one tells its changes from the user's."""

import os
import threading
import time
from contextlib import suppress

from agent.workspace.undo.store.journal import Journal
from agent.workspace.undo.store.records import Snapshot, Watch
from indexer.base.errors import McError

SHORTEST_PAUSE = 0.2  # Seconds.
_REST = 20  # In a large tree, a pause is this many times as long as the beat before it.


class Heartbeat:
    """It beats in a thread, until `stop`."""

    def __init__(self, journal: Journal, watch: Watch, snapshot: Snapshot) -> None:
        self._journal = journal
        self._watch = watch
        self._snapshot = snapshot
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> Watch:
        """Returns the watch as of now, which stands in should the command's end not be stored."""
        self._stopped.set()
        self._thread.join()
        return self._watch._replace(alive=time.time_ns())

    def _run(self) -> None:
        pause = SHORTEST_PAUSE
        while not self._stopped.wait(pause):
            began = time.thread_time()
            with suppress(McError):  # A lasting failure is reported when the command ends.
                self._beat()
            pause = max(SHORTEST_PAUSE, (time.thread_time() - began) * _REST)

    def _beat(self) -> None:
        """A file's own times tell when it changed. A deletion leaves no time, so it is noted here."""
        alive = time.time_ns()
        prefix = f"{self._journal.root}/"
        gone = tuple(path for path in self._snapshot.entries if not os.path.lexists(prefix + path))
        self._watch = self._watch._replace(alive=alive, gone=gone)
        with self._journal.transaction():
            self._journal.save_watch(self._watch)
