"""Finds the text that an edit means, or says what the model needs to try again."""

import json
import os
import re
from difflib import SequenceMatcher
from itertools import accumulate

from agent.workspace.files import ToolError
from agent.workspace.textfile import Splice
from indexer.base.text import split_lines, unify_newlines

_PLACEHOLDER = re.compile(
    r"^\W*(?:\.\.\.|\u2026|#|//|/\*|<!--|--|;)\W*(?:(?:the|all|keep|your)\s+)*(?:"
    r"(?:rest|remainder) of (?:the |this |your )?(?:\w+ )?(?:file|code|class|function|module"
    r"|component|implementation)"
    r"(?:\W*$|.{0,30}(?:same|unchanged|as before|here|omitted))"
    r"|(?:existing|previous|original|remaining|other|unchanged|rest|everything)\b.{0,40}"
    r"(?:\.\.\.|\u2026|unchanged|(?:remains?|stays?) the same|as before|omitted|goes here)\W*$)",
    re.I,
)


def find_splices(text: str, shown: list[str], old: str, new: str, replace_all: bool) -> list[Splice]:
    """`shown` is the text's lines with secrets masked, for quoting in a refusal."""
    old, new = unify_newlines(old), unify_newlines(new)
    if not old.strip():
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise ToolError("old_text and new_text are the same.")
    found = _exact(text, old, new) or _reindented(text, old, new)
    if not found:
        raise ToolError(_nearest(shown, old))
    if len(found) > 1 and not replace_all:
        numbers = [text.count("\n", 0, start) + 1 for start, _, _ in found[:10]]
        lines = "\n".join(f"{number}: {shown[number - 1][:200]}" for number in numbers)
        raise ToolError(
            f"old_text matches {len(found)} places. Add lines around it, or set replace_all.\n{lines}"
        )
    apart = found[:1]
    for splice in found[1:]:
        if splice[0] >= apart[-1][1]:
            apart.append(splice)
    return apart


def in_notebook(text: str, old: str, new: str) -> tuple[str, str]:
    """A cell's old and new text, as they are spelled in the notebook's JSON."""
    for ascii_only in (False, True):
        lines = [re.escape(json.dumps(line, ensure_ascii=ascii_only)[1:-1]) for line in old.split("\n")]
        if found := re.search(r'\\n(?:",\s*")?'.join(lines), text):
            return found[0], json.dumps(new, ensure_ascii=ascii_only)[1:-1]
    return old, new


def refuse_placeholders(before: str, new: str) -> None:
    for line in new.split("\n"):
        if _PLACEHOLDER.match(line[:200]) and line.strip() not in before:
            raise ToolError(
                f"`{line.strip()}` stands in for code, and would delete it. "
                "Give the full text, or use edit_file on just the lines that change."
            )


def _exact(text: str, old: str, new: str) -> list[Splice]:
    found, start = [], text.find(old)
    while start >= 0:
        before = text[text.rfind("\n", 0, start) + 1 : start]
        if before.isspace() and "\n" not in old.rstrip("\n") and "\n" in new.rstrip("\n"):
            # The match leaves out its line's indentation, so the new lines may lack it too.
            first, *later = [line for line in new.split("\n") if line.strip()] or [""]
            depth = len(_margin(later[:1])) - first.rstrip().endswith((":", "{", "(", "["))
            if later and depth < len(before) and later[0].strip()[0] not in ")]}":
                if old[0] in " \t" or (new.split("\n")[1] == later[0] and not _margin(later[:1])):
                    return []
                raise ToolError(
                    f"That line is indented by {before!r}. Start both texts with their indentation."
                )
            if old[0] in " \t":
                return []
        found.append((start, start + len(old), new))
        start = text.find(old, start + 1)
    return found


def _reindented(text: str, old: str, new: str) -> list[Splice]:
    """Whole lines that differ from `old` by one indentation throughout, or by trailing blanks."""
    lines, wanted = split_lines(text), split_lines(old)
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    stripped, bare = [line.strip() for line in lines], [line.strip() for line in wanted]
    found = []
    for at in range(len(lines) - len(wanted) + 1):
        window = lines[at : at + len(wanted)]
        if stripped[at : at + len(wanted)] != bare:
            continue
        theirs, ours = _margin(wanted), _margin(window)
        if [line[len(ours) :].rstrip() for line in window] == [
            line[len(theirs) :].rstrip() for line in wanted
        ]:
            end = min(offsets[at + len(wanted)] - (not old.endswith("\n")), len(text))
            found.append(
                (offsets[at], end, "\n".join(_shift(line, theirs, ours) for line in new.split("\n")))
            )
    return found


def _margin(lines: list[str]) -> str:
    return os.path.commonprefix([line[: len(line) - len(line.lstrip())] for line in lines if line.strip()])


def _shift(line: str, theirs: str, ours: str) -> str:
    if not line.strip():
        return ""
    shared = len(os.path.commonprefix([theirs, ours]))
    remove, add = theirs[shared:], ours[shared:]
    shifted = add + line.removeprefix(remove)
    mixed = {" ", "\t"} <= set(_margin([shifted])) and not {" ", "\t"} <= set(ours)
    if not line.startswith(remove) or mixed:
        raise ToolError(
            f"The file indents these lines with {ours!r}. Give both texts with its exact indentation."
        )
    return shifted


def _nearest(lines: list[str], old: str) -> str:
    wanted = [line.strip() for line in split_lines(old)]
    anchor = max(range(len(wanted)), key=lambda at: len(wanted[at]))
    matcher = SequenceMatcher(None, b=wanted[anchor][:200])

    def likeness(at: int) -> float:
        matcher.set_seq1(lines[at].strip()[:200])
        return matcher.quick_ratio()

    def overall(start: int) -> float:
        window = "\n".join(line.strip() for line in lines[start : start + len(wanted)])
        return SequenceMatcher(None, window[:1500], "\n".join(wanted)[:1500], autojunk=False).ratio()

    starts = [max(at - anchor, 0) for at in sorted(range(len(lines)), key=likeness, reverse=True)[:12]]
    start = max(starts, key=overall, default=0)
    nearest = lines[start : start + min(len(wanted), 40)]
    advice = " Leave out read_file's line numbers." if re.match(r"\s*\d+\t", old) else ""
    return (
        f"old_text was not found, and nothing changed.{advice} "
        f"The nearest text is at lines {start + 1}-{start + len(nearest)}:\n" + "\n".join(nearest)
    )
