"""The one process that owns a repository's index."""
