"""Chooses a language server for each language, and starts, restarts and stops it."""

import asyncio
import glob
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agent.checks.language_servers.baseline import CheckedFile, CheckedText
from agent.checks.language_servers.config import LanguageConfig, LanguageServerConfig, known_servers
from agent.checks.language_servers.process import (
    LanguageServerError,
    LanguageServerProcess,
    is_installed,
    is_trusted_repository,
    plan_launch,
)
from agent.tasks import run_in_daemon_thread, run_to_completion
from indexer.common.errors import McError, describe_error
from indexer.common.filesystem import sizes_and_ctimes
from indexer.common.secrets.masking import Masker
from indexer.common.settings import Settings
from indexer.files.tree import WorkingTree

if TYPE_CHECKING:
    from agent.checks.language_servers.client import LspClient

_CONFIG_SUFFIXES = (".toml", ".json", ".mod", ".sum", ".work", ".lock", ".typed")
_DOCTOR_START_TIMEOUT = 15.0  # Seconds.


class FileToCheck(NamedTuple):
    path: str
    before: str | None  # None for a new file.
    after: str


class LanguageServerPool:
    """The language servers of one session. None starts until a file of its language is edited."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self.warnings: list[str] = []  # Not yet shown to the user.
        self._root = root
        self._enabled_names = settings.language_servers
        self._readable_paths = settings.sandbox_read
        self._servers: dict[str, ManagedServer] = {}  # By language.
        self._failed_names: set[str] = set()

    def server_for(self, language: str) -> "ManagedServer | None":
        """Return the first server for a language that is installed and has not failed."""
        if language not in self._servers:
            try:
                enabled = known_servers().select(self._enabled_names)
            except McError as error:
                self.warnings.append(str(error))
                self._enabled_names = ()
                return None
            for config in enabled:
                is_candidate = config.language == language and config.name not in self._failed_names
                if is_candidate and is_installed(config, self._root):
                    self._servers[language] = ManagedServer(config, self._root, self._readable_paths)
                    break
        return self._servers.get(language)

    def mark_failed(self, server: "ManagedServer", reason: str) -> None:
        """Exclude a stopped server for the rest of the session."""
        config = server.config
        if config.name in self._failed_names:  # Another subagent's check has already reported it.
            return
        self._failed_names.add(config.name)
        del self._servers[config.language]
        self.warnings.append(f"The language server {config.name} {reason.rstrip('.')}.")

    async def close(self) -> None:
        for server in self._servers.values():
            await server.stop()


def _import_client() -> type["LspClient"]:
    from agent.checks.language_servers.client import LspClient  # pygls is slow to import.

    return LspClient


class ManagedServer:
    """One language server. It restarts after a crash, a package installation or a change of trust."""

    def __init__(self, config: LanguageServerConfig, root: Path, readable_paths: Sequence[str]) -> None:
        self.config = config
        self.had_first_edit_timeout = False
        self.is_unresponsive = False  # It timed out in a turn, and has not answered since.
        self._language = known_servers().languages[config.language]
        self._root = root
        self._readable_paths = readable_paths
        self._tree = WorkingTree(root)  # Not the session's tree, because this one is refreshed in a thread.
        self._lock = asyncio.Lock()
        self._snapshot = _DiskSnapshot({}, {})
        self._process: LanguageServerProcess | None = None
        self._client: LspClient | None = None
        self._start_task: asyncio.Task[None] | None = None
        self._may_skip_sandbox = False
        self._has_answered = False
        # The import overlaps with the search for dependents and with the server's start.
        threading.Thread(target=_import_client, daemon=True).start()

    @property
    def is_sandboxed(self) -> bool:
        return self._process is not None and self._process.is_sandboxed

    async def check(self, files: list[FileToCheck], is_auto: bool) -> list[CheckedFile]:
        """Return each file's errors before and after the edits. Restart a server once if it worked before."""
        async with self._lock:
            while True:
                try:
                    checked = await self._check_once(files, is_auto)
                except (McError, OSError) as error:
                    failure = await self._stop_and_explain(error)
                    if not self._has_answered:
                        raise failure from None
                    self._has_answered = False
                else:
                    self._has_answered = True
                    self.is_unresponsive = False
                    return checked

    async def stop(self) -> None:
        if self._start_task:
            self._start_task.cancel()
            await asyncio.gather(self._start_task, return_exceptions=True)
        if self._client:
            self._client.close()
        process = self._process
        self._process = self._client = self._start_task = None
        if process:
            await run_to_completion(process.kill)

    async def _check_once(self, files: list[FileToCheck], is_auto: bool) -> list[CheckedFile]:
        client = await self._synced_client(is_auto)
        old_texts = {
            file.path: self._language.empty_text if file.before is None else file.before for file in files
        }
        try:
            before = await client.diagnose(old_texts)
            after = await client.diagnose({file.path: file.after for file in files})
        finally:
            client.close_documents()
        before |= {file.path: [] for file in files if file.before is None}
        return [
            CheckedFile(path, CheckedText(old_text or "", before[path]), CheckedText(new_text, after[path]))
            for path, old_text, new_text in files
            if path in before and path in after
        ]

    async def _synced_client(self, is_auto: bool) -> "LspClient":
        """Start or restart the server if needed, and tell it what has changed on disk."""
        # With --auto the model writes code without approval, which the user's trust cannot cover.
        may_skip_sandbox = not is_auto and is_trusted_repository(self._root)
        snapshot = await run_to_completion(lambda: _DiskSnapshot.take(self._tree, self._language))
        if (
            (self._start_task and self._start_task.cancelled())  # An earlier `stop` was interrupted.
            or may_skip_sandbox != self._may_skip_sandbox
            or snapshot.packages != self._snapshot.packages
        ):
            await self.stop()
        if self._start_task is None:
            self._may_skip_sandbox = may_skip_sandbox
            self._snapshot = snapshot
            self._start_task = asyncio.create_task(self._start())
        await asyncio.wait([self._start_task])  # Cancelling this check does not cancel the start.
        self._start_task.result()
        assert self._client
        self._client.notify_file_changes(snapshot.changes_since(self._snapshot))
        self._snapshot = snapshot
        return self._client

    async def _start(self) -> None:
        def spawn() -> None:
            plan = plan_launch(self.config, self._root, self._may_skip_sandbox, self._readable_paths)
            self._process = LanguageServerProcess(self.config, plan, self._root)

        await run_to_completion(spawn)
        assert self._process
        client_type = await run_in_daemon_thread(_import_client)
        self._client = client_type(self.config, self._language, self._root)
        await self._client.initialize(self._process)

    async def _stop_and_explain(self, error: Exception) -> LanguageServerError:
        process = self._process
        await self.stop()
        if not isinstance(error, LanguageServerError):
            return LanguageServerError(f"cannot start: {describe_error(error)}")
        error_line = await run_to_completion(process.error_line) if process else ""
        return LanguageServerError(f"{error}: {error_line}") if error_line else error


