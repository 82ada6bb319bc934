"""The agent as an async front end drives it."""

import asyncio
import threading
from contextlib import aclosing

import pytest

from agent.conversation.inputs import UserPrompt
from agent.conversation.storage import conversation_files, load_conversation
from agent.permissions.policy import Decision, Policy
from agent.undo.commands import undo_last_turn
from tests.support.agent import make_agent
from tests.support.commands import SLEEPER, is_gone, sleeper
from tests.support.model import assert_calls_are_paired, call


async def run_turn(agent, question, events=None):
    events = [] if events is None else events
    await agent.run_turn(UserPrompt(question), events.append)
    return events[-1]


async def cancel_once(has_started, agent, question):
    """Returns the turn's last event."""
    events = []
    turn = asyncio.create_task(run_turn(agent, question, events))
    await has_started()
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    return events[-1]


def test_two_turns_run_in_one_process_and_one_repository(repo, model):
    both_asking = threading.Barrier(2, timeout=120)

    def reply(request):
        name = request["messages"][1]["content"].split()[-1]
        if len(request["messages"]) > 2:
            return f"Wrote {name}."
        both_asking.wait()
        wait_for_other = f"echo > .git/{name}; until [ -e .git/one -a -e .git/two ]; do sleep 0.05; done"
        return [call("execute_command", command=wait_for_other), call("write_file", path=name, content=name)]

    async def work(name):
        async with aclosing(make_agent(repo)) as agent:
            return await run_turn(agent, f"write {name}")

    async def both():
        return await asyncio.gather(work("one"), work("two"))

    model.default = reply
    assert [done.answer for done in asyncio.run(both())] == ["Wrote one.", "Wrote two."]
    assert (repo.read("one"), repo.read("two")) == ("one", "two")
    saved = [load_conversation(file).requests for file in conversation_files(repo.root)]
    assert sorted(saved) == [["write one"], ["write two"]]


def test_a_turn_that_waits_for_approval_holds_up_no_other_and_can_be_cancelled(repo, model):
    model.says(call("write_file", path="a.txt", content="a"), "The other turn.", "Still here.")

    async def scenario():
        asked = asyncio.Event()

        async def never_answer(proposal):
            asked.set()
            await asyncio.Event().wait()
            return Decision(True)

        async def after_another_turn():
            await asked.wait()
            async with aclosing(make_agent(repo, budget=0)) as other:
                assert (await run_turn(other, "meanwhile")).answer == "The other turn."

        async with aclosing(make_agent(repo, policy=Policy(never_answer), budget=0)) as agent:
            assert (await cancel_once(after_another_turn, agent, "write it")).stop_reason == "cancelled"
            assert (await run_turn(agent, "go on")).stop_reason == "complete"

    asyncio.run(scenario())
    assert not (repo.root / "a.txt").exists()
    assert_calls_are_paired(model.requests[-1])


def test_cancelling_stops_a_command_and_still_records_what_it_changed(repo, model):
    model.says(call("execute_command", command=SLEEPER))

    async def scenario():
        async with aclosing(make_agent(repo, budget=0)) as agent:
            done = await cancel_once(lambda: asyncio.to_thread(sleeper, repo), agent, "go")
            assert is_gone(sleeper(repo))
            assert (done.stop_reason, done.changed) == ("cancelled", ["pid"])

    asyncio.run(scenario())
    assert undo_last_turn(repo.root).removed == ["pid"]


def test_a_turn_that_is_cancelled_during_retrieval_leaves_the_conversation_as_it_was(repo, model):
    repo.write("a.py", "LIMIT = 1\n")
    model.says("One.", "Two.")

    async def scenario():
        async with aclosing(make_agent(repo)) as agent:
            await run_turn(agent, "what is LIMIT?")
            repo.write("a.py", "LIMIT = 2\n")
            assert (
                await cancel_once(lambda: asyncio.sleep(0), agent, "never sent")
            ).stop_reason == "cancelled"
            await run_turn(agent, "and now?")

    asyncio.run(scenario())
    assert "never sent" not in model.text() and "a.py changed on disk" in model.text()
