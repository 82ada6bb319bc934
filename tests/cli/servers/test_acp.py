"""`mc acp`, driven by the SDK's own client over standard input and output."""

import asyncio
import base64
import os
import sys
import threading
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from agent.permissions.trust import grant_trust
from tests.support.apis import ScriptedReply
from tests.support.commands import SLEEPER, is_gone, sleeper
from tests.support.images import png
from tests.support.model import Events, call, delta
from tests.support.repo import MC, functions
from tests.support.team import ScriptedTeam, delegate, write

ECHO_SERVER = """
import os
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
server = MCPServer("echo")
@server.tool()
def shout(text: str) -> str:
    return text.upper() + os.environ["ENDING"]
@server.tool()
def whisper(text: str) -> str:
    return text.lower()
@server.tool()
def shot(width: int) -> Image:
    return Image(path=f"{width}.png")
server.run()
"""


class Editor:
    def __init__(self, *choices):
        self.choices, self.updates, self.asked = list(choices), [], []
        self.buffers = {}
        self.capabilities = {}

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append(tool_call)
        kind = self.choices.pop(0)
        chosen = next(option.option_id for option in options if kind in (option.kind, option.name))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(option_id=chosen, outcome="selected")
        )

    async def create_elicitation(self, message, mode, **_):
        self.asked.append((message, mode.requested_schema.properties))
        return schema.AcceptElicitationResponse(content=self.choices.pop(0))

    async def read_text_file(self, path, **_):
        if path not in self.buffers:
            raise acp.RequestError.resource_not_found(path)
        return schema.ReadTextFileResponse(content=self.buffers[path])

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    @asynccontextmanager
    async def connected(self, *flags):
        async with acp.spawn_agent_process(
            self, *MC, "acp", *flags, env=dict(os.environ), use_unstable_protocol=True
        ) as (agent, _):
            files = schema.ClientCapabilities(
                fs=schema.FileSystemCapabilities(read_text_file=bool(self.buffers)), **self.capabilities
            )
            assert (
                await agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=files)
            ).agent_capabilities.load_session
            yield agent


def text(words):
    return schema.TextContentBlock(type="text", text=words)


def embedded(uri, content):
    return schema.EmbeddedResourceContentBlock(
        type="resource", resource=schema.TextResourceContents(uri=uri, text=content)
    )


def test_a_turn_with_a_selection_and_diffs_then_a_reload(repo, model):
    file = repo.write("my code.py", functions(10))
    repo.write("a.py", "x = 1\n")
    model.says(
        *(call("edit_file", path="a.py", old_text="1", new_text=new) for new in "23"), "Streamed in pieces."
    )
    model.says("Welcome back.")

    async def use():
        editor = Editor("reject_once", "allow_once")
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            selection = schema.ResourceContentBlock(
                type="resource_link", name="s", uri=f"{file.as_uri()}#L200:202"
            )
            unsaved = embedded((repo.root / "a.py").as_uri(), "x = 1  # not saved yet")
            closed = embedded((repo.root / ".env").as_uri(), "HIDDEN=1")
            done = await agent.prompt(session_id=session, prompt=[text("fix x"), selection, unsaved, closed])
        assert (done.stop_reason, editor.text(), repo.read("a.py")) == (
            "end_turn",
            "Streamed in pieces.",
            "x = 3\n",
        )
        assert len(editor.of("agent_message_chunk")) > 1
        context, edit = editor.of("tool_call")[:2]
        assert (context.locations[0].path, context.locations[0].line) == (str(file), 200)
        assert (edit.kind, edit.locations[0].path) == ("edit", str(repo.root / "a.py"))
        assert [(ask.content[0].old_text, ask.content[0].new_text) for ask in editor.asked] == [
            ("x = 1\n", "x = 2\n"),
            ("x = 1\n", "x = 3\n"),
        ]
        assert [update.status for update in editor.of("tool_call_update")] == [
            "failed",
            "in_progress",
            "completed",
        ]
        assert "not saved yet" in model.text(0) and "HIDDEN" not in model.text(0)

        editor = Editor()
        async with editor.connected() as agent:
            await agent.load_session(cwd=str(repo.root), session_id=session, mcp_servers=[])
            await agent.prompt(session_id=session, prompt=[text("hello again")])
            assert editor.text() == "Streamed in pieces.\n\nWelcome back."
            with pytest.raises(acp.RequestError, match="the script has ended"):
                await agent.prompt(session_id=session, prompt=[text("once more")])
        assert editor.text("user_message_chunk").startswith("fix x")
        replayed = [(call.title, call.kind, call.status) for call in editor.of("tool_call")[1:3]]
        assert editor.of("tool_call")[0].locations[0] in context.locations
        assert replayed == [("Edit a.py", "edit", "failed"), ("Edit a.py", "edit", "completed")]

    asyncio.run(use())


