from agent.errors import ToolError
from agent.tools.arguments import Arguments
from agent.tools.base import Edit, EditTool, ToolContext
from agent.workspace.matching import find_splices, spelled_in_notebook
from agent.workspace.placeholders import refuse_placeholders
from agent.workspace.textfile import TextFile
from indexer.base.paths import is_notebook
from indexer.base.secrets import MASK


class EditArguments(Arguments):
    path: str
    old_text: str
    new_text: str
    replace_all: bool = False


class EditFile(EditTool[EditArguments]):
    name = "edit_file"
    description = (
        "Change part of a file. old_text, without line numbers, must match one place unless replace_all."
    )
    arguments = EditArguments
    label = "Edit"

    def plan(self, arguments: EditArguments, context: ToolContext) -> Edit:
        path = context.files.resolve(arguments.path, writing=True)
        file = TextFile(context.files.root / path, context.files.read_bytes(path))
        old = arguments.old_text
        new = arguments.new_text
        if MASK in old and MASK not in file.text:
            raise ToolError(f"{MASK} hides a secret and is not in the file. Edit the text around it instead.")
        refuse_placeholders(file.text, new)
        if is_notebook(path):
            old, new = spelled_in_notebook(file.text, old, new)
        splices = find_splices(file.text, context.files.as_shown(file.text), old, new, arguments.replace_all)
        return Edit(path, file, file.spliced(splices))
