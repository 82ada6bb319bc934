"""Run mc's undo code in forked processes, which hold real locks, get real write errors and die by SIGKILL."""

import asyncio
import errno
import multiprocessing
import os
import resource
import signal
import sys
import traceback
from contextlib import AsyncExitStack
from typing import NamedTuple

from agent.undo import recorder
from agent.undo.commands import redo_last_turn, undo_last_turn
from agent.undo.recorder import UndoRecorder
from indexer.common.errors import McError
from indexer.common.filesystem import write_atomically
from indexer.files.tree import WorkingTree

FAILED = "failed"
KILLED = "killed"


class Fault(NamedTuple):
    """The process is killed, or the disk is full, once it has made so many changes to files."""

    kind: str
    after: int


class Process:
    """One mc. `ask` runs a method of `_Mc` there, and gives its result, FAILED or KILLED."""

    def __init__(self, root):
        self._pipe, child_pipe = multiprocessing.Pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                asyncio.run(_Mc(root).serve(child_pipe))
            except BaseException:
                child_pipe.send(RuntimeError(traceback.format_exc()))
            finally:
                os._exit(1)
        child_pipe.close()

    def ask(self, method, *arguments, fault=None):
        self._pipe.send((method, arguments, fault))
        try:
            result = self._pipe.recv()
        except EOFError:
            return KILLED
        if isinstance(result, Exception):
            raise result
        return result

    def kill(self):
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        self._pipe.close()


class _Mc:
    def __init__(self, root):
        self._root = root
        self._tree = WorkingTree(root)
        self._command = AsyncExitStack()
        self._fault = None
        self._limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        recorder.MIN_HEARTBEAT_SECONDS = 0.01
        sys.addaudithook(self._inject)

    async def serve(self, pipe):
        while True:
            method, arguments, self._fault = pipe.recv()
            try:
                self._trigger_fault_if_due()
                result = await getattr(self, method)(*arguments)
            except (McError, OSError):
                if not self._fault:
                    raise
                result = FAILED
            self._fault = None
            resource.setrlimit(resource.RLIMIT_FSIZE, self._limits)
            pipe.send(result)

    def _inject(self, event, arguments):
        creates = event == "open" and isinstance(arguments[0], str | os.PathLike) and arguments[2] & os.O_EXCL
        if self._fault and (creates or event in ("os.rename", "os.remove", "os.rmdir")):
            self._fault = self._fault._replace(after=self._fault.after - 1)
            if self._trigger_fault_if_due() and creates:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _trigger_fault_if_due(self):
        if not self._fault or self._fault.after > 0:
            return False
        if self._fault.kind == KILLED:
            os.kill(os.getpid(), signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, self._limits[1]))  # This fails SQLite's writes too.
        return True

    async def begin_turn(self, request, conversation):
        self._recorder = UndoRecorder(self._tree, request, conversation)

    async def end_turn(self):
        self._recorder.close()

    async def edit(self, path, old, new):
        file = self._root / path
        mode = 0o644 if old is None else file.stat().st_mode & 0o777
        with self._recorder.recording_write(path, old, new, mode):
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, new, mode)

    async def begin_command(self):
        await self._command.enter_async_context(self._recorder.recording_command())

    async def end_command(self, job_runs_on):
        await self._command.aclose()
        if job_runs_on:
            self._recorder.keep_interval_open()

    async def undo(self, conversation):
        return undo_last_turn(self._root, lambda turn: conversation in (None, turn.conversation))

    async def redo(self, conversation):
        return redo_last_turn(self._root, lambda turn: conversation in (None, turn.conversation))
