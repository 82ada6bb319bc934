"""Saved conversations: the list of them, and what was said in one."""

from datetime import datetime
from pathlib import Path
from typing import TypedDict

from agent.conversation.history import Conversation
from agent.conversation.storage import conversation_files, load_conversation
from cli.views.plain import print_json, say, warn
from indexer.common.errors import McError
from indexer.common.text import pluralize

_TITLE_WIDTH = 42  # What the other columns leave of 80.


class _Summary(TypedDict):
    id: str
    updated: str
    turns: int
    model: str
    title: str


def list_conversations(root: Path, as_json: bool) -> None:
    summaries = []
    for file in conversation_files(root):
        try:
            summaries.append(_summary(load_conversation(file)))
        except McError as error:
            warn(str(error))
    if as_json:
        print_json({"conversations": summaries})
        return
    for summary in summaries:
        updated = datetime.fromisoformat(summary["updated"])
        turns = pluralize(summary["turns"], "turn")
        say(f"{summary['id']}  {updated:%Y-%m-%d %H:%M}  {turns:<8}  {summary['title'][:_TITLE_WIDTH]}")
    if not summaries:
        warn("No conversation is saved for this repository.")


def show_conversation(file: Path, as_json: bool) -> None:
    saved = load_conversation(file)
    said = saved.utterances()
    if as_json:
        print_json({"id": saved.id, "messages": [{"role": item.role, "text": item.text} for item in said]})
    else:
        say("\n\n".join(f"> {item.text}" if item.role == "user" else item.text for item in said))


def _summary(saved: Conversation) -> _Summary:
    return _Summary(
        id=saved.id,
        updated=datetime.fromtimestamp(saved.updated).astimezone().isoformat(timespec="seconds"),
        turns=len(saved.requests),
        model=saved.model,
        title=saved.title,
    )
