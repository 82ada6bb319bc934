"""An editor's servers, beside the user's."""

import asyncio

from acp import schema

from tests.agent.mcp.servers import KEY, configure, plain, web_server
from tests.cli.servers.test_acp import Editor, text
from tests.support.model import call
from tests.support.repo import free_port


def test_an_editors_http_server_works_beside_the_users_own(repo, model):
    configure(shop=plain())
    model.says(call("web__add", a=1, b=2), call("shop__echo"), "Done.")
    header = schema.HttpHeader(name="Authorization", value=f"Bearer {KEY}")

    async def use(url):
        server = schema.HttpMcpServer(type="http", name="web", url=url, headers=[header])
        async with Editor("allow_once", "allow_once").connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[server])).session_id
            await agent.prompt(session_id=session, prompt=[text(f"use {KEY}")])

    with web_server(free_port()) as url:
        asyncio.run(use(url))
    assert model.results() == ["3", "echo {}"] and KEY not in model.text()
