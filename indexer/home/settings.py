"""A running `mc mcp` of version 0.1 imports this only when it has to start a service."""


def load_settings() -> None:
    """The service now reports a mistake in the settings itself."""
