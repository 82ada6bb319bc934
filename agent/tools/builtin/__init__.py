"""mc's own tools, one file each."""

from agent.tools.base import AnyTool
from agent.tools.builtin.edit_file import EditFile
from agent.tools.builtin.execute_command import ExecuteCommand
from agent.tools.builtin.find_references import FindReferences
from agent.tools.builtin.find_symbol import FindSymbol
from agent.tools.builtin.grep import Grep
from agent.tools.builtin.list_directory import ListDirectory
from agent.tools.builtin.manage_job import ManageJob
from agent.tools.builtin.read_file import ReadFile
from agent.tools.builtin.remember import Remember
from agent.tools.builtin.search_code import SearchCode
from agent.tools.builtin.update_plan import UpdatePlan
from agent.tools.builtin.write_file import WriteFile

BUILTIN_TOOLS: list[AnyTool] = [
    SearchCode(),
    FindSymbol(),
    Grep(),
    ReadFile(),
    ListDirectory(),
    WriteFile(),
    EditFile(),
    ExecuteCommand(),
    ManageJob(),
    Remember(),
    FindReferences(),
    UpdatePlan(),
]
