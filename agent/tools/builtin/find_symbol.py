from agent.permissions.effects import Effect
from agent.tools.arguments import Arguments, Count
from agent.tools.base import Result, ToolContext
from agent.tools.match_results import PAGE_SIZE, match_result
from agent.tools.searching import SourceTool, ask, where_else
from indexer import api
from indexer.base.text import count


class SymbolArguments(Arguments):
    name: str
    offset: Count = 0
    source: str = ""


class FindSymbol(SourceTool[SymbolArguments]):
    name = "find_symbol"
    description = "List every line with one exact identifier: its definitions, then the rest."
    arguments = SymbolArguments
    effect = Effect.SEARCH
    label = "Symbol"

    async def run(self, arguments: SymbolArguments, context: ToolContext) -> Result:
        source = arguments.source.strip()
        page = await ask(
            source, api.FindSymbol(arguments.name, offset=arguments.offset, limit=PAGE_SIZE), context
        )
        notice = page.get("notice", "")
        if not (source or page["total_definitions"] or arguments.offset):
            notice = f"{notice} {await where_else(arguments.name, context)}".strip()
        heading = f"{count(page['total_definitions'], 'definition')}, {count(page['total_uses'], 'use')}"
        matches = [*page["definitions"], *page["uses"]]
        return match_result(heading, matches, arguments.offset, page["total"], context, notice)