def test_cancelling_stops_a_command_or_a_silent_model(repo, model):
    asked, release = threading.Event(), threading.Event()
    model.says(
        call("execute_command", command=SLEEPER),
        lambda _: asked.set() or (release.wait(120) and "Late."),
        "Fine.",
    )

    async def use():
        async with Editor("allow_once").connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            for has_started in (lambda: sleeper(repo), asked.wait):
                turn = asyncio.create_task(agent.prompt(session_id=session, prompt=[text("go")]))
                await asyncio.to_thread(has_started)
                await agent.cancel(session_id=session)
                assert (await turn).stop_reason == "cancelled"
            assert is_gone(sleeper(repo))
            assert (await agent.prompt(session_id=session, prompt=[text("go")])).stop_reason == "end_turn"
            release.set()

    asyncio.run(use())


def test_the_editors_mcp_servers_give_tools_that_ask(repo, model):
    model.says(call("echo__shout", text="no"), call("echo__shout", text="yes"), "Done.")
    ending = schema.EnvVariable(name="ENDING", value="!")
    servers = [
        schema.McpServerStdio(name="echo", command=sys.executable, args=["-c", ECHO_SERVER], env=[ending]),
        schema.McpServerStdio(name="broken", command="/no/such/program", args=[], env=[]),
    ]

    async def use():
        editor = Editor("reject_once", "allow_once")
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=servers)).session_id
            await agent.prompt(session_id=session, prompt=[text("shout")])
        assert "`broken` did not start" in editor.text("agent_thought_chunk")

    asyncio.run(use())
    assert "declined" in model.results()[0] and model.results()[1] == "YES!"


def test_images_from_the_editor_and_from_an_mcp_tool_and_reasoning_as_thoughts(repo, model):
    file = repo.write("20.png", png(20, 20))
    grant_trust(repo.root, {})  # The server reads that file from its own folder.
    model.says(call("echo__shot", width="20"), ScriptedReply("Seen.", thinking="A private thought."))
    server = schema.McpServerStdio(name="echo", command=sys.executable, args=["-c", ECHO_SERVER], env=[])
    pasted = schema.ImageContentBlock(
        type="image", data=base64.b64encode(png()).decode(), mime_type="image/png"
    )
    linked = schema.ResourceContentBlock(type="resource_link", name="s", uri=file.as_uri())
    editor = Editor("allow_once")

    async def use():
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[server])).session_id
            with pytest.raises(acp.RequestError, match="not a whole PNG"):
                await agent.prompt(session_id=session, prompt=[pasted.model_copy(update={"data": "AAAA"})])
            await agent.prompt(session_id=session, prompt=[text("look"), pasted, linked])

    asyncio.run(use())
    assert [kind for kind, _ in model.steps()] == [
        "image",
        "image",
        "user",
        "call",
        "result",
        "image",
        "user",
    ]
    assert editor.text() == "Seen." and "A private thought." in editor.text("agent_thought_chunk")


def test_with_auto_an_mcp_tool_still_asks_and_always_covers_it_alone(repo, model, needs_sandbox):
    tools = ["echo__whisper", "echo__whisper", "echo__shout"]
    model.says(
        call("execute_command", command="touch a ../b"), *(call(name, text="A") for name in tools), "Done."
    )
    server = schema.McpServerStdio(name="echo", command=sys.executable, args=["-c", ECHO_SERVER], env=[])
    editor = Editor("allow_always", "reject_once")

    async def use():
        async with editor.connected("--auto") as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[server])).session_id
            await agent.prompt(session_id=session, prompt=[text("go")])

    asyncio.run(use())
    assert (repo.root / "a").exists() and not (repo.root.parent / "b").exists()
    assert len(editor.asked) == 2
    assert model.results()[1:3] == ["a", "a"] and "declined" in model.results()[3]


def test_mentions_and_the_editors_folder_reach_the_model(repo, model):
    repo.write("src/format.py", "class Formatter:\n    width = 80\n")
    linked = repo.write("lib/tax.py", "def vat(): ...\n").parent
    model.says("Done.")

    async def use():
        editor = Editor()
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root / "src"), mcp_servers=[])).session_id
            folder = schema.ResourceContentBlock(type="resource_link", name="lib", uri=linked.as_uri())
            await agent.prompt(session_id=session, prompt=[text("compare @Formatter and @nope.py"), folder])
        assert "@nope.py is not pinned" in editor.text()

    asyncio.run(use())
    for sent in ("The user is in src/.", "width = 80", "Outline of lib/:"):
        assert sent in model.text()


