import re

from agent.errors import ToolError
from agent.tools.arguments import ToolArguments
from agent.tools.base import EditTool, PlannedEdit, ToolContext
from agent.workspace.files import Files
from agent.workspace.matching import NotFound, find_splices
from agent.workspace.notebooks import cell_sources
from agent.workspace.textfile import Splice, apply_splices
from indexer.common.file_types import is_notebook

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


class EditArguments(ToolArguments):
    path: str
    old_text: str
    new_text: str
    replace_all: bool = False
    encoding: str = ""


class EditFile(EditTool[EditArguments]):
    name = "edit_file"
    description = (
        "Change part of a file. old_text, without line numbers, must match one place unless replace_all."
    )
    arguments = EditArguments
    label = "Edit"

    def plan(self, arguments: EditArguments, context: ToolContext) -> PlannedEdit:
        path = context.files.resolve(arguments.path, writing=True)
        file = context.files.open_for_edit(path, context.files.read_bytes(path), arguments.encoding)
        refuse_placeholders(file.text, arguments.new_text)
        find = _in_notebook if is_notebook(path) else _in_text
        try:
            return PlannedEdit(path, file, file.spliced(find(file.text, arguments, context.files)))
        except NotFound as miss:
            raise ToolError(f"{miss}\n[{file.reading.guess}]" if file.reading.guess else str(miss)) from None


def _in_text(text: str, arguments: EditArguments, files: Files) -> list[Splice]:
    cells = {0: files.masked(text)}
    return find_splices(cells, arguments.old_text, arguments.new_text, arguments.replace_all)[0]


def _in_notebook(text: str, arguments: EditArguments, files: Files) -> list[Splice]:
    """An edit of the cells' sources. Only a quote of the JSON itself reaches anything else."""
    sources = cell_sources(text)
    if not sources:
        return _in_text(text, arguments, files)
    cells = {cell: files.masked(source.text) for cell, source in sources.items()}
    try:
        found = find_splices(cells, arguments.old_text, arguments.new_text, arguments.replace_all)
    except NotFound:
        if '"' in arguments.old_text and arguments.old_text in text:
            return _in_text(text, arguments, files)
        raise
    return [sources[cell].replaced_by(apply_splices(cells[cell].real, found[cell])) for cell in found]


class WriteArguments(ToolArguments):
    path: str
    content: str
    encoding: str = ""


class WriteFile(EditTool[WriteArguments]):
    name = "write_file"
    description = "Create a file and its folders, or replace all of a file that you have read."
    arguments = WriteArguments
    label = "Write"

    def plan(self, arguments: WriteArguments, context: ToolContext) -> PlannedEdit:
        path = context.files.resolve(arguments.path, writing=True)
        data = context.files.read_bytes(path) if (context.files.root / path).exists() else None
        file = context.files.open_for_edit(path, data, arguments.encoding)
        if file.data and file.text.strip():
            if not context.reads.knows(path, file.data):
                has_read = context.reads.has_read(path)
                why = "it has changed since you read it" if has_read else "you have not read all of it"
                raise ToolError(f"Refused to overwrite {path}: {why}. Use edit_file, or read_file first.")
            refuse_placeholders(file.text, arguments.content)
        masked = context.files.masked(file.text)
        (whole,) = masked.unmask([Splice(0, len(masked.shown), arguments.content)])
        return PlannedEdit(path, file, file.rewritten(whole.replacement))