_CREATED, _CHANGED, _DELETED = 1, 2, 3  # LSP's `FileChangeType`.
_FileStats = dict[str, tuple[int, int]]  # Size and change time, by path.


class _DiskSnapshot(NamedTuple):
    """Detects changes on disk, which most servers do not watch themselves."""

    files: _FileStats  # One language's source and configuration files.
    packages: _FileStats  # The folders into which its dependencies are installed.

    @classmethod
    def take(cls, tree: WorkingTree, language: LanguageConfig) -> "_DiskSnapshot":
        tree.refresh()
        suffixes = (*language.suffixes, *_CONFIG_SUFFIXES)
        files = [path for path in tree.files if path.endswith(suffixes)]
        patterns = map(os.path.expandvars, language.package_globs)
        packages = [path for pattern in patterns for path in glob.glob(pattern, root_dir=tree.root)]
        return cls(sizes_and_ctimes(tree.root, files), sizes_and_ctimes(tree.root, packages))

    def changes_since(self, old: "_DiskSnapshot") -> dict[str, int]:
        changes = dict.fromkeys(old.files.keys() - self.files.keys(), _DELETED)
        for path, stat in self.files.items():
            if stat != old.files.get(path):
                changes[path] = _CHANGED if path in old.files else _CREATED
        return changes


class LanguageServerStatus(NamedTuple):
    text: str
    is_healthy: bool  # Every language in the repository has a server, and none has failed.


async def probe_language_servers(root: Path, settings: Settings) -> LanguageServerStatus:
    """Start the server for each language in a repository, and describe the outcome for `mc doctor`."""
    enabled = known_servers().select(settings.language_servers)
    if not enabled:
        return LanguageServerStatus("off, by the setting `language_servers`", is_healthy=True)
    tree = WorkingTree(root)
    tree.refresh()
    present = set(map(known_servers().language_of, tree.files))
    languages = list(dict.fromkeys(config.language for config in enabled if config.language in present))
    if not languages:
        return LanguageServerStatus("no file here is in a language that mc has a server for", is_healthy=True)
    pool = LanguageServerPool(root, settings)
    try:
        descriptions = await asyncio.gather(
            *(_describe_working_server(pool, language) for language in languages)
        )
    finally:
        await pool.close()
    sentences = []
    for language, description in zip(languages, descriptions, strict=True):
        names = " or ".join(config.name for config in enabled if config.language == language)
        sentences.append(f"{language}: {description or f'none, as that needs {names}'}.")
    text = Masker().mask(" ".join([*sentences, *pool.warnings]))
    return LanguageServerStatus(text, is_healthy=all(descriptions) and not pool.warnings)


async def _describe_working_server(pool: LanguageServerPool, language: str) -> str:
    while server := pool.server_for(language):
        try:
            await asyncio.wait_for(server.check([], is_auto=False), _DOCTOR_START_TIMEOUT)
        except LanguageServerError as error:
            pool.mark_failed(server, str(error))
        except TimeoutError:
            await server.stop()
            pool.mark_failed(server, f"did not start in {_DOCTOR_START_TIMEOUT:g} seconds")
        else:
            return f"{server.config.name}, {'in' if server.is_sandboxed else 'outside'} the sandbox"
    return ""
