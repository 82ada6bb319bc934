"""How the services of the built-in sources differ from a repository's."""

from dataclasses import replace
from pathlib import Path

from indexer.base.folders import sources_folder
from indexer.base.settings import IndexSettings

_LONGEST_IDLE = 300  # Seconds. They are asked now and then, and each holds a model in memory.


def settings_for_root(root: Path, settings: IndexSettings) -> IndexSettings:
    """Their vectors stay on this machine. Those of conversations are in no cache, so they can be deleted."""
    if not root.is_relative_to(sources_folder()):
        return settings
    return replace(
        settings,
        idle_timeout=min(settings.idle_timeout, _LONGEST_IDLE),
        chroma_url="",
        vector_cache_size=0 if root.name == "conversations" else settings.vector_cache_size,
    )
