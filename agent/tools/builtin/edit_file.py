from agent.errors import ToolError
from agent.tools.arguments import Arguments
from agent.tools.base import Edit, EditTool, ToolContext
from agent.workspace.files import Files
from agent.workspace.matching import NotFound, find_splices
from agent.workspace.notebooks import cell_sources
from agent.workspace.placeholders import refuse_placeholders
from agent.workspace.textfile import Splice, apply_splices
from indexer.base.paths import is_notebook


class EditArguments(Arguments):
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

    def plan(self, arguments: EditArguments, context: ToolContext) -> Edit:
        path = context.files.resolve(arguments.path, writing=True)
        file = context.files.open_for_edit(path, context.files.read_bytes(path), arguments.encoding)
        refuse_placeholders(file.text, arguments.new_text)
        find = _in_notebook if is_notebook(path) else _in_text
        try:
            return Edit(path, file, file.spliced(find(file.text, arguments, context.files)))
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
