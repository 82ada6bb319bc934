"""The error that is sent to the model as a tool's result."""

from indexer.common.errors import McError


class ToolError(McError):
    """A failure whose message tells the model what went wrong, and what to do instead."""
