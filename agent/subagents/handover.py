"""After a helper's edit has changed a definition, each use that is left goes to the helper that may mend it."""

from agent.checks.report import CheckReport
from agent.checks.unfinished import describe_finding
from agent.subagents.messaging import Letter, Post
from agent.subagents.ownership import Owners
from indexer.api import Finding

_REPORT_SIZE = 2000  # Bytes.


def hand_over(finding: Finding, editor: str, owners: Owners, post: Post) -> Finding | None:
    """Tell the other owners, and return what is left for the editor."""
    if finding["kind"] == "repeat":
        return finding
    parts = {name: _part_of(name, finding, owners) for name in owners}
    has_unlisted = finding["total"] > len(finding["lines"])
    told = []
    for name, part in parts.items():
        is_concerned = part["lines"] or (has_unlisted and owners[name])
        if name != editor and is_concerned and post.deliver(name, _letter(part, editor, has_unlisted)):
            told.append(name)
    own = parts[editor]
    if finding["total"] > own["total"]:
        fate = f"mc has told {', '.join(told)}, and tells" if told else "mc tells"
        text = (
            f"[mc] Your change to `{finding['symbol']}` leaves uses to mend outside your paths. "
            f"{fate} the lead of any that stay unmended."
        )
        if has_unlisted:
            text += " They are too many to list, so look for your own with find_symbol."
        post.deliver(editor, Letter("", CheckReport(text, "", [])))
    return own if own["lines"] else None


def _part_of(name: str, finding: Finding, owners: Owners) -> Finding:
    part = finding.copy()
    part["lines"] = [line for line in finding["lines"] if owners.owner_of(line["path"]) == name]
    part["total"] = len(part["lines"])
    return part


def _letter(part: Finding, editor: str, has_unlisted: bool) -> Letter:
    paragraphs = [f"[mc] The helper {editor} has changed `{part['symbol']}` in {part['path']}."]
    report = describe_finding(part, _REPORT_SIZE) if part["lines"] else CheckReport("", "", [])
    if report.text:
        paragraphs.append(report.text)
    if has_unlisted:
        paragraphs.append("It has too many uses to list. Look for those in your paths with find_symbol.")
    return Letter("", report._replace(text="\n".join(paragraphs)))
