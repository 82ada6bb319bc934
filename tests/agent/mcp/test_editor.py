"""An editor's servers, beside the user's."""

import asyncio
import json

import psutil
import pytest
from acp import RequestError, schema

from agent.execution.processes import is_alive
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


def test_old_sessions_give_up_their_servers_and_closing_one_ends_them(repo, model, tmp_path):
    configure(shop=plain(pids=str(tmp_path / "pids")))
    model.default = "Done."
    servers = []

    def running():
        return [is_alive(server) for server in servers]

    async def use():
        async with Editor("allow_once").connected() as agent:

            async def prompt(session):
                await agent.prompt(session_id=session, prompt=[text("go")])
                servers.append(psutil.Process(json.loads((tmp_path / "pids").read_text())[0]))

            sessions = [
                (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id for _ in range(5)
            ]
            for session in sessions:
                await prompt(session)
            assert running() == [False, False, True, True, True]
            model.says(call("shop__echo"))
            await prompt(sessions[0])
            assert model.results() == ["echo {}"] and running() == [False, False, False, True, True, True]
            await agent.close_session(session_id=sessions[0])
            assert running() == [False, False, False, True, True, False]
            with pytest.raises(RequestError, match="no open conversation"):
                await prompt(sessions[0])

    asyncio.run(use())
