"""Translates a tool call to Claude Code's tool names and input keys, and a hook's updated input back."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agent.permissions.effects import TextChange
from agent.permissions.parser import parse_literal_commands
from indexer.common.line_diff import diff_hunks

_NAMES = {
    "execute_command": "Bash",
    "read_file": "Read",
    "write_file": "Write",
    "edit_file": "Edit",
    "grep": "Grep",
    "list_directory": "LS",
    "fetch_url": "WebFetch",
    "delegate": "Task",
    "ask_user": "AskUserQuestion",
    "update_plan": "TodoWrite",
}
_KEYS = {
    "Bash": {"background": "run_in_background"},
    "Read": {"path": "file_path", "start_line": "offset"},
    "Write": {"path": "file_path"},
    "Edit": {"path": "file_path", "old_text": "old_string", "new_text": "new_string"},
}
_RULE = re.compile(r"(?P<tool>[^(]+)(?:\((?P<pattern>.*)\))?", re.S)


@dataclass(frozen=True)
class HookCall:
    """A tool call as hooks see it."""

    name: str
    input: dict[str, Any]
    own_name: str  # The tool's name in mc.
    id: str

    @classmethod
    def translate(cls, own_name: str, arguments: dict[str, Any], call_id: str, root: Path) -> "HookCall":
        name = _NAMES.get(own_name, own_name)
        keys = _KEYS.get(name, {})
        translated = {keys.get(key, key): value for key, value in arguments.items()}
        if "path" in keys:
            translated["file_path"] = os.path.realpath(root / arguments.get("path", "").replace("\0", ""))
        if name == "Bash" and translated.get("timeout"):
            translated["timeout"] *= 1000
        return cls(name, translated, own_name, call_id)

    @property
    def fields(self) -> dict[str, Any]:
        return {"tool_name": self.name, "tool_input": self.input, "tool_use_id": self.id}

    def response(self, output: str) -> dict[str, Any]:
        if self.name == "Bash":
            return {"stdout": output, "stderr": "", "interrupted": False}
        file = {"filePath": self.input["file_path"]} if "file_path" in self.input else {}
        return file | {"success": True, "result": output}

    def for_each_file(self, changes: Sequence[TextChange], root: Path) -> list["HookCall"]:
        """Return an `Edit` call for each file that another tool, such as `rename_symbol`, changes."""
        if self.name in ("Edit", "Write"):
            return []
        return [HookCall("Edit", _edit_input(change, root), "edit_file", self.id) for change in changes]

    def own_arguments(self, updated: dict[str, Any]) -> dict[str, Any]:
        """Return a hook's `updatedInput` with mc's keys."""
        own_keys = {key: own_key for own_key, key in _KEYS.get(self.name, {}).items()}
        arguments = {own_keys.get(key, key): value for key, value in updated.items()}
        if self.name == "Bash" and isinstance(arguments.get("timeout"), int | float):
            arguments["timeout"] = int(-(-arguments["timeout"] // 1000))
        return arguments

    def matches_rule(self, rule: str) -> bool:
        """Return whether a hook's `if`, such as `Bash(git *)` or `Edit(*.ts)`, may cover the call."""
        parts = _RULE.fullmatch(rule.strip())
        if parts is None:
            return True
        if parts["tool"] != self.name and (parts["tool"], self.name) != ("Edit", "Write"):
            return False
        pattern = parts["pattern"]
        if pattern and self.name == "Bash":
            commands = parse_literal_commands(self.input["command"])
            pattern = re.sub(r":\*$", " *", pattern)
            lines = [" ".join(words) + end for words in commands or () for end in ("", " ")]
            return commands is None or any(fnmatchcase(line, pattern) for line in lines)
        if pattern and (path := self.input.get("file_path")):
            return fnmatchcase(path, "*/" + pattern.replace("**/", "*").removeprefix("./").lstrip("/~"))
        return True


def _edit_input(change: TextChange, root: Path) -> dict[str, Any]:
    old, new = (change.before or "").splitlines(), change.after.splitlines()
    hunks = [hunk for hunk in diff_hunks(old, new) if not hunk.is_equal]
    return {
        "file_path": str(root / change.path),
        "old_string": "\n".join(line for hunk in hunks for line in old[hunk.old_start : hunk.old_end]),
        "new_string": "\n".join(line for hunk in hunks for line in new[hunk.new_start : hunk.new_end]),
    }