def test_a_command_runs_in_the_editors_folder_and_its_permission_says_so(repo, model):
    folder = repo.write("web/a.py", "").parent
    model.says(
        [
            call("execute_command", command="sh -c pwd"),
            call("execute_command", command="sh -c pwd", working_directory="."),
        ],
        "Done.",
    )
    editor = Editor("allow_once", "allow_once")

    async def use():
        async with editor.connected() as agent:
            with pytest.raises(acp.RequestError, match="absolute"):
                await agent.new_session(cwd="web", mcp_servers=[])
            session = (await agent.new_session(cwd=str(folder), mcp_servers=[])).session_id
            await agent.prompt(session_id=session, prompt=[text("go")])

    asyncio.run(use())
    assert [result.split()[0] for result in model.results()] == [str(folder), str(repo.root)]
    asked = editor.asked[0]
    assert (asked.title, asked.kind) == ("Run sh -c pwd (in web)", "execute") and str(
        folder
    ) in asked.content[0].content.text
    statuses = [
        update.status
        for update in editor.updates
        if getattr(update, "tool_call_id", "") == asked.tool_call_id
    ]
    assert list(filter(None, statuses)) == ["pending", "in_progress", "completed"]


def test_modes_plans_commands_cost_and_stop_reasons(repo, model, monkeypatch):
    monkeypatch.setenv("MC_PRICES", "scripted=1000/0")
    steps = call("update_plan", steps=["[x] Look", "[>] Write"])
    model.says([steps, call("write_file", path="a.py", content="x")], "A plan.", "A summary.")
    model.says(*(Events([delta(ending, content="Half")]) for ending in ("length", "content_filter")))
    editor = Editor()

    async def use():
        async with editor.connected() as agent:
            opened = await agent.new_session(cwd=str(repo.root), mcp_servers=[])
            session = opened.session_id
            assert [mode.id for mode in opened.modes.available_modes] == ["ask", "auto", "plan"]
            with pytest.raises(acp.RequestError, match="The modes are"):
                await agent.set_session_mode(session_id=session, mode_id="yes")
            await agent.set_session_mode(session_id=session, mode_id="plan")
            prompts = ("plan it", "/compact the plan", "more", "more")
            return [
                (await agent.prompt(session_id=session, prompt=[text(words)])).stop_reason
                for words in prompts
            ]

    assert asyncio.run(use()) == ["end_turn", "end_turn", "max_tokens", "refusal"]
    assert not editor.asked and not (repo.root / "a.py").exists()
    assert [(entry.content, entry.status) for entry in editor.of("plan")[0].entries] == [
        ("Look", "completed"),
        ("Write", "in_progress"),
    ]
    assert {"compact", "init"} <= {
        command.name for command in editor.of("available_commands_update")[0].available_commands
    }
    usage = editor.of("usage_update")[0]
    assert 0 < usage.used < usage.size == 32_000 and usage.cost.amount > 1
    assert "Compacted from" in editor.text() and "[>] Write" in model.text()


def test_the_shared_slash_commands_and_skills_run_in_an_editor(repo, model):
    repo.write(".agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Release\n---\nTag it first.\n")
    repo.commit()
    model.says("Drafted.", "Shipped.")
    editor = Editor()

    async def use():
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            for line in ("/model other", "/review", "/init be brief", "/ship today"):
                await agent.prompt(session_id=session, prompt=[text(line)])

    asyncio.run(use())
    announced = editor.of("available_commands_update")[0].available_commands
    names = "review model effort compact mcp init undo redo ship"
    assert " ".join(command.name for command in announced) == names
    assert "other, with a window" in editor.text() and "Nothing to review" in editor.text()
    assert model.requests[0]["model"] == "other" and model.text(0).endswith("be brief")
    assert "AGENTS.md" in model.text(0)
    assert "Tag it first." in model.text() and model.text().endswith("/ship today")


