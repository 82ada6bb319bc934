"""`mc trust`."""

import json

from tests.agent.mcp.servers import KEY, as_json, plain, tool_names
from tests.support.terminal import finish, spawn


def test_a_repositorys_servers_start_only_while_its_files_are_trusted(repo, model, tmp_path):
    pids = tmp_path / "pids"
    repo.write(".mcp.json", as_json(shop=plain(pids=str(pids)), second=plain()))
    model.default = "Done."

    def starts():
        pids.unlink(missing_ok=True)
        done = repo.mc("ask", "--yes", "--budget", "0", "--json", "go")
        events = [json.loads(line) for line in done.stdout.splitlines()]
        told = [event for event in events if "mc trust" in event.get("message", "")]
        assert ("shop__echo" in tool_names(model.requests[-1])) == pids.exists()
        assert len(told) == (0 if pids.exists() else 1)
        return pids.exists()

    assert "mc trust --yes" in repo.mc("trust", input="y\n", status=2).stderr
    assert not starts()
    repo.mc("trust", "--yes")
    assert starts() and "trusted already" in repo.mc("trust").stdout
    repo.write(".cursor/mcp.json", as_json(more=plain()))
    assert not starts()
    repo.mc("trust", "--yes")
    repo.mc("trust", "--revoke")
    assert not starts()


def test_it_shows_what_would_start_as_text_and_asks(repo):
    local = {"command": "npx", "args": ["a\nb\x1b[2J"], "env": {"API_KEY": KEY, "NODE_OPTIONS": "-r ./x.js"}}
    remote = {"url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
    repo.write(".mcp.json", as_json(local=local, remote=remote, wrong={}))
    for answer, status in (("", 1), ("y", 0)):
        child = spawn(repo, "trust")
        child.expect("Trust it")
        child.sendline(answer)
        shown = finish(child, status)
    for text in (
        "npx 'a\\nb\\x1b[2J'",
        "NODE_OPTIONS=-r ./x.js",
        "Bearer ${SHOP_TOKEN}",
        "`wrong`",
        "language servers",
    ):
        assert text in shown
    assert KEY not in shown and "\x1b" not in shown
