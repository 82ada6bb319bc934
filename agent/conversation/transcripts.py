"""Renders saved conversations as Markdown, which the `conversations` source indexes."""

from datetime import datetime
from functools import partial
from pathlib import Path

from agent.conversation.storage import conversation_files, load_conversation
from indexer.sources.types import Transcript


def list_transcripts(root: Path) -> list[Transcript]:
    return [Transcript(file.stem, file, partial(_as_markdown, file)) for file in conversation_files(root)]


def _as_markdown(file: Path) -> str:
    """Render the requests and answers. Each request is a heading, so that it also labels the chunks of its answer."""
    saved = load_conversation(file)
    parts = [f"Conversation {file.stem}, {datetime.fromtimestamp(saved.updated):%Y-%m-%d}"]
    for utterance in saved.utterances():
        if utterance.role == "user":
            first_line, _, rest = utterance.text.strip().partition("\n")
            parts += [f"# {first_line}", rest.strip()]
        else:
            parts.append(f"Answer:\n{utterance.text.strip()}")
    return "\n\n".join(filter(None, parts)) + "\n"
