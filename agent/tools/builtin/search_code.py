from agent.conversation.quotes import Quote
from agent.permissions.effects import Effect
from agent.sizes import byte_size
from agent.tools.arguments import Arguments, Count
from agent.tools.base import Result, ToolContext
from agent.tools.searching import SourceTool, ask, source_and_path
from indexer import api
from indexer.base.passages import location, render_passages
from indexer.base.text import count

_MOST_HITS = 30
_POINTER_SIZE = 80  # Bytes kept free for each hit, in case it can only be pointed to.


class SearchArguments(Arguments):
    query: str
    path: str = ""
    limit: Count = 6
    source: str = ""


class SearchCode(SourceTool[SearchArguments]):
    name = "search_code"
    description = (
        "Find code by meaning or topic; gives the best passages, not every match. path: a folder or glob."
    )
    about_source = "source, here and in other tools: dependencies, commits, conversations or all."
    arguments = SearchArguments
    effect = Effect.SEARCH
    label = "Search"

    async def run(self, arguments: SearchArguments, context: ToolContext) -> Result:
        limit = min(max(arguments.limit, 1), _MOST_HITS)
        source, path = source_and_path(arguments.source, arguments.path, context)
        request = api.Search(arguments.query, limit, api.Scope(paths=(path,)), for_model=True)
        found = await ask(source, request, context)
        hits = found["results"]
        entries = [found["notice"]] if "notice" in found else []
        room = context.limit - _POINTER_SIZE * len(hits) - byte_size("".join(entries))
        quotes = []
        for hit in hits:
            (passage,) = render_passages([hit])
            if byte_size(passage) <= room:
                room -= byte_size(passage)
                entries.append(passage)
                quotes.append(Quote.of(hit))
            else:
                entries.append(f"{location(hit)} {hit['symbol']} (not shown; use read_file)")
        text = "\n".join(entries) or "Nothing found. Try other words, or grep."
        return Result(text, count(len(hits), "passage"), quotes)
