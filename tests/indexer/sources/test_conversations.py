import asyncio
import os

import mcp

from agent.conversation.history import Conversation
from agent.conversation.messages import ModelMessage, RequestPart, RetrievedPart, TextPart, UserMessage
from agent.conversation.storage import conversation_file, save_conversation
from indexer.common.folders import indexes_folder, vector_cache_file
from tests.support.model import call
from tests.support.packages import install_web_stack
from tests.support.repo import MC, free_port
from tests.support.secrets import stored_anywhere


def converse(repo, request, answer):
    asked = UserMessage([RetrievedPart("retrieved_code", ""), RequestPart(request)])
    conversation = Conversation(repo.root, messages=[asked, ModelMessage([TextPart(answer)], "model")])
    save_conversation(conversation)
    return conversation


def test_found_by_meaning_and_gone_from_every_store_once_deleted(repo, home, monkeypatch):
    monkeypatch.setenv("MC_CHROMA_URL", f"http://127.0.0.1:{free_port()}")  # A team's server is never asked.
    private = converse(repo, "Why is my zebrafinch unwell?", "Sick birds need a vet.")
    kept = converse(repo, "How is the invoice rounded?", "To whole cents.")
    conversation_file(kept).with_name("broken.json").write_text("{")
    found = repo.json("search", "--source", "conversations", "--mode", "vector", "ill pet")["results"]
    assert [(hit["source"], hit["path"]) for hit in found[:1]] == [("conversations", f"{private.id}.md")]
    assert "Sick birds" in found[0]["text"] and "retrieved_code" not in str(found)
    assert not vector_cache_file().exists()

    repo.mc("history", "--delete", private.id)
    assert not stored_anywhere(home, "zebrafinch") and not list(indexes_folder().iterdir())
    kept.messages.append(UserMessage([RequestPart("And the tax on a zebra?")]))
    save_conversation(kept)
    matches = repo.json("grep", "--source", "conversations", "zebra")["matches"]
    assert [match["text"] for match in matches] == ["# And the tax on a zebra?"]

    assert [source["source"] for source in repo.json("clean", ".")["sources"]] == ["conversations"]
    assert stored_anywhere(home, "invoice") == [conversation_file(kept)]


def test_the_model_reads_earlier_conversations_but_not_its_own(repo, model, start_agent):
    earlier = converse(repo, "How is the invoice rounded?", "To whole cents.")
    model.says(call("grep", pattern="invoice", source="conversations"))
    model.says(call("read_file", path=earlier.id[:4], source="conversations"), "Done.")
    start_agent(budget=0).ask("what did we say of the invoice?")
    found, read = model.results()
    assert found.startswith(f"1 line in 1 file.\nconversations:{earlier.id}.md:3 ")
    assert "To whole cents." in read


def test_mcp_serves_conversations_only_when_allowed(repo):
    converse(repo, "How is the Router made?", "By a zebrafinch.")
    install_web_stack(repo)

    async def use():
        arguments = [*MC[1:], "-C", str(repo.root), "mcp"]
        server = mcp.StdioServerParameters(command=MC[0], args=arguments, env=dict(os.environ))
        async with mcp.Client(server) as client:
            assert (
                "dependencies" in (tools := str(await client.list_tools())) and "conversations" not in tools
            )
            refused = await client.call_tool("search_code", {"query": "Router", "source": "conversations"})
            assert refused.is_error and "mcp_conversations yes" in refused.content[0].text
            everywhere = await client.call_tool("grep", {"pattern": "Router|zebra", "source": "all"})
            *_, last = everywhere.structured_content["matches"]
            assert "zebrafinch" not in str(everywhere) and last["source"] == "dependencies"
            assert f"\n{last['file']}:1 " in everywhere.content[0].text
            own = await client.call_tool("find_symbol", {"name": "Router"})
            assert f"{last['file']}:1 (webkit 1.2)" in own.content[0].text
            repo.mc("config", "--repo", "mcp_conversations", "yes")
            assert "zebrafinch" in str(await client.call_tool("grep", {"pattern": "zebra", "source": "all"}))

    asyncio.run(use())
