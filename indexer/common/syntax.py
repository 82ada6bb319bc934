"""Syntax checks that need no index. They parse in a worker process, because a grammar can loop forever."""

from contextlib import suppress

from indexer.common.errors import McError, TransientError
from indexer.common.workers import WorkerDied, WorkerPool


class SyntaxChecker:
    def __init__(self) -> None:
        self._worker = WorkerPool("indexer.parsing.syntax_errors")

    def new_errors(self, path: str, before: str, after: str) -> list[str]:
        """Return the syntax errors that an edit introduced, or none if the file could not be parsed."""
        try:
            return list(self._worker.call("new_errors", path, before, after))
        except (WorkerDied, TransientError):
            return []

    def close(self) -> None:
        self._worker.close()


class SuggestionTrimmer:
    """Cuts a code completion at the end of its syntax node."""

    def __init__(self) -> None:
        self._worker = WorkerPool("indexer.completion.trimming")

    def has_ended(self, language: str, before: str, suggestion: str, after: str) -> bool:
        """Return whether a partial suggestion has already passed the end of its syntax node."""
        return bool(self._call("has_ended", language, before, suggestion, after))

    def trim(self, language: str, before: str, suggestion: str, after: str) -> str:
        """Return the suggestion up to the end of its syntax node, without text that follows the cursor."""
        return str(self._call("trim", language, before, suggestion, after))

    def close(self) -> None:
        self._worker.close()

    def _call(self, name: str, language: str, *texts: str) -> object:
        with suppress(WorkerDied):
            return self._worker.call(name, language, *texts)
        try:
            return self._worker.call(name, "text", *texts)  # Brackets and indentation need no grammar.
        except WorkerDied as error:
            raise McError(f"The process that trims suggestions ended ({error}). Try again.") from None
