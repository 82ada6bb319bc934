"""A lead and its subagents, in this process."""

import asyncio
import random
import sys
from functools import partial

import pytest

from agent.checks import unfinished
from agent.conversation.inputs import Inbox
from agent.events import SubagentEvent, SubagentStatus
from agent.permissions.policy import Decision, Policy
from agent.subagents.messaging import MessageBus
from tests.support.apis import ScriptedReply
from tests.support.model import Http, call
from tests.support.team import ScriptedTeam, delegate, message, once, run, write

STORE = "def add_note(notes, text):\n    return [*notes, {'text': text}]\n"
PAGE = """\
from api.store import add_note


def page(text):
    notes = add_note([], text)
    return "".join(f"<li>{note['text']}</li>" for note in notes)
"""
TEST = """\
import unittest

from web.page import page


class PageTest(unittest.TestCase):
    def test_page(self):
        self.assertEqual(page("milk"), "<li>milk</li>")
"""


@pytest.fixture
def start_agent(start_agent):
    """Agents that retrieve nothing, so that only an edit starts the index service."""
    return partial(start_agent, budget=0)


@pytest.fixture
def long_timeout(monkeypatch):
    monkeypatch.setattr(unfinished, "EDIT_TIMEOUT", 240)


def edit(path, old, new):
    return call("edit_file", path=path, old_text=old, new_text=new)


def has_reached(agent, name, state):
    statuses = (event for event in agent.events if isinstance(event, SubagentEvent) and event.agent == name)
    return any(isinstance(item.event, SubagentStatus) and item.event.state == state for item in statuses)


def test_three_subagents_build_and_test_an_application(repo, model, agent, long_timeout):
    """The back end changes a signature after the front end has finished, and mc resumes that to fix its call."""
    repo.write(".gitignore", "__pycache__\n")
    repo.commit()
    tests = f"{sys.executable} -B -m unittest discover -s tests"
    with_author = [edit("api/store.py", "notes, text)", "notes, text, author)")]
    team = ScriptedTeam(
        model,
        lead=[delegate(front=["web/"], back=["api/**"], tests=["tests/"]), "Built, as web/page.py:5 shows."],
        back=[
            [write("api/store.py", STORE), message("front", "add_note(notes, text) is in api/store.py.")],
            once(lambda: has_reached(agent, "front", "done"), with_author),
            "add_note takes an author: api/store.py:1 and api/store.py:40.",
        ],
        front=[
            lambda request: team.after("back", 2, call("read_file", path="api/store.py"))(request),
            write("web/page.py", PAGE),
            "The page is written.",
            [edit("web/page.py", "[], text)", "[], text, 'me')"), message("tests", "It is ready.")],
            "It passes an author at web/page.py:5.",
        ],
        tests=[
            lambda request: team.after("front", 4, write("tests/test_page.py", TEST))(request),
            lambda request: team.after("front", 5, run(tests))(request),
            "The test passes.",
        ],
    )
    done = agent.ask("Build a notes page.")

    assert "add_note(notes, text) is in api/store.py." in team.text("front", 1)
    resumed = team.requests["front"][3]["messages"][-1]["content"]
    assert "The helper back has changed `add_note` in api/store.py" in resumed
    assert "web/page.py:5: notes = add_note([], text)" in resumed
    assert "api/store.py changed on disk" in resumed
    assert "mc has told front" in team.text("back") and "must be updated" not in team.text("back")
    assert "Ran 1 test" in team.results("tests")[-1] and "Exit code 0" in team.results("tests")[-1]
    assert "front (edits web/); tests (edits tests/)" in team.text("back", 0)
    assert "Build a notes page." not in team.text("back")

    (reports,) = team.results("lead")
    assert "front is done.\nIt edited web/page.py." in reports and "The test passes." in reports
    assert "they have changed: api/store.py:40." in reports and "Unfinished" not in reports
    assert [citation["verified"] for citation in done.citations] == [True]
    assert done.changed == ["api/store.py", "tests/test_page.py", "web/page.py"]
    assert done.usage.output_tokens == 5 * len(model.requests)
    assert len(repo.json("history")["conversations"]) == 1
    assert len(repo.json("undo")["removed"]) >= 3
    assert repo.git("status", "--porcelain") == ""


