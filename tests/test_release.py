"""What releases have offered, seen from outside as a program sees it. Add to this file; never take away.

Later releases may add keys, arguments and tools, so each check asks for at least what was offered.
"""

import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing

import mcp
import pytest

from indexer.common.folders import root_key
from tests.support.model import Http, call
from tests.support.repo import FIXTURES, MC

AGENT_FLAGS = (
    "--budget --file -m --model -y --yes --allow-risky --check --read-only --max-steps -c --continue --resume"
    " --auto --image --effort --max-cost --plan"
)
FLAGS = {
    "index": "--json --watch --no-wait --rebuild --embedding-model -y --yes",
    "search": "--json -k --path --lang --mode --explain --source",
    "context": "--json --budget --file",
    "ask": f"--json {AGENT_FLAGS}",
    "chat": AGENT_FLAGS,
    "symbol": "--json --limit --offset --source",
    "grep": "--json --source",
    "sources": "--json --name",
    "refs": "--json --depth --callees --path --exclude -l --vimgrep --limit --offset",
    "impact": "--json --tests",
    "review": "--json -m --model --effort --max-cost",
    "diff": "--json",
    "undo": "--json --list",
    "redo": "--json",
    "history": "--json --delete",
    "eval": "--json --commits --embedding-model",
    "status": "--json",
    "stop": "--json",
    "doctor": "--json",
    "clean": "--json --all --undo",
    "prune": "--json --older-than",
    "mcp": "",
    "acp": "-m --model --auto",
    "lsp": "",
    "approvals": "--json --remove --clear",
    "auth": "--json --delete",
    "config": "--json --unset --repo",
    "trust": "-y --yes --revoke",
}
SETTINGS = {
    "model": "",
    "completion_model": "",
    "context_window": 0,
    "max_output_tokens": 0,
    "effort": "",
    "prices": [],
    "model_timeout": 300,
    "max_steps": 30,
    "budget": 6000,
    "base_urls": [],
    "check": "",
    "language_servers": ["all"],
    "allow_commands": [],
    "sandbox_read": [],
    "command_timeout": 300,
    "mcp_wait": 10,
    "skill_folders": ["~/.agents/skills", "~/.claude/skills"],
    "max_commits": 2000,
    "mcp_conversations": "no",
    "max_file_size": 1_000_000,
    "idle_timeout": 1800,
    "vector_cache_size": 1000,
    "chroma_url": "",
    "chroma_tenant": "default_tenant",
    "chroma_database": "default_database",
    "embedding_url": "",
}
PROVIDERS = "openai deepseek anthropic gemini openrouter ollama llamacpp vllm lmstudio"

# An argument is its name and JSON type, or its choices. A question mark makes it optional.
AGENT_TOOLS = {
    "search_code": "query:string path?:string limit?:integer source?:string",
    "find_symbol": "name:string offset?:integer source?:string",
    "grep": "pattern:string path?:string offset?:integer source?:string",
    "read_file": "path:string start_line?:integer end_line?:integer encoding?:string source?:string",
    "list_directory": "path?:string",
    "write_file": "path:string content:string encoding?:string",
    "edit_file": "path:string old_text:string new_text:string replace_all?:boolean encoding?:string",
    "execute_command": "command:string working_directory?:string timeout?:integer background?:boolean",
    "manage_job": "action:list|logs|wait|stop job_id?:integer",
    "remember": "note:string scope?:project|user",
    "find_references": "name:string path?:string depth?:integer callees?:boolean offset?:integer",
    "update_plan": "steps:array",
    "delegate": "tasks:array",
}
MCP_TOOLS = {
    "search_code": "query:string path?:string limit?:integer source?:string",
    "find_symbol": "name:string offset?:integer source?:string",
    "grep": "pattern:string source?:string",
    "get_context": "question:string budget?:integer",
    "index_status": "",
    "find_references": "name:string path?:string depth?:integer callees?:boolean offset?:integer",
    "find_impact": "base?:string",
}

PASSAGE = "path start_line end_line symbol language score text"
CONTEXT = "passages outlines pointers map tokens"
INDEX = "root files chunks pending_vectors embedding_model"
EVENTS = {
    "context": CONTEXT,
    "text": "text",
    "tool_call": "id name arguments",
    "tool_output": "id text",
    "tool_result": "id name text error summary",
    "notice": "message",
    "error": "message",
    "done": "answer stop_reason citations usage conversation changed",
}


def assert_keys(found, wanted):
    assert set(wanted.split()) <= set(found)


