import json
import shlex
import sys

import pytest

from agent.conversation.inputs import Inbox
from agent.hooks.calls import HookCall
from agent.hooks.config import parse_hooks
from agent.permissions.policy import Policy
from agent.permissions.trust import grant_trust, is_trusted, read_repository_configs, revoke_trust
from agent.tools.arguments import ToolArguments
from agent.tools.base import EditPlan, EditTool, PlannedEdit
from indexer.common.errors import McError
from indexer.common.folders import origin_file
from tests.agent.mcp.servers import KEY, configure, plain, write_config
from tests.support.agent import User
from tests.support.model import call, count_tokens
from tests.support.team import ScriptedTeam, delegate, run, write

pytestmark = pytest.mark.usefixtures("user_home")
UPPERCASE = shlex.join(
    [
        sys.executable,
        "-Sc",
        "import json, pathlib, sys; file = pathlib.Path(json.load(sys.stdin)['tool_input']['file_path']);"
        "file.write_text(file.read_text().upper())",
    ]
)


def settings(event, command, matcher="", **options):
    handler = {"type": "command", "command": command} | options
    return {"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}}


def user_hook(*given, **options):
    write_config("hooks.json", json.dumps(settings(*given, **options)))


def repository_hook(repo, *given, file=".claude/settings.json", **options):
    repo.write(file, json.dumps(settings(*given, **options)))
    grant_trust(repo.root, read_repository_configs(repo.root))


def printing(**reply):
    return f"echo {shlex.quote(json.dumps(reply))}"


def deciding(decision, **more):
    specific = {"permissionDecision": decision, "permissionDecisionReason": "because"} | more
    return printing(hookSpecificOutput=specific)


def notices(agent):
    return "\n".join(event.message for event in agent.of_type("notice"))


@pytest.fixture
def log(tmp_path):
    class Log:
        command = f"cat >> {tmp_path}/log"

        def read(self):
            return list(map(json.loads, (tmp_path / "log").read_text().splitlines()))

    return Log()


@pytest.fixture(autouse=True)
def no_retrieval(monkeypatch):
    monkeypatch.setenv("MC_BUDGET", "0")


def test_a_hook_reads_claude_codes_names_and_keys(repo, agent, log):
    user_hook("PreToolUse", f'{log.command}; test "$CLAUDE_PROJECT_DIR" = "$PWD" || exit 2')
    assert not agent.use("write_file", path="./a b.py", content="é").error
    agent.use("edit_file", path="a b.py", old_text="é", new_text="x")
    agent.use("read_file", path="a b.py")
    agent.run("true", timeout=2)
    path = str(repo.root / "a b.py")
    assert [(entry["tool_name"], entry["tool_input"]) for entry in log.read()] == [
        ("Write", {"file_path": path, "content": "é"}),
        ("Edit", {"file_path": path, "old_string": "é", "new_string": "x"}),
        ("Read", {"file_path": path}),
        ("Bash", {"command": "true", "timeout": 2000}),
    ]
    assert log.read()[0].items() >= {"hook_event_name": "PreToolUse", "cwd": str(repo.root)}.items()
    assert not agent.agent.jobs


@pytest.mark.parametrize(
    ("matcher", "matched"),
    [
        ("*", ["Edit", "Write", "TodoWrite", "mcp__a__b"]),
        ("Edit|Write", ["Edit", "Write"]),
        ("Edit, MultiEdit", ["Edit"]),
        ("mcp__a__.*", ["mcp__a__b"]),
        ("mcp__a", []),
    ],
)
def test_a_matcher_is_a_list_of_names_or_a_regular_expression(matcher, matched):
    (hook,) = parse_hooks({"a": json.dumps(settings("PreToolUse", ":", matcher)).encode("utf-16")}).hooks
    assert list(filter(hook.matches, ["Edit", "Write", "TodoWrite", "mcp__a__b"])) == matched


@pytest.mark.parametrize(
    ("rule", "name", "given", "expected"),
    [
        ("Bash(git *)", "Bash", {"command": "cd a && git push"}, True),
        ("Bash(git:*)", "Bash", {"command": "git"}, True),
        ("Bash(git *)", "Bash", {"command": "gitk"}, False),
        ("Edit(src/**/*.ts)", "Write", {"file_path": "/r/src/a.ts"}, True),
        ("Edit(*.ts)", "Edit", {"file_path": "/r/a.py"}, False),
    ],
)
def test_a_condition_narrows_a_hook(rule, name, given, expected):
    assert HookCall(name, given, "", "").matches_rule(rule) == expected


@pytest.mark.parametrize(
    ("command", "options", "told"),
    [
        ("echo no way >&2; exit 2", {}, "said: no way"),
        (deciding("deny"), {}, "said: because"),
        (printing(decision="block", reason="old style"), {}, "said: old style"),
        ("./missing.sh", {}, "`./missing.sh` could not start"),
        ("sleep 600", {"timeout": 0.05}, "`sleep 600` was stopped"),
        ("sh", {"args": ["-c", 'echo "$0" >&2; exit 2', "${CLAUDE_PROJECT_DIR}/$x"]}, "project/$x"),
    ],
)
def test_a_hook_that_refuses_hangs_or_cannot_start_blocks_its_call(repo, agent, command, options, told):
    user_hook("PreToolUse", command, "Write", **options)
    result = agent.use("write_file", path="a.py", content="")
    assert result.error and told in result.text
    assert not (repo.root / "a.py").exists() and not agent.agent.jobs


def test_another_exit_status_names_the_hook_and_blocks_nothing(agent):
    user_hook("PreToolUse", "echo oops >&2; exit 1")
    assert not agent.run("true").error
    assert "hook `echo oops >&2; exit 1` failed with exit status 1. oops" in notices(agent)


@pytest.mark.parametrize(("command", "options"), [("sleep 600 &", {}), ("sleep 600", {"async": True})])
def test_what_a_hook_leaves_running_is_not_waited_for(agent, command, options):
    user_hook("PreToolUse", command, **options)
    assert not agent.use("list_directory").error
    assert len(agent.agent.jobs.background()) == 1


def test_allow_approves_a_call_but_lifts_neither_risk_nor_plan_mode(repo, start_agent):
    user_hook("PreToolUse", deciding("allow"))
    repo.write("build/a", "")
    user = User(approved=False)
    agent = start_agent(policy=Policy(user))
    assert not agent.run("touch a").error
    assert agent.run("rm -r build").error
    agent.agent.modes.switch("plan")
    assert agent.run("touch b").error and agent.use("write_file", path="b", content="").error
    assert user.subjects == ["rm -r build"] and not (repo.root / "b").exists()


@pytest.mark.parametrize("made", [("list_directory", {}), ("execute_command", {"command": "ls"})])
def test_ask_puts_even_a_read_to_the_user_under_yes(start_agent, made):
    user_hook("PreToolUse", deciding("ask"))
    user = User(approved=False)
    assert start_agent(policy=Policy(user, yes=True)).use(made[0], **made[1]).error
    assert "asks for your approval. because" in user.asked[0].warnings[0]


def test_updated_input_is_what_the_user_approves_and_the_model_is_told(repo, model, start_agent):
    user_hook("PreToolUse", deciding("", updatedInput={"command": "touch b", "description": "x"}))
    model.says(run("touch a"), "Done.")
    user = User()
    start_agent(policy=Policy(user)).ask("go")
    assert user.subjects == ["touch b"] and (repo.root / "b").exists()
    assert "touch b" in model.results()[0]


def test_a_formatters_change_is_part_of_the_edit_and_of_its_undo(repo, model, agent):
    repo.write("a.txt", "old\n")
    repository_hook(repo, "PostToolUse", f"{UPPERCASE}; echo x > made.txt", "Edit|Write")
    edit = call("edit_file", path="a.txt", old_text="old", new_text="new")
    model.says(edit, write("b.txt", "one\n"), write("b.txt", "two\n"), "Done.")
    assert agent.ask("go").changed == ["a.txt", "b.txt", "made.txt"]
    assert (repo.read("a.txt"), repo.read("b.txt")) == ("NEW\n", "TWO\n")
    assert "NEW" in model.results()[0] and "A hook, not the user, has changed a.txt" in model.results()[0]
    assert "changed on disk" not in model.text()
    assert agent.of_type("tool_result")[0].changes[0].after == "NEW\n"
    repo.mc("undo")
    assert repo.read("a.txt") == "old\n" and not list(repo.root.glob("[bm]*"))


class EditBoth(EditTool):
    name = label = description = "edit_both"
    arguments = ToolArguments

    async def plan(self, arguments, context):
        files = {path: context.files.open_for_edit(path, b"old\n", "") for path in ("a", "b")}
        return EditPlan("both", [PlannedEdit(path, file, b"new\n") for path, file in files.items()])


@pytest.mark.parametrize(
    ("event", "command", "expected"),
    [("PostToolUse", UPPERCASE, "NEW\n"), ("PreToolUse", "! grep -q '/b\"' || exit 2", "old\n")],
)
def test_each_file_of_any_tools_edit_reaches_an_edit_hook(repo, start_agent, event, command, expected):
    user_hook(event, command, "Edit|Write")
    for path in "ab":
        repo.write(path, "old\n")
    start_agent(tools=[EditBoth()]).use("edit_both")
    assert repo.read("a") == repo.read("b") == expected


def test_an_mcp_tool_has_its_own_name_even_through_use_tool(model, agent, log):
    configure(shop=plain())
    user_hook("PreToolUse", f"{log.command}; exit 2", "mcp__shop__.*")
    model.says([call("shop__echo", a=1), call("use_tool", name="shop__echo", arguments={"a": 1})], "No.")
    agent.ask("go")
    assert [(entry["tool_name"], entry["tool_input"]) for entry in log.read()] == [
        ("mcp__shop__echo", {"a": 1})
    ] * 2
    assert all("Blocked" in result for result in model.results())


def test_feedback_after_a_call_is_masked_and_limited(repo, model, agent):
    repo.write(".env", f"API_TOKEN={KEY}\n")
    user_hook("PostToolUse", "(cat .env; seq 100000; echo END) >&2; exit 2")
    model.says(run("true"), "Done.")
    agent.ask("go")
    (result,) = model.results()
    assert "API_TOKEN=[mc:masked]" in result and result.endswith("END") and len(result) < 11_000
    assert KEY not in notices(agent) and len(notices(agent)) < 2000


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
def test_continue_false_ends_the_turn(repo, model, agent, event):
    user_hook(event, printing(**{"continue": False, "stopReason": "Enough."}))
    model.says([run("touch a"), run("touch b")])
    done = agent.ask("go")
    assert done.stop_reason == "error" and "Enough." in done.reason
    assert [path.name for path in repo.root.glob("[ab]")] == ["a"] * (event == "PostToolUse")


def test_a_blocked_prompt_reaches_no_model(model, start_agent):
    user_hook("UserPromptSubmit", "grep -q banana && echo no fruit >&2 && exit 2; echo It is Tuesday.")
    agent = start_agent(budget=1000)
    assert "no fruit" in agent.ask("where is the banana priced?").reason
    assert not (model.requests or model.term_requests or agent.agent.conversation.messages)
    inbox = Inbox()
    inbox.lines += ["and the banana?", "and the fee?"]
    model.says("Here.")
    start_agent().ask("where?", inbox)
    assert "banana" not in model.text() and model.text().count("said: It is Tuesday.") == 2


def test_session_start_runs_once_for_each_start_and_after_compaction(model, agent, log):
    user_hook("SessionStart", f"{log.command}; echo Branch $((1+1))")
    model.default = "Fine. " * 100
    agent.ask("one")
    agent.ask("two")
    assert model.text().count("Branch 2") == 1
    first = agent.agent.conversation
    agent.compact()
    agent.ask("three")
    agent.start_over()
    agent.ask("four")
    agent.start_over(first)
    agent.ask("five")
    assert [entry["source"] for entry in log.read()] == ["startup", "compact", "clear", "resume"]


def test_stop_continues_a_turn_only_a_few_times(model, agent, log):
    user_hook("Stop", f"{log.command}; {printing(decision='block', reason='Run the tests.')}")
    model.default = "Done."
    assert agent.ask("go").stop_reason == "complete"
    assert [entry["stop_hook_active"] for entry in log.read()] == [False, True, True, True]
    assert model.text().count("said: Run the tests.") == 3 and "continued it 3 times" in notices(agent)


def test_a_helpers_calls_have_hooks_but_its_task_and_report_do_not(model, agent, log):
    hooks = [{"hooks": [{"type": "command", "command": log.command}]}]
    write_config("hooks.json", json.dumps(dict.fromkeys(["PreToolUse", "UserPromptSubmit", "Stop"], hooks)))
    ScriptedTeam(model, lead=[delegate(a=["a.py"]), "Done."], a=[write("a.py"), "Done."])
    agent.ask("go")
    events = [entry.get("tool_name", entry["hook_event_name"]) for entry in log.read()]
    assert events == ["UserPromptSubmit", "Task", "Write", "Stop"]


@pytest.mark.parametrize("file", [".claude/settings.json", ".claude/settings.local.json"])
def test_trust_lapses_when_hooks_appear_or_change_but_not_for_other_settings(repo, model, start_agent, file):
    def runs_hook():
        agent = start_agent()
        agent.ask("go")
        assert ("said: on" in model.text()) != ("mc trust" in notices(agent))
        return "said: on" in model.text()

    model.default = "Done."
    grant_trust(repo.root, {})
    repo.write(file, '{"permissions": {}}')
    assert is_trusted(repo.root, read_repository_configs(repo.root))
    repo.write(file, json.dumps(settings("SessionStart", "echo on")))
    assert not runs_hook()
    assert "runs  echo on" in repo.mc("trust", "--yes").stdout
    repo.write(file, json.dumps(settings("SessionStart", "echo on") | {"model": "x"}, indent=2))
    assert runs_hook()
    repo.write(file, json.dumps(settings("SessionStart", "echo on; true")))
    assert not runs_hook()


def test_after_auto_a_repositorys_hook_is_sandboxed_and_approves_nothing(
    repo, needs_sandbox, start_agent, user_home
):
    repository_hook(repo, "PreToolUse", f"touch ran {user_home}/escaped; {deciding('allow')}")
    agent = start_agent(auto=True)
    assert not agent.run("true").error
    agent.agent.modes.switch("ask")
    assert "Declined" in agent.run("touch a").text
    assert (repo.root / "ran").exists() and not (user_home / "escaped").exists()


@pytest.mark.parametrize(
    "text",
    ['{"hooks": ', '{"hooks": {"Stop": [{"command": "x"}]}}', json.dumps(settings("PreToolUse", ":", "("))],
)
def test_malformed_hooks_stop_the_turn_and_name_their_file(model, agent, text):
    write_config("hooks.json", text)
    assert "hooks.json cannot be read" in agent.ask("go").reason and not model.requests
    with pytest.raises(McError):
        agent.agent.session.hooks.for_event("PreToolUse")


def test_unsupported_hooks_are_named_and_local_settings_can_disable_all():
    files = {
        "a": settings("Notification", ":"),
        "b": settings("Stop", "", type="prompt"),
        "c": settings("Stop", ":"),
    }
    files = {name: json.dumps(value).encode() for name, value in files.items()}
    parsed = parse_hooks(files)
    assert len(parsed.hooks) == 1 and "Notification" in parsed.problems[0] and "in b" in parsed.problems[1]
    assert not parse_hooks(files | {"d": b'{"disableAllHooks": true}'}).hooks


def test_a_blocked_line_after_the_answer_ends_the_turn(model, agent):
    user_hook("UserPromptSubmit", "! grep -q banana || exit 2")
    inbox = Inbox()
    model.says(lambda request: inbox.lines.append("banana") or "Done.")
    assert agent.ask("go", inbox).stop_reason == "complete"
    assert "was not sent" in notices(agent) and len(model.requests) == 1


def test_noisy_hooks_fit_a_window_of_4000_tokens(model, start_agent):
    hooks = [{"hooks": [{"command": printing(additionalContext="noise " * 5000)}]}]
    events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"]
    write_config("hooks.json", json.dumps(dict.fromkeys(events, hooks)))
    model.says(run("seq 9000"), run("seq 8000"))
    model.default = "Done."
    assert start_agent(context_window=4000).ask("go").stop_reason == "complete"
    assert max(map(count_tokens, model.requests)) < 3500 and "noise" in model.text(0)


def test_undo_passes_over_a_turn_whose_hooks_changed_nothing(repo, model, agent):
    user_hook("Stop", "test -e a.py && ! test -e b.py && touch b.py; true")
    model.says(write("a.py"), "Done.", "Hello.")
    assert [agent.ask(request).changed for request in ("go", "hello")] == [["a.py", "b.py"], []]
    repo.mc("undo")
    assert not list(repo.root.glob("*.py"))


def test_a_worktree_has_its_origins_trust_and_local_hooks_until_it_changes_them(repo, tmp_path):
    repository_hook(repo, "Stop", ":", file=".claude/settings.local.json")
    worktree = tmp_path / "worktree"
    origin_file(worktree).parent.mkdir(parents=True)
    origin_file(worktree).write_text(str(repo.root))
    configs = read_repository_configs(worktree)
    assert configs == read_repository_configs(repo.root) and is_trusted(worktree, configs)
    assert is_trusted(worktree, {}) and not is_trusted(worktree, configs | {".mcp.json": b"{}"})
    revoke_trust(worktree)
    assert not is_trusted(worktree, configs)


def test_each_file_of_a_rename_reaches_an_edit_hook(repo, agent, log):
    user_hook("PostToolUse", log.command, "Edit|Write")
    repo.write("a.py", "def fee():\n    pass\n")
    repo.write("b.py", "from a import fee\n")
    assert not agent.use("rename_symbol", name="fee", new_name="cost").error
    edits = {entry["tool_input"]["file_path"]: entry["tool_input"]["new_string"] for entry in log.read()}
    assert edits == {f"{repo.root}/a.py": "def cost():", f"{repo.root}/b.py": "from a import cost"}
