from agent.permissions.effects import Effect
from agent.tools.arguments import Arguments, Count
from agent.tools.base import Result, Tool, ToolContext
from agent.tools.match_results import PAGE_SIZE, match_result
from indexer import api
from indexer.base.text import count


class ReferenceArguments(Arguments):
    name: str
    path: str = ""
    depth: Count = 1
    callees: bool = False
    offset: Count = 0


class FindReferences(Tool[ReferenceArguments]):
    name = "find_references"
    description = (
        "List the calls, imports and overrides of one definition, without namesakes or comments. "
        "name: Cart.total or file:line. path: where it is defined. depth=2 adds the callers' callers. "
        "callees: what it calls instead."
    )
    arguments = ReferenceArguments
    effect = Effect.SEARCH
    label = "References"
    smallest_window = 8000

    async def run(self, arguments: ReferenceArguments, context: ToolContext) -> Result:
        request = api.FindReferences(
            name=arguments.name,
            near=arguments.path,
            depth=max(arguments.depth, 1),
            callees=arguments.callees,
            offset=arguments.offset,
            limit=PAGE_SIZE,
        )
        page = await context.index.ask(request)
        heading = count(page["total"], "callee" if arguments.callees else "reference")
        if len(page["definitions"]) == 1:
            heading += " of {symbol} ({path}:{line})".format(**page["definitions"][0])
        return match_result(
            heading, page["references"], arguments.offset, page["total"], context, page.get("notice")
        )
