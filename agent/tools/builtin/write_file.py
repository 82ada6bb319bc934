from agent.errors import ToolError
from agent.tools.arguments import Arguments
from agent.tools.base import Edit, EditTool, ToolContext
from agent.workspace.placeholders import refuse_placeholders
from agent.workspace.textfile import Splice


class WriteArguments(Arguments):
    path: str
    content: str
    encoding: str = ""


class WriteFile(EditTool[WriteArguments]):
    name = "write_file"
    description = "Create a file and its folders, or replace all of a file that you have read."
    arguments = WriteArguments
    label = "Write"

    def plan(self, arguments: WriteArguments, context: ToolContext) -> Edit:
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
        return Edit(path, file, file.rewritten(whole.replacement))
