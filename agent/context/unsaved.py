"""Replaces retrieved passages, which the index reads from disk, with the editor's unsaved text."""

from contextlib import suppress

from agent.errors import ToolError
from agent.workspace.files import Files
from indexer.common.line_diff import unchanged_line_map
from indexer.protocol import CodeContext, Passage


async def apply_unsaved_text(context: CodeContext, files: Files) -> None:
    passages = context["passages"]
    for path in {item["path"] for item in passages if files.buffers.read and "cell" not in item}:
        with suppress(ToolError, OSError):
            await files.refresh_buffer(path)
            if files.is_unsaved(path):
                saved = files.view_of_bytes(path, files.read_bytes(path)).cells[0]
                unsaved = files.view(path).cells[0]
                moved = unchanged_line_map(saved, unsaved)
                for passage in (item for item in passages if item["path"] == path):
                    _move(passage, moved, unsaved)
    context["passages"] = [item for item in passages if item["start_line"] <= item["end_line"]]


def _move(passage: Passage, moved: dict[int, int], unsaved: list[str]) -> None:
    """Give a passage all that now lies between the nearest unchanged lines around it."""
    start = max((new + 1 for old, new in moved.items() if old + 1 < passage["start_line"]), default=0)
    end = min((new for old, new in moved.items() if old >= passage["end_line"]), default=len(unsaved))
    passage.update({"start_line": start + 1, "end_line": end, "text": "\n".join(unsaved[start:end])})