def test_unsaved_text_is_read_and_never_written_over(repo, model):
    dirty, saved = repo.write("dirty.py", "x = 1\n"), repo.write("saved.py", "y = 1\r\n")
    repo.write("closed.py", "z = 1\n")
    editor = Editor("allow_always")
    editor.buffers = {str(dirty): "x = 2\n", str(saved): "y = 1"}
    model.says([call("read_file", path=f"{name}.py") for name in ("dirty", "saved", "closed")])
    model.says(call("edit_file", path="dirty.py", old_text="x", new_text="w"))
    model.says(
        *(call("edit_file", path="saved.py", old_text=old, new_text=new) for old, new in ("12", "23")),
        "See dirty.py:1.",
    )

    async def use():
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            await agent.prompt(session_id=session, prompt=[text("run the tests")])

    asyncio.run(use())
    results = model.results()
    assert "x = 2" in results[0] and "unsaved" in results[0] and results[1:3] == ["1\ty = 1", "1\tz = 1"]
    assert "Ask the user to save it" in results[3] and repo.read("dirty.py") == "x = 1\n"
    assert (
        repo.read("saved.py") == "y = 3\r\n"
    )  # Although the editor had not reloaded it after the first edit.
    assert "Unverified" not in editor.text()


def test_an_unused_session_loads_and_a_cancel_ends_every_prompt_and_call(repo, model):
    model.says(call("execute_command", command=SLEEPER))
    editor = Editor("allow_once")

    async def use():
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            await agent.load_session(cwd=str(repo.root), session_id=session, mcp_servers=[])
            turns = [
                asyncio.create_task(agent.prompt(session_id=session, prompt=[text("go")])) for _ in range(2)
            ]
            await asyncio.to_thread(sleeper, repo)
            await agent.cancel(session_id=session)
            return [(await turn).stop_reason for turn in turns]

    assert asyncio.run(use()) == ["cancelled"] * 2 and len(model.requests) == 1
    assert editor.of("tool_call_update")[-1].status == "failed"


def test_subagents_are_named_in_their_calls_and_questions(repo, model):
    edit = write("web/a.py") | {"id": "call_0"}
    look = call("list_directory") | {"id": "call_0"}
    ScriptedTeam(
        model, lead=[delegate(front=["web"], back=[]), "Built."], front=[edit, "Made."], back=[look, "Seen."]
    )

    async def use():
        editor = Editor("allow_once")
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            await agent.prompt(session_id=session, prompt=[text("go")])
        return editor

    editor = asyncio.run(use())
    started = {update.title: update for update in editor.of("tool_call")}
    (asked,) = editor.asked
    assert (asked.title, asked.field_meta) == ("front: Create web/a.py", {"agent": "front"})
    assert asked.tool_call_id == started["front: Write web/a.py"].tool_call_id
    assert started["Helper back"].field_meta == {"agent": "back"}
    assert len({update.tool_call_id for update in started.values()}) == len(started)
    endings = {update.tool_call_id: update.status for update in editor.of("tool_call_update")}
    assert set(endings.values()) == {"completed"} and editor.text() == "Built."


def converse(editor, repo, *prompts):
    """Send each prompt, which is a line or a list of blocks, in one session."""

    async def use():
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            for prompt in prompts:
                blocks = [text(prompt)] if isinstance(prompt, str) else prompt
                await agent.prompt(session_id=session, prompt=blocks)

    asyncio.run(use())


@pytest.mark.parametrize("name", ["north", "south"])
@pytest.mark.parametrize("terms", [[], ["late fee total"]])
def test_the_active_file_is_a_hint_that_is_neither_pinned_nor_cut(repo, model, name, terms):
    for region in ("north", "south"):
        repo.write(f"{region}.py", f"def late_fee(total):\n    return total / 10\n\n\n{functions(40)}")
    model.terms += terms
    model.says("A tenth.")
    uri = (repo.root / f"{name}.py").as_uri()
    hint = schema.ResourceContentBlock(name=name, uri=uri, annotations=schema.Annotations(priority=0))
    editor = Editor()
    converse(editor, repo, [text("how much is the late fee?"), hint])
    assert editor.of("tool_call")[0].locations[0].path.endswith(f"{name}.py")
    assert f"The user has {name}.py open" in model.text() and f"{name}.py" in str(model.term_requests)
    assert model.text().endswith("how much is the late fee?") and "pinned" not in model.text()


def test_retrieved_code_has_the_unsaved_text_at_its_new_lines(repo, model):
    file = repo.write("fees.py", "def late_fee(total):\n    return total / 10\n")
    editor = Editor()
    editor.buffers = {str(file): "import math\n\n\ndef late_fee(total):\n    return math.ceil(total / 7)\n"}
    model.says("See fees.py:5.", "Yes.")
    selection = embedded(f"{file.as_uri()}#L4-5", "def late_fee(total):\n    return math.ceil(total / 7)")
    converse(editor, repo, "what does late_fee do?", [text("sure?"), selection])
    assert "total / 7" in model.text(0) and "total / 10" not in model.text()
    assert "Unverified" not in editor.text() and "fees.py:4-5, as it is in the editor" in model.text()


