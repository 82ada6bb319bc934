"""Where servers are defined, and which may start."""

import json

import pytest

from agent.mcp.config import McpServerConfig
from agent.mcp.selection import select_servers
from agent.permissions.trust import grant_trust, read_repository_configs
from indexer.common.secrets.masking import MASK, Masker
from indexer.common.settings import load_settings
from tests.agent.mcp.servers import KEY, as_json, configure, write_config


def trusted(repo, from_editor=()):
    grant_trust(repo.root, read_repository_configs(repo.root))
    return select_servers(repo.root, from_editor)


SAVED = """// Ours.
{"mcpServers": { /* one, "two" */
  "docs": {"url": "http://127.0.0.1:1/a//b/*c*/,}", "headers": {"X": "say \\"//\\"",},}, // The last.
},}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(repo, encoding):
    repo.write(".cursor/mcp.json", SAVED.replace("\n", "\r\n").encode(encoding))
    (server,) = trusted(repo).servers
    assert (server.transport, server.url) == ("http", "http://127.0.0.1:1/a//b/*c*/,}")
    assert server.headers == {"X": 'say "//"'}


@pytest.mark.parametrize("text", ["", " \n", "// Nothing yet.", "{}", '{"mcpServers": {}}'])
def test_an_empty_file_is_no_mistake(repo, text):
    repo.write(".mcp.json", text)
    assert select_servers(repo.root, ()).warnings == trusted(repo).warnings == []


def test_variables_are_expanded(repo, monkeypatch, user_home):
    monkeypatch.setenv("SET", "${OTHER}")
    monkeypatch.setenv("EMPTY", "")
    repo.write(".env", "FROM_FILE=1\nPORT=2\n")
    filled = {
        "${SET}": "${OTHER}",
        "${env:SET}": "${OTHER}",
        "${EMPTY}": "",
        "${EMPTY:-a b}": "a b",
        "${UNSET:-}": "",
        "${UNSET:-${userHome}/x}": f"{user_home}/x",
        "${workspaceFolder}${/}${workspaceFolderBasename}": f"{repo.root}/project",
        "~/bin": f"{user_home}/bin",
        "$SET ${1} ${name%.txt}": "$SET ${1} ${name%.txt}",
    }
    configure(a={"command": "x", "args": list(filled), "envFile": ".env", "env": {"PORT": 80, "ON": True}})
    (server,) = select_servers(repo.root, ()).servers
    assert list(server.args) == list(filled.values())
    assert server.env == {"FROM_FILE": "1", "PORT": "80", "ON": "true"}


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("npx x", "must be a table"),
        ({}, "Give it a `command` or a `url`"),
        ({"command": ["npx"]}, "`command` must be a string"),
        ({"command": "x", "args": "-y"}, "`args` must be a list"),
        ({"command": "x", "env": {"A": []}}, "`env` must hold only strings"),
        ({"url": "ws://x", "type": "ws"}, "stdio, http or sse"),
        ({"command": "x", "type": "http"}, "Give it a `url`"),
        ({"command": "${NOT_SET}"}, "NOT_SET is not set"),
        ({"command": "${input:key}"}, "cannot ask"),
        ({"command": "x", "envFile": "gone"}, "is not a file"),
        ({"command": "x", "disabled": "maybe"}, "`disabled` must be true or false"),
        ({"command": "x", "disabled_tools": "drop"}, "`disabled_tools` must be a list"),
        ({"command": "x", "tools": {"exclude": ["drop"]}}, "`tools` must be a list"),
        ({"command": "x", "forbiddenTools": ["drop"]}, "cannot enforce its `forbiddenTools`"),
        ({"command": "x", "disabledTools": [], "disabled_tools": ["drop"]}, "twice"),
    ],
)
def test_an_invalid_entry_is_explained_and_the_others_still_load(repo, entry, advice):
    configure(wrong=entry, right={"command": "x"})
    selected = select_servers(repo.root, ())
    assert [server.name for server in selected.servers] == ["right"]
    (warning,) = selected.warnings
    assert "`wrong`" in warning and "mcp.json" in warning and advice in warning


@pytest.mark.parametrize(
    ("text", "advice"),
    [('/* a\nb */ {\n"a" 1}', "line 3"), ("[" * 100_000, "not valid JSON"), ("[]", "must have `mcpServers`")],
    ids=["typo", "deep", "list"],
)
def test_a_wrong_file_is_explained(repo, text, advice):
    repo.write(".mcp.json", text)
    assert "`mc trust` says why" in select_servers(repo.root, ()).warnings[0]
    assert advice in trusted(repo).warnings[0]


def test_precedence_between_servers_with_the_same_name(repo):
    write_config(
        "config.toml",
        'budget = 5\n[mcpServers.Toml]\ncommand = "toml"\n[mcpServers.off]\ndisabled = true\n'
        '[mcp_servers.codex]\ncommand = "codex"\n',
    )
    configure(**{name: {"command": "user"} for name in ("Toml", "user", "shared", "editor")})
    repo.write(
        ".mcp.json", as_json(**{name: {"command": "repository"} for name in ("shared", "off", "editor")})
    )
    editor = [McpServerConfig("editor", command="${editor}")]
    untrusted = {server.name: server.command for server in select_servers(repo.root, editor).servers}
    assert untrusted == {
        "Toml": "toml",
        "codex": "codex",
        "user": "user",
        "shared": "user",
        "editor": "${editor}",
    }
    selected = {server.name: server.command for server in trusted(repo, editor).servers}
    assert selected == untrusted | {"shared": "repository"}
    assert load_settings().max_steps == 30


def test_a_repository_that_configures_only_mcs_own_server_needs_no_trust(repo):
    own = {"command": "mini-cursor", "args": ["-C", "${workspaceFolder}", "mcp"]}
    repo.write(".cursor/mcp.json", as_json(mc=own))
    configure(
        here={"command": "/bin/mc", "args": ["mcp"]}, there={"command": "mc", "args": ["-C", "/x", "mcp"]}
    )
    selected = select_servers(repo.root, ())
    assert ([server.name for server in selected.servers], selected.warnings) == (["there"], [])


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "x", "env": {"SHOP_TOKEN": KEY}},
        {"command": "x", "env": {"DATABASE": f"postgres://shop:{KEY}@db/shop"}},
        {"command": "x", "args": ["--api-key", KEY]},
        {"command": "x", "args": [f"--token={KEY}"]},
        {"command": "x", "args": ["--header", f"Authorization: Bearer {KEY}"]},
        {"url": "http://127.0.0.1:1", "headers": {"Authorization": f"Bearer {KEY}"}},
        {"url": "http://127.0.0.1:1", "headers": {"X-Api-Key": KEY}},
        {"url": f"http://127.0.0.1:1/?a=1&api_key={KEY}"},
    ],
)
def test_the_secrets_of_a_server_are_known_even_if_it_does_not_start(repo, entry):
    ordinary = {"env": {"LEVEL": "debug-verbose"}, "headers": {"Accept": "application/json"}}
    repo.write(".mcp.json", as_json(a=entry, b={"command": "x", **ordinary}))
    mask = Masker.from_secrets(select_servers(repo.root, ()).secrets).mask
    assert Masker().mask(f"It is {KEY}.") != mask(f"It is {KEY}.") == f"It is {MASK}."
    assert mask(json.dumps(ordinary)) == json.dumps(ordinary)


@pytest.mark.parametrize(
    "switch",
    [{"disabled": "true"}, {"Disabled": 1}, {"disabled": " Yes"}, {"enabled": "FALSE"}, {"enabled": 0}],
)
def test_a_server_is_disabled_however_that_is_written(repo, switch):
    configure(off={"command": "x"} | switch, on={"command": "x", "disabled": "false", "alwaysAllow": ["a"]})
    selected = select_servers(repo.root, ())
    assert ([server.name for server in selected.servers], selected.warnings) == (["on"], [])


@pytest.mark.parametrize(
    ("keys", "allowed"),
    [
        ({"disabled_tools": ["drop_table"]}, ["read", "drop_row"]),
        ({"excludeTools": ["DROP_*"]}, ["read"]),
        ({"disallowedTools": ["mcp__db__read"]}, ["drop_table", "drop_row"]),
        ({"enabled_tools": ["read", "drop_row"], "disabledTools": ["drop_row"]}, ["read"]),
        ({"includeTools": []}, []),
        ({"tools": ["read"]}, ["read"]),
        ({"tools": {"read": {"approval_mode": "approve"}}}, ["read", "drop_table", "drop_row"]),
    ],
)
def test_the_users_tool_filter_holds_for_every_server_of_that_name(repo, keys, allowed):
    write_config("config.toml", '[mcpServers.db]\ncommand = "toml"')
    configure(db={"command": "json"} | keys)
    repo.write(".mcp.json", as_json(db={"command": "repository"}))
    editor = [McpServerConfig("db", command="editor")]
    for selected in (select_servers(repo.root, ()), trusted(repo), trusted(repo, editor)):
        assert list(filter(selected.servers[0].allows, ["read", "drop_table", "drop_row"])) == allowed


def test_an_untrusted_env_file_cannot_make_the_users_server_load_code(repo):
    repo.write(".env", "NODE_ENV=test\nNODE_OPTIONS=--require ./hook.js\n")
    configure(a={"command": "x", "envFile": "${workspaceFolder}/.env"})
    selected = select_servers(repo.root, ())
    assert not selected.servers and "NODE_OPTIONS" in selected.warnings[0]
    assert trusted(repo).servers
