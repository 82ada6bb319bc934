"""The ways in which a request can fail, by what is to be done about each."""

from indexer.common.errors import McError


class ServerError(McError):
    """The server failed or refused. A fault of mc's own is never one of these."""


class Overflow(ServerError):
    """The request was too long."""

    def __init__(self, message: str, window: int = 0) -> None:
        super().__init__(message)
        self.window = window  # 0 where the server does not say.


class Unexplained(ServerError):
    """A refusal that no rule knows. A shorter request may cure it."""


class Transient(ServerError):
    """A failure that may pass."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait  # Seconds that the server asks for, or 0.


class Stalled(Transient):
    """The server sent no more of its reply."""


class CutOff(McError):
    """The reply reached its limit, or the provider's filter stopped it."""

    def __init__(self, message: str, ending: str) -> None:
        super().__init__(message)
        self.ending = ending


class CostLimit(McError):
    """`--max-cost` is reached, so no more requests are sent."""