def test_a_subagent_is_not_asked_to_fix_what_it_has_fixed_meanwhile(repo, model, agent, long_timeout):
    repo.write("api/store.py", STORE)
    repo.write("web/page.py", PAGE)
    fix = edit("web/page.py", "[], text)", "[], text, 'me')")
    team = ScriptedTeam(
        model,
        lead=[delegate(back=["api"], front=["web"]), "Done."],
        back=[
            lambda request: team.after("front", 1, edit("api/store.py", "notes, text)", "notes, text, by)"))(
                request
            ),
            "Done.",
        ],
        front=[lambda request: team.after("back", 2, fix)(request), "Done."],
    )
    agent.ask("go")
    assert "mc has told front" in team.text("back")
    assert "must be updated" not in team.text("front")


def test_the_lead_is_told_about_uses_that_no_subagent_owns_and_runs_the_check(
    repo, model, start_agent, long_timeout
):
    repo.write("api/store.py", STORE)
    repo.write("web/page.py", PAGE)
    change = edit("api/store.py", "notes, text)", "notes, text, author)")
    team = ScriptedTeam(model, lead=[delegate(back=["api"]), "Done."], back=[change, "Done."])
    start_agent(check="echo ran >> checks").ask("go")
    assert "1 use must be updated:\nweb/page.py:5" in team.results("lead")[0]
    assert repo.read("checks") == "ran\n"


def test_waits_end_with_an_answer_a_report_or_a_failure(model, agent):
    refusal = Http(400, {"error": {"message": "not this one"}})
    team = ScriptedTeam(
        model,
        lead=[delegate(a=[], b=[], c=[]), "Done."],
        a=[
            lambda request: team.after("c", 1, message("B", "Which port?", wait=True))(request),
            message("b", "Say when you are done.", wait=True),
            message("c", "And you?", wait=True),
            [message("c", "Still there?"), message("d", "Hello."), message("lead", "May I?", wait=True)],
            "Done.",
        ],
        b=[
            once(lambda: "Which port" in str(agent.events), message("a", "8000")),
            once(lambda: "Say when" in str(agent.events), call("list_directory")),
            "All is served.",
        ],
        c=[once(lambda: "And you" in str(agent.events), refusal)],
    )
    assert agent.ask("go").stop_reason == "complete"
    answer, report, failure, to_failed, to_unknown, to_lead = team.results("a")
    assert "8000" in answer and "b has finished" in report and "All is served." in report
    assert "c failed before it answered" in failure and "c has failed" in to_failed
    assert "must be one of: b, c, lead" in to_unknown and "cannot answer" in to_lead
    (reports,) = team.results("lead")
    for words in ("c failed.", "not this one", "And you?", "Still there?", "May I?", "a is done."):
        assert words in reports
    assert not agent.of_type("error") and len(agent.of_type("done")) == 1


def test_a_deadlock_is_detected(model, agent):
    def has_sent(text):
        return lambda: text in str(agent.events)

    team = ScriptedTeam(
        model,
        lead=[delegate(a=[], b=[], c=[]), "Done."],
        a=[message("b", "First?", wait=True), "Done."],
        b=[once(has_sent("First?"), message("c", "Second?", wait=True)), "Done."],
        c=[once(has_sent("Second?"), message("a", "Third?", wait=True)), "Done."],
    )
    agent.ask("go")
    assert "a waits for b waits for you. Answer b first." in team.results("c")[0]
    assert agent.of_type("tool_result")[0].summary == "3 done"


@pytest.mark.parametrize("seed", range(40))
def test_no_order_of_messages_hangs_or_loses_one(seed):
    dice = random.Random(seed)
    bus = MessageBus("abcd")
    sent, read = [], []

    async def live(name):
        for step in range(12):
            await asyncio.sleep(0)
            read.extend(received.text for received in bus.take(name))
            other = dice.choice([one for one in "abcd" if one != name])
            action = dice.choices(["send", "wait", "idle", "fail"], [4, 10, 5, 1])[0]
            if action == "fail" or (action == "idle" and not await bus.wait_while_idle(name)):
                break
            if action != "idle":
                sent.append(f"<{name}{step}>")
                if (
                    bus.send(name, other, sent[-1])
                    and action == "wait"
                    and not bus.find_deadlock(name, other)
                ):
                    read.extend(received.text for received in await bus.wait_for_reply(name, other))
        bus.deactivate(name, "ended")

    async def play():
        await asyncio.wait_for(asyncio.gather(*map(live, "abcd")), 60)

    asyncio.run(play())
    everything = "".join([*read, *(text for _, text in bus.for_lead)])
    assert [everything.count(text) for text in sent] == [1] * len(sent)


