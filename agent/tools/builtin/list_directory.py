import os

from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.tools.arguments import Arguments
from agent.tools.base import Result, Tool, ToolContext


class ListArguments(Arguments):
    path: str = "."


class ListDirectory(Tool[ListArguments]):
    name = "list_directory"
    description = "List one folder."
    arguments = ListArguments
    effect = Effect.READ
    label = "List"

    async def run(self, arguments: ListArguments, context: ToolContext) -> Result:
        folder = context.files.root / context.files.resolve(arguments.path)
        if not folder.is_dir():
            advice = " Use read_file." if folder.exists() else ""
            raise ToolError(f"{arguments.path} is not a folder.{advice}")
        with os.scandir(folder) as scan:
            entries = sorted((entry for entry in scan if entry.name != ".git"), key=lambda entry: entry.name)
        folders = [f"{entry.name}/" for entry in entries if entry.is_dir()]
        files = [entry.name for entry in entries if not entry.is_dir()]
        return Result("\n".join(folders + files) or "The folder is empty.", f"{len(entries)} entries")
