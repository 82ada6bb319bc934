from agent.permissions.effects import Effect
from agent.tools.arguments import Arguments, Count
from agent.tools.base import Result, ToolContext
from agent.tools.match_results import PAGE_SIZE, match_result
from agent.tools.searching import SourceTool, ask, source_and_path
from indexer import api
from indexer.base.runs import MOST_CONTEXT
from indexer.base.text import count


class GrepArguments(Arguments):
    pattern: str
    path: str = ""
    offset: Count = 0
    context: Count = 0
    source: str = ""


class Grep(SourceTool[GrepArguments]):
    name = "grep"
    description = (
        "List every line that matches a Python regex. path: a folder or glob. context: lines around."
    )
    arguments = GrepArguments
    effect = Effect.SEARCH
    label = "Grep"

    async def run(self, arguments: GrepArguments, context: ToolContext) -> Result:
        source, path = source_and_path(arguments.source, arguments.path, context)
        around = min(arguments.context, MOST_CONTEXT)
        request = api.Grep(
            arguments.pattern, api.Scope(paths=(path,)), arguments.offset, PAGE_SIZE, context=around
        )
        page = await ask(source, request, context)
        heading = "No matches"
        if page["total"]:
            heading = f"{count(page['total'], 'line')} in {count(page['files'], 'file')}"
        # Beside matches, skipped images are noise. A file that is merely large may hold more of them.
        may_hide_matches = any("max_file_size" in file["reason"] for file in page["skipped"])
        notice = page.get("notice") if may_hide_matches or path or source or not page["total"] else None
        return match_result(heading, page["matches"], arguments.offset, page["total"], context, notice)
