"""Saved conversations as the text that the source `conversations` indexes."""

from datetime import datetime
from functools import partial
from pathlib import Path

from agent.conversation.storage import conversation_files, load_conversation
from indexer.api import Transcript


def list_transcripts(root: Path) -> list[Transcript]:
    return [Transcript(file.stem, file, partial(_as_markdown, file)) for file in conversation_files(root)]


def _as_markdown(file: Path) -> str:
    """Requests and answers only. Each request is a heading, which names the chunks of its answer too."""
    saved = load_conversation(file)
    parts = [f"Conversation {file.stem}, {datetime.fromtimestamp(saved.updated):%Y-%m-%d}"]
    for said in saved.utterances():
        if said.role == "user":
            first_line, _, rest = said.text.strip().partition("\n")
            parts += [f"# {first_line}", rest.strip()]
        else:
            parts.append(f"Answer:\n{said.text.strip()}")
    return "\n\n".join(filter(None, parts)) + "\n"
