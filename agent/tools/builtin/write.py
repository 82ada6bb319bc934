"""The tools that change a file: write_file and edit_file. They only plan the edit; the executor applies it."""

import re

from agent.errors import ToolError
from agent.tools.arguments import ToolArguments
from agent.tools.base import EditPlan, EditTool, PlannedEdit, ToolContext
from agent.workspace.files import Files
from agent.workspace.matching import TextNotFoundError, find_splices
from agent.workspace.notebooks import cell_sources
from agent.workspace.textfile import Splice, apply_splices
from indexer.common.file_types import is_notebook

# A comment such as `# ... existing code ...`, which a model writes instead of the code itself.
_PLACEHOLDER = re.compile(
    r"^\W*(?:\.\.\.|\u2026|#|//|/\*|<!--|--|;)\W*(?:(?:the|all|keep|your)\s+)*(?:"
    r"(?:rest|remainder) of (?:the |this |your )?(?:\w+ )?(?:file|code|class|function|module"
    r"|component|implementation)"
    r"(?:\W*$|.{0,30}(?:same|unchanged|as before|here|omitted))"
    r"|(?:existing|previous|original|remaining|other|unchanged|rest|everything)\b.{0,40}"
    r"(?:\.\.\.|\u2026|unchanged|(?:remains?|stays?) the same|as before|omitted|goes here)\W*$)",
    re.I,
)


class WriteArguments(ToolArguments):
    path: str
    content: str
    encoding: str = ""


class WriteFile(EditTool[WriteArguments]):
    name = "write_file"
    description = "Create a file, or replace one that you have read."
    arguments = WriteArguments
    label = "Write"

    async def plan(self, arguments: WriteArguments, context: ToolContext) -> EditPlan:
        files, reads = context.files, context.reads
        path = files.resolve(arguments.path, writing=True)
        data = files.read_bytes(path) if (files.root / path).exists() else None
        file = files.open_for_edit(path, data, arguments.encoding)
        if file.data and file.text.strip():
            if not reads.has_seen(path, file.data):
                is_stale = reads.has_seen_any_version(path)
                reason = "it has changed since you read it" if is_stale else "you have not read all of it"
                raise ToolError(f"Refused to overwrite {path}: {reason}. Use edit_file, or read_file first.")
            _reject_placeholders(file.text, arguments.content)
        text = files.masked_text(file.text)
        (splice,) = text.unmask([Splice(0, len(text.masked), arguments.content)])
        return EditPlan(path, [PlannedEdit(path, file, file.rewritten(splice.replacement))])


class EditArguments(ToolArguments):
    path: str
    old_text: str
    new_text: str
    replace_all: bool = False
    encoding: str = ""


class EditFile(EditTool[EditArguments]):
    name = "edit_file"
    description = "Replace old_text (no line numbers), which must be unique unless replace_all."
    arguments = EditArguments
    label = "Edit"

    async def plan(self, arguments: EditArguments, context: ToolContext) -> EditPlan:
        files = context.files
        path = files.resolve(arguments.path, writing=True)
        file = files.open_for_edit(path, files.read_bytes(path), arguments.encoding)
        _reject_placeholders(file.text, arguments.new_text)
        find = _notebook_splices if is_notebook(path) else _text_splices
        try:
            return EditPlan(path, [PlannedEdit(path, file, file.spliced(find(file.text, arguments, files)))])
        except TextNotFoundError as error:
            note = file.encoding_note
            raise ToolError(f"{error}\n[{note}]" if note else str(error)) from None


def _reject_placeholders(old_content: str, new_text: str) -> None:
    for line in new_text.split("\n"):
        if _PLACEHOLDER.match(line[:200]) and line.strip() not in old_content:
            raise ToolError(
                f"`{line.strip()}` is a placeholder, and would delete code. "
                "Give the full text, or use edit_file on just the changed lines."
            )


def _text_splices(text: str, arguments: EditArguments, files: Files) -> list[Splice]:
    cells = {0: files.masked_text(text)}
    return find_splices(cells, arguments.old_text, arguments.new_text, arguments.replace_all)[0]


def _notebook_splices(text: str, arguments: EditArguments, files: Files) -> list[Splice]:
    """Match in the cells' sources. Fall back to the raw JSON only if `old_text` is quoted from it."""
    sources = cell_sources(text)
    if not sources:
        return _text_splices(text, arguments, files)
    cells = {cell: files.masked_text(source.text) for cell, source in sources.items()}
    try:
        splices = find_splices(cells, arguments.old_text, arguments.new_text, arguments.replace_all)
    except TextNotFoundError:
        if '"' in arguments.old_text and arguments.old_text in text:
            return _text_splices(text, arguments, files)
        raise
    return [sources[cell].replace(apply_splices(cells[cell].unmasked, splices[cell])) for cell in splices]