def assert_arguments(schema, offered):
    required = set()
    for argument in offered.split():
        name, kind = argument.split(":")
        described = schema["properties"][name.rstrip("?")]
        assert set(kind.split("|")) <= set(described.get("enum", [described["type"]])), argument
        if not name.endswith("?"):
            required.add(name)
    assert set(schema.get("required", ())) <= required


def events_of(repo, *arguments, **options):
    return [json.loads(line) for line in repo.mc("ask", "--json", *arguments, **options).stdout.splitlines()]


@pytest.fixture
def shop(repo):
    repo.write("fees.py", "def late_fee(days):\n    return days - 1  # -x marks it\n")
    repo.write("web/bill.py", "total = late_fee(3)\n")
    return repo


def test_commands_and_their_flags(repo):
    assert_keys(repo.mc("--help").stdout.split(), " ".join([*FLAGS, "--version", "-C"]))
    assert repo.mc("--version").stdout.startswith("mc ")
    for command, flags in FLAGS.items():
        assert_keys(repo.mc(command, "-h", env={"COLUMNS": "200"}).stdout.replace(",", " ").split(), flags)


@pytest.mark.parametrize(
    "spellings",
    [
        [
            ["search", "late fee", "-k", "1", "--json"],
            ["search", "--json", "-k1", "late", "fee"],
            ["search", "-k", "1", "--mode=hybrid", "--json", "--", "late fee"],
            ["search", "-k", "9", "-k", "1", "--path", "", "late fee", "--json"],
            ["-C", "web", "search", "late fee", "-k", "1", "--json"],
            ["-Cweb", "search", "late fee", "-k", "1", "--json"],
        ],
        [["search", "--json", "-x marks it"], ["search", "--json", "--", "-x", "marks", "it"]],
        [["search", "--json", "--days marks it"], ["search", "--json", "--", "--days", "marks", "it"]],
        [["search", "--json", "days", "-1"], ["search", "--json", "days -1"]],
        [["context", "--json", "-x marks", "--budget=90"], ["context", "--budget", "90", "--json", "--", "-x marks"]],
        [["config", "Max-Steps", "--json"], ["config", "--json", "max_steps"]],
        [["config", "check", "-x foo", "--json"], ["config", "--json", "check", "--", "-x", "foo"]],
        [["config", "check", "--unset", "--json"], ["config", "--json", "--unset", "check"]],
    ],
    ids=lambda spellings: " ".join(spellings[0]),
)  # fmt: skip
def test_spellings_that_mean_the_same(shop, spellings):
    shop.mc("index")
    first, *others = [json.loads(shop.mc(*arguments).stdout) for arguments in spellings]
    assert any(first.values())
    assert others == [first] * len(others)


def test_json_of_the_index_and_of_retrieval(shop):
    assert_keys(shop.json("status"), "root files chunks pending_vectors pid")
    assert_keys(shop.json("index", ".", "--rebuild", "--yes"), f"{INDEX} embedded")
    assert_keys(shop.json("index", "--no-wait"), f"{INDEX} embedded")
    assert_keys(shop.json("status"), f"{INDEX} pid watcher vector_problem")
    assert_keys(shop.json("status", "fees.py"), "path indexed reason language chunks")
    for mode in ("hybrid", "keyword", "vector"):
        found = shop.json(
            "search", "-", "--mode", mode, "--lang", "py", "--path", "web", "--explain", input="fee"
        )
        assert_keys(found["results"][0], f"{PASSAGE} signals")
    context = shop.json("context", "late fee", "--file", "fees.py:1-2", "--file", "web/bill.py")
    assert_keys(context, CONTEXT)
    assert_keys(context["passages"][0], PASSAGE)
    page = shop.json("symbol", "late_fee", "--limit", "5", "--offset", "0")
    assert_keys(page, "definitions uses total_definitions total_uses total")
    assert_keys(page["definitions"][0], "path line symbol text kind start_line end_line")
    assert_keys(page["uses"][0], "path line symbol text")
    health = shop.json("doctor")
    assert_keys(health, "ok checks")
    assert_keys(health["checks"][0], "name status detail")
    assert shop.json("stop") == {"stopped": True}
    assert_keys(shop.json("clean", "--all")["indexes"][0], "root bytes deleted")
    assert_keys(shop.json("auth")["providers"], PROVIDERS)
    assert_keys(shop.json("approvals"), "root commands removed")


