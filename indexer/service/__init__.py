"""The one process that owns a repository's index, and the thin client that talks to it."""
