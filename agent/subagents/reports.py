"""What the lead reads of its helpers' work."""

from agent.events import Citation
from agent.sizes import truncate_middle
from agent.subagents.messaging import Post
from agent.subagents.subagent import Helper
from indexer.common.passages import fenced
from indexer.common.text import pluralize

# In bytes.
_LONGEST_REPORT = 6000
_LONGEST_LIST = 400
# Shares of the result. The rest is for lists of files.
_REPORTS_SHARE = 0.55
_MESSAGES_SHARE = 0.25

_MOST_MESSAGES = 12


def team_report(helpers: list[Helper], post: Post, limit: int, citations: dict[str, list[Citation]]) -> str:
    room = min(int(limit * _REPORTS_SHARE) // len(helpers), _LONGEST_REPORT)
    sections = [_section(helper, room, citations.get(helper.name, [])) for helper in helpers]
    messages = post.for_lead[-_MOST_MESSAGES:]
    if left_out := len(post.for_lead) - len(messages):
        sections.append(f"Left out: {pluralize(left_out, 'earlier message')}.")
    for sender, text in messages:
        shortened = truncate_middle(text, int(limit * _MESSAGES_SHARE) // len(messages))
        sections.append(f"A message from {sender}:\n{fenced(shortened)}")
    return "\n\n".join(sections)


def _section(helper: Helper, room: int, citations: list[Citation]) -> str:
    endings = {"done": "is done.", "failed": f"failed. {helper.failure}"}
    lines = [f"{helper.name} {endings.get(helper.state, 'had not finished.')}"]
    if edited := dict.fromkeys(edit.path for edit in helper.edits):
        lines.append(f"It edited {truncate_middle(', '.join(edited), _LONGEST_LIST)}.")
    if helper.report:
        lines += ["Its report:", fenced(truncate_middle(helper.report, room))]
    if unverified := [_place(citation) for citation in citations if not citation["verified"]]:
        listed = truncate_middle(", ".join(unverified), _LONGEST_LIST)
        lines.append(f"Unverified, as it was not shown these lines, or they have changed: {listed}.")
    if len(unverified) < len(citations):
        lines.append(f"Its {'other ' if unverified else ''}citations are verified, and you may cite them.")
    return "\n".join(lines)


def _place(citation: Citation) -> str:
    place = f"{citation['path']}:{citation['start_line']}"
    return place if citation["end_line"] == citation["start_line"] else f"{place}-{citation['end_line']}"