def test_subagents_that_loop_or_chatter_are_stopped(model, start_agent):
    team = ScriptedTeam(
        model,
        lead=[delegate(loops=[], a=[], b=[]), "Done."],
        loops=[call("read_file", path="nope")] * 9,
        a=[message("b", f"Ping {number}") for number in range(9)],
        b=[message("lead", f"Pong {number}") for number in range(9)],
    )
    agent = start_agent(max_steps=5)
    assert agent.ask("go").stop_reason == "complete"
    assert "loops failed. It kept repeating a call." in team.results("lead")[0]
    assert "a failed. It reached the limit of steps." in team.results("lead")[0]
    assert "--continue" not in str(agent.events)  # That advice is only for the lead's own turn.


def test_approvals_come_one_at_a_time_and_always_holds_for_all(repo, model, start_agent):
    asked = []

    async def ask_user(proposal):
        asked.append(proposal)
        while str(agent.events).count("name='write_file'") < 3:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)  # The last of them reaches its question.
        return Decision(approved=len(asked) > 1, always="conversation")

    scripts = {name: [write(f"{name}.py"), "Done."] for name in "abc"}
    ScriptedTeam(model, lead=[delegate(a=["a.py"], b=["b.py"], c=["c.py"]), "Done."], **scripts)
    agent = start_agent(policy=Policy(ask_user))
    changed = agent.ask("go").changed
    assert [proposal.subject for proposal in asked] == [f"{proposal.agent}.py" for proposal in asked]
    assert len(asked) == 2 and changed == sorted({"a.py", "b.py", "c.py"} - {asked[0].subject})


def test_overlapping_commands_and_edits_are_one_turn_of_undo(repo, model, agent):
    for name in "ab":
        repo.write(f"{name}/old.txt", "old\n")
    repo.commit()
    slow = "echo one > a/old.txt; until [ -e b/last ]; do sleep 0.05; done; echo two > a/new.txt"
    steps = [run("echo cmd > b/old.txt"), edit("b/old.txt", "cmd", "tool"), run("echo more >> b/old.txt")]
    ScriptedTeam(
        model,
        lead=[delegate(a=["a"], b=["b"]), "Done."],
        a=[run(slow), "Done."],
        b=[once(lambda: repo.read("a/old.txt") == "one\n", [*steps, write("b/last")]), "Done."],
    )
    assert agent.ask("go").changed == ["a/new.txt", "a/old.txt", "b/last", "b/old.txt"]
    assert not repo.json("undo")["conflicts"] and repo.git("status", "--porcelain") == ""
    repo.mc("redo")
    assert (repo.read("b/old.txt"), repo.read("a/new.txt")) == ("tool\nmore\n", "two\n")


def test_steering_reaches_the_subagents_and_then_the_lead(model, agent):
    inbox = Inbox()

    def typing(request):
        inbox.lines += ["Use tabs."]
        return call("list_directory")

    team = ScriptedTeam(model, lead=[delegate(a=[]), "Done."], a=[typing, "Done."])
    agent.ask("go", inbox)
    assert team.text("a").endswith("Use tabs.") and team.text("lead").endswith("Use tabs.")
    assert len(agent.of_type("steering")) == 1 and not inbox.lines


def test_in_plan_mode_subagents_only_read(repo, model, agent):
    agent.agent.modes.switch("plan")
    team = ScriptedTeam(
        model, lead=[delegate(a=["a.py"]), delegate(a=[]), "A plan."], a=[run("touch a.py"), "Seen."]
    )
    assert agent.ask("go").changed == []
    assert "Leave out paths" in team.results("lead")[0] and "Seen." in team.results("lead")[1]
    assert "Plan mode changes nothing" in team.results("a")[0]


def test_the_subagents_of_a_read_only_conversation_are_read_only(repo, model):
    team = ScriptedTeam(
        model, lead=[delegate(a=["a.py"]), delegate(a=[]), "Done."], a=[run("touch a.py"), "Seen."]
    )
    repo.mc("ask", "--read-only", "--yes", "--budget", "0", "go")
    assert "Leave out paths" in team.results("lead")[0] and "disabled" in team.results("a")[0]
    assert not (repo.root / "a.py").exists()