def test_json_of_eval(repo):
    for number in range(2):
        repo.write("fees.py", f"late_fee = {number}\n")
        repo.commit("Change the late fee")
    result = repo.json("eval", "--commits", "1")
    assert_keys(result, "base queries files embedding_model modes")
    for mode in ("keyword", "vector", "hybrid"):
        assert_keys(result["modes"][mode], "hit_at_1 hit_at_5 mrr")


def test_json_of_a_turn_and_of_what_it_leaves(shop, model):
    edit = call("edit_file", path="fees.py", old_text="- 1", new_text="- 2")
    model.says([edit, call("execute_command", command="echo hello")], "See fees.py:2.")
    events = events_of(shop, "-x marks the late fee", "-ymscripted", "--allow-risky", "--check=true")
    done = events[-1]
    assert_keys(done["usage"], "input_tokens cached_tokens output_tokens cost")
    assert_keys(done["citations"][0], "path start_line end_line verified")
    assert (done["stop_reason"], done["changed"]) == ("complete", ["fees.py"])
    events += events_of(shop, "-c", "the script has ended", status=1)
    events += events_of(shop, "no model", env={"MC_MODEL": ""})
    for kind, keys in EVENTS.items():
        assert_keys(next(event for event in events if event["type"] == kind), keys)

    assert_keys(shop.json("diff")["files"][0], "path status diff")
    assert_keys(shop.json("undo", "--list")["turns"][0], "request began conversation files waits")
    report = "request restored removed conflicts copies ignored head staged stays passed_over"
    assert_keys(shop.json("undo"), report)
    assert shop.json("undo")["request"] is None
    assert len(shop.json("undo", "--list")["undone"]) == 1
    assert_keys(shop.json("redo"), report)
    assert_keys(shop.json("clean", "--undo")["undo"][0], "root bytes deleted")
    assert_keys(shop.json("history")["conversations"][0], "id updated turns model title")
    shown = shop.json("history", done["conversation"])
    assert shown["id"] == done["conversation"]
    assert_keys(shown["messages"][0], "role text")


def test_history_deletes_just_what_follows_the_flag(repo, model):
    model.default = "Done."
    ids = [events_of(repo, "hello")[-1]["conversation"] for _ in range(6)]
    assert repo.json("history", "--delete", *ids[:2]) == {"deleted": sorted(ids[:2])}
    assert repo.json("history", f"--delete={ids[2]}") == {"deleted": [ids[2]]}
    assert repo.json("history", ids[3], "--delete", ids[4]) == {"deleted": [ids[4]]}
    assert repo.json("history", "--delete", "all") == {"deleted": sorted([ids[3], ids[5]])}


@pytest.mark.parametrize(
    ("reply", "flags", "stop_reason", "status"),
    [
        ("Done.", ["--read-only"], "complete", 0),
        (call("list_directory"), ["--max-steps", "2"], "max_steps", 1),
        (call("read_file", path="nope"), [], "stuck", 1),
        (Http(403, "no"), [], "error", 1),
        pytest.param("", [], "error", 1, marks=pytest.mark.slow),  # An empty reply is retried, with waits.
        ("Done.", ["--model", "gpt-4o", "--max-cost", "0.000001"], "max_cost", 1),
        ("Done.", ["--yes", "--check", "false"], "check_failed", 1),
        ("Done.", ["--model", ""], "no_model", 0),
    ],
)
def test_stop_reasons_and_their_exit_statuses(repo, model, reply, flags, stop_reason, status):
    model.says(call("write_file", path="a.txt", content="a"))
    model.default = reply
    assert events_of(repo, "go", *flags, status=status)[-1]["stop_reason"] == stop_reason


def test_an_interrupted_turn_exits_130(repo, model):
    asked, released = threading.Event(), threading.Event()
    model.says(lambda _: asked.set() or (released.wait(120) and "Late."))
    command = [*MC, "ask", "go", "--json"]
    with subprocess.Popen(command, cwd=repo.root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as mc:
        assert asked.wait(120)
        mc.send_signal(signal.SIGINT)
        last_event = json.loads(mc.communicate()[0].splitlines()[-1])
    released.set()
    assert (last_event["stop_reason"], mc.returncode) == ("cancelled", 130)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("", 0),
        ("prune --older-than 0", 1),
        ("ask --resume 0123 go", 1),
        ("serach fee", 2),
        ("search", 2),
        ("search fee --nope", 2),
        ("search fee --mode nope", 2),
        ("symbol a --offset -1", 2),
        ("prune", 2),
        ("history --delete", 2),
        ("ask --continue --resume 0123 go", 2),
        ("auth nobody", 2),
    ],
)
def test_exit_statuses(repo, arguments, status):
    repo.mc(*arguments.split(), status=status)


