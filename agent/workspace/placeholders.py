"""Catches a comment such as `# ... existing code ...`, written in place of the code itself."""

import re

from agent.errors import ToolError

_PLACEHOLDER = re.compile(
    r"^\W*(?:\.\.\.|\u2026|#|//|/\*|<!--|--|;)\W*(?:(?:the|all|keep|your)\s+)*(?:"
    r"(?:rest|remainder) of (?:the |this |your )?(?:\w+ )?(?:file|code|class|function|module"
    r"|component|implementation)"
    r"(?:\W*$|.{0,30}(?:same|unchanged|as before|here|omitted))"
    r"|(?:existing|previous|original|remaining|other|unchanged|rest|everything)\b.{0,40}"
    r"(?:\.\.\.|\u2026|unchanged|(?:remains?|stays?) the same|as before|omitted|goes here)\W*$)",
    re.I,
)


def refuse_placeholders(before: str, new: str) -> None:
    for line in new.split("\n"):
        if _PLACEHOLDER.match(line[:200]) and line.strip() not in before:
            raise ToolError(
                f"`{line.strip()}` stands in for code, and would delete it. "
                "Give the full text, or use edit_file on just the lines that change."
            )