def test_the_cost_limit_is_shared(model, start_agent):
    expensive = ScriptedReply(calls=[call("list_directory")], usage=(1000, 0, 1_000_000))
    team = ScriptedTeam(model, lead=[delegate(a=[], b=[]), "Never."], a=[expensive, "Never."], b=[])
    agent = start_agent(prices=["scripted=0/1"])
    team.scripts["a"][0] = team.after("b", 1, expensive)
    team.scripts["b"] += [once(lambda: has_reached(agent, "a", "failed"), call("list_directory")), "Never."]
    agent.agent.bill.limit = 0.5
    done = agent.ask("go")
    assert (done.stop_reason, round(done.usage.cost, 2), len(model.requests)) == ("max_cost", 1, 3)


@pytest.mark.parametrize(("window", "is_offered"), [(8000, False), (16_000, True)])
def test_delegate_needs_room_and_the_tools_never_change(model, start_agent, window, is_offered):
    team = ScriptedTeam(model, lead=[delegate(a=[]), "Done."], a=["Word. " * 4000])
    assert start_agent(context_window=window).ask("go").stop_reason == "complete"
    assert ("delegate" in team.tools("lead"), team.tools("lead")) == (is_offered, team.tools("lead", 0))
    assert len(team.results("lead")[0]) < 7000


def test_bad_tasks_start_nothing(model, agent):
    good = {"name": "a", "task": "Look."}
    bad = [[], "all", [good] * 2, [good | {"name": name} for name in "abcde"], [good | {"name": "Lead"}]]
    bad += [
        [good | {"name": "a\x1b[2J"}],
        [good | {"task": " "}],
        [good | {"paths": [[1, 2]]}],
        [{"name": "a"}],
    ]
    loose = call("delegate", tasks=good | {"paths": "web/"})
    team = ScriptedTeam(
        model, lead=[[call("delegate", tasks=tasks) for tasks in bad], loose, "Done."], a=["Done."]
    )
    agent.ask("go")
    assert [result.error for result in agent.of_type("tool_result")] == [True] * len(bad) + [False]
    assert len(team.requests["a"]) == 1 and "only web/." in team.text("a")


def test_the_lead_is_told_what_an_unsandboxed_command_changed_outside_its_paths(repo, model, agent):
    for path in ("api/a.py", "web/b.py", "web/gone.py"):
        repo.write(path, "x=1\n")
    formatter = run("sed -i 's/=/ = /' api/a.py web/b.py; rm web/gone.py; touch loose")
    team = ScriptedTeam(model, lead=[delegate(back=["api"], front=["web"]), "Done."], front=["Done."])
    team.scripts["back"] = [formatter, "Done."]
    agent.ask("go")
    warning = "While back ran a command, 3 files (loose, web/b.py, web/gone.py) changed outside its paths."
    assert team.results("lead")[0].startswith(warning)
    assert warning in [event.message for event in agent.of_type("notice")]


def test_an_owners_edit_during_anothers_command_is_no_stray_write(repo, model, agent):
    waiting = run("touch api/started; until [ -e web/b.txt ]; do sleep 0.02; done")
    repo.write("api/a.txt", "")
    team = ScriptedTeam(model, lead=[delegate(back=["api"], front=["web"]), "Done."], back=[waiting, "Done."])
    team.scripts["front"] = [once((repo.root / "api/started").exists, write("web/b.txt")), "Done."]
    agent.ask("go")
    assert team.results("lead")[0].startswith("back is done.")


def test_four_helpers_go_at_most_one_request_over_the_cost_limit(model, start_agent):
    def costing_nine_cents(tool_call):
        return ScriptedReply(calls=[tool_call], usage=(1000, 0, 9000))

    helpers = {name: [costing_nine_cents(call("list_directory"))] for name in "abcd"}
    ScriptedTeam(model, lead=[costing_nine_cents(delegate(a=[], b=[], c=[], d=[]))], **helpers)
    agent = start_agent(prices=["scripted=0/10"])
    agent.agent.bill.limit = 0.10
    done = agent.ask("go")
    assert (done.stop_reason, round(done.usage.cost, 2), len(model.requests)) == ("max_cost", 0.18, 2)