def test_settings_their_defaults_and_their_variables(repo, monkeypatch):
    for name in ("MC_IDLE_TIMEOUT", "MC_MCP_WAIT", "MC_SKILL_FOLDERS", "MC_LANGUAGE_SERVERS"):
        monkeypatch.delenv(name)
    shown = repo.json("config")
    assert_keys(shown, "file settings")
    for name, default in SETTINGS.items():
        assert shown["settings"][name] == {"value": default, "source": "default"}
    texts = dict.fromkeys(SETTINGS, "7") | {"effort": "low", "mcp_conversations": "yes"}
    changed = repo.json("config", env={f"MC_{name.upper()}": text for name, text in texts.items()})[
        "settings"
    ]
    for name, default in SETTINGS.items():
        assert changed[name]["value"] == {int: 7, str: texts[name], list: ["7"]}[type(default)]


def test_the_agents_tools(repo, model):
    model.says("Done.")
    repo.mc("ask", "hello")
    tools = {tool["function"]["name"]: tool["function"] for tool in model.requests[0]["tools"]}
    for name, arguments in AGENT_TOOLS.items():
        assert_arguments(tools[name]["parameters"], arguments)


def test_helpers_their_tool_and_their_events(repo, model):
    model.says(call("delegate", tasks=[{"name": "a", "task": "Look.", "paths": ["a/"]}]), "Seen.", "Done.")
    events = events_of(repo, "hello")
    lead, helper = (
        {tool["function"]["name"]: tool["function"] for tool in one["tools"]} for one in model.requests[:2]
    )
    assert_arguments(
        lead["delegate"]["parameters"]["properties"]["tasks"]["items"], "name:string task:string paths?:array"
    )
    assert_arguments(helper["send_message"]["parameters"], "to:string text:string wait?:boolean")
    assert_keys(next(event for event in events if event["type"] == "helper"), "agent state text")


def test_the_mcp_servers_tools(shop):
    async def use():
        arguments = [*MC[1:], "-C", str(shop.root), "mcp"]
        server = mcp.StdioServerParameters(command=MC[0], args=arguments, env=dict(os.environ))
        async with mcp.Client(server) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            for name, offered in MCP_TOOLS.items():
                assert_arguments(tools[name].input_schema, offered)
            for name, given, keys in (
                ("search_code", {"query": "fee", "path": "web", "limit": 50}, "results"),
                ("find_symbol", {"name": "late_fee", "offset": 0}, "definitions uses total"),
                ("get_context", {"question": "fee", "budget": 100}, CONTEXT),
                ("index_status", {}, f"{INDEX} pid"),
            ):
                assert_keys((await client.call_tool(name, given)).structured_content, keys)

    asyncio.run(use())


@pytest.mark.parametrize("stored", sorted((FIXTURES / "stored").iterdir()), ids=lambda path: path.name)
def test_stored_data_opens(repo, model, home, stored):
    """Each folder was written by the release that first had those formats. Never regenerate one."""
    key = root_key(repo.root)
    name = json.loads((stored / "conversation.json").read_text())["id"]

    def restore(source, target):
        (home / target).parent.mkdir(parents=True, exist_ok=True)
        (home / target).write_text((stored / source).read_text().replace("/project", str(repo.root)))

    restore("config.toml", "config/config.toml")
    restore("conversation.json", f"data/conversations/{key}/{name}.json")
    restore("notes.md", f"data/notes/{key}.md")
    (home / "data/undo" / key).mkdir(parents=True)
    with closing(sqlite3.connect(home / "data/undo" / key / "journal.sqlite")) as db:
        db.executescript((stored / "journal.sql").read_text())
    repo.write("a.py", "LIMIT = 2\n").chmod(0o644)

    assert repo.json("config")["settings"]["allow_commands"]["value"] == ["npm test"]
    assert repo.json("undo")["restored"] == ["a.py"] and repo.read("a.py") == "LIMIT = 1\n"
    assert repo.mc("history", name).stdout == "> raise LIMIT\n\nRaised in a.py:1.\n"
    model.says("Still here.")
    repo.mc("ask", "--continue", "and now?")
    for text in (
        "raise LIMIT",
        "Raised in a.py:1.",
        "Limits live in a.py.",
        "a.py changed on disk.",
    ):
        assert text in model.text()
    restore("root.json", f"data/roots/{key}.json")
    repo.mc("stop")
    assert repo.json("index", "--no-wait", env={"HF_HUB_OFFLINE": "1"})["embedding_model"] == "some/model"
