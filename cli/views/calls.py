"""A tool call in a few words."""

from typing import Any

_LABELS = {
    "search_code": "Search",
    "find_symbol": "Symbol",
    "grep": "Grep",
    "read_file": "Read",
    "list_directory": "List",
    "write_file": "Write",
    "edit_file": "Edit",
    "execute_command": "Run",
    "manage_job": "Job",
    "remember": "Remember",
    "check": "Check",
}
_SUBJECTS = ("command", "query", "pattern", "name", "note", "action", "path")


def describe_call(name: str, arguments: dict[str, Any]) -> tuple[str, str]:
    """A verb, and what it acts on."""
    subject = str(next((arguments[key] for key in _SUBJECTS if key in arguments), ""))
    subject += f" {arguments['job_id']}" if "job_id" in arguments else ""
    return _LABELS.get(name, name), " ".join(subject.split())
