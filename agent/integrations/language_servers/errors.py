"""How a language server can fail."""

from indexer.common.errors import McError


class ServerFailure(McError):
    """A server is of no use. The message follows its name, as in "ended with status 1"."""


class Refusal(McError):
    """A server answered one request with an error."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