def test_the_model_is_told_of_typing_in_a_file_that_it_saw_earlier(repo, model):
    file = repo.write("fees.py", "def late_fee(total):\n    return total / 10\n")
    editor = Editor()
    editor.buffers = {str(file): repo.read("fees.py")}
    typed = {str(file): repo.read("fees.py").replace("10", "7")}
    model.says(lambda _: editor.buffers.update(typed) or "A tenth.", "A seventh.")
    converse(editor, repo, "what does late_fee do?", "and now?")
    assert "total / 7" not in model.text(0) and "total / 7" in model.text(1)


def test_a_line_steers_the_turn_and_a_slash_command_waits_for_its_end(repo, model):
    asked, steered = threading.Event(), threading.Event()
    model.says(lambda _: asked.set() or (steered.wait(60) and "First."), "Second.")
    editor = Editor()

    async def use():
        async with editor.connected() as agent:
            session = (await agent.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            turn = asyncio.create_task(agent.prompt(session_id=session, prompt=[text("go")]))
            await asyncio.to_thread(asked.wait)
            for line in ("in French", "/model other"):
                await agent.ext_method("mc/steer", {"sessionId": session, "text": line})
            steered.set()
            await turn

    asyncio.run(use())
    assert model.text().endswith("in French") and len(model.requests) == 2
    assert [update.content.text for update in editor.of("user_message_chunk")] == [
        "in French",
        "/model other",
    ]
    assert editor.of("config_option_update")[-1].config_options[1].current_value == "other"


def test_undo_is_announced_and_touches_only_its_own_conversation(repo, model):
    model.says(call("write_file", path="a.py", content="a"), "Done.")
    editor = Editor("allow_once")
    editor.capabilities = {"session": {"notices": {}}}
    converse(editor, repo, "add a", "/undo", "/redo")
    undoable = {"request": "add a", "files": ["a.py"]}
    announced = [(update.field_meta or {}).get("undo") for update in editor.of("session_info_update")]
    assert announced == [undoable, None, undoable]
    assert editor.of("notice")[-2].title.startswith("Undid: add a\n  removed   a.py")
    other = Editor()
    converse(other, repo, "/undo")
    assert "nothing to undo" in other.text() and repo.read("a.py") == "a"


@pytest.mark.parametrize(
    ("has_forms", "choice", "result"),
    [
        (True, {"choice": "Blue"}, "answered: Blue"),
        (True, {"choice": "Blue", "answer": "Green"}, "answered: Green"),
        (False, "Blue", "answered: Blue"),
        (False, "Skip", "did not answer"),
    ],
)
def test_a_question_is_a_form_or_else_permission_options(repo, model, has_forms, choice, result):
    model.says(call("ask_user", question="Which colour?", options=["Red", "Blue"]), "Fine.")
    editor = Editor(choice)
    editor.capabilities = {"elicitation": {"form": {}}} if has_forms else {}
    converse(editor, repo, "paint it")
    assert "Which colour?" in str(editor.asked) and result in model.results()[0]


def test_an_editor_chooses_and_saves_a_model_and_lists_conversations(repo, model, monkeypatch):
    monkeypatch.delenv("MC_MODEL")
    monkeypatch.setenv("MC_BASE_URLS", f"deepseek={model.url}")
    model.pages["/v1/models"] = {"data": [{"id": "small"}, {"id": "text-embedding-3"}]}
    model.says("Hello.")
    cwd = str(repo.root)

    async def use():
        async with Editor().connected() as agent:
            opened = await agent.new_session(cwd=cwd, mcp_servers=[])
            assert [option.id for option in opened.config_options] == ["mode"]
            providers = (await agent.ext_method("mc/providers", {"cwd": cwd}))["providers"]
            assert (providers[1]["address"], providers[1]["lacksKey"]) == (model.url, True)
            request = {"cwd": cwd, "prefix": "deepseek:"}
            with pytest.raises(acp.RequestError, match="one word"):
                await agent.ext_method("mc/models", request | {"key": "two words"})
            listed = await agent.ext_method("mc/models", request | {"key": "sk-test"})
            assert listed == {"models": ["small"], "isKeyStored": False}
            session = opened.session_id
            await agent.set_config_option(session_id=session, config_id="model", value="small", save=True)
            await agent.prompt(session_id=session, prompt=[text("say hello")])
            (saved,) = (await agent.list_sessions(cwd=cwd)).sessions
            assert (saved.session_id, saved.title) == (session, "say hello")

    asyncio.run(use())
    assert repo.json("config", "model")["settings"]["model"]["value"] == "small"
