"""Why the model has some lines, for the user who asks."""

from agent.conversation.history import Conversation
from agent.conversation.messages import ResultPart, RetrievedPart
from indexer.api import LineRange


def why_shown(conversation: Conversation, lines: LineRange) -> str:
    parts = conversation.live_parts()
    reasons = []
    for shown in conversation.shown.ranges:
        is_same_page = shown.path == lines.path and shown.cell == lines.cell
        if not (is_same_page and lines.start <= shown.start <= lines.end and shown.part_id in parts):
            continue
        match parts[shown.part_id]:
            case RetrievedPart(reasons=by_path):
                reasons.append(by_path.get(shown.path, "retrieved"))
            case ResultPart():
                reasons.append("from a tool's result")
            case _:
                reasons.append("changed on disk")
    return "; ".join(dict.fromkeys(reasons))
