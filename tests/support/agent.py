"""The agent in this process, for tests that need no command line."""

import asyncio
import json
from dataclasses import replace

from agent.agent import Agent
from agent.conversation.history import Conversation
from agent.conversation.inputs import UserPrompt
from agent.conversation.messages import CallPart
from agent.events import ToolResult
from agent.executor import Executor
from agent.index import AsyncIndex
from agent.permissions.policy import Decision, Policy
from agent.session import Session
from agent.undo.recorder import UndoRecorder
from indexer.common.settings import load_settings


def make_agent(repo, policy=None, tools=(), auto=False, **settings):
    """By default it approves everything but high-risk commands. With `auto`, only what stays in the sandbox."""
    policy = policy or Policy(yes=not auto)
    settings = load_settings(repo.root, **settings)
    session = Session.open(Conversation(repo.root), settings, policy, auto=auto)
    return Agent(replace(session, toolset=session.toolset.with_tools(tools)))


class User:
    """Gives the same answer to every question, and keeps the proposals."""

    def __init__(self, approved=True, always=None):
        self.asked = []
        self.decision = Decision(approved, always=always)

    async def __call__(self, proposal):
        self.asked.append(proposal)
        return self.decision

    @property
    def subjects(self):
        return [proposal.subject for proposal in self.asked]


def answering(decide):
    """A user who answers each proposal with `decide(proposal)`."""

    async def ask_user(proposal):
        return decide(proposal)

    return ask_user


class AgentDriver:
    """Drives an agent from a test that is not async."""

    def __init__(self, repo, **options):
        self.agent = make_agent(repo, **options)
        self.events = []
        self._runner = asyncio.Runner()
        self._recorder = None

    def ask(self, question, inbox=None, **options):
        """Runs a turn, and returns its `Done`."""
        self.events = []
        self._runner.run(self.agent.run_turn(UserPrompt(question, **options), self.events.append, inbox))
        return self.events[-1]

    def switch_model(self, name):
        self._runner.run(self.agent.switch_model(name))

    def rewind(self, position):
        self._runner.run(self.agent.rewind(position, on_wait=lambda: None))

    def compact(self):
        self._runner.run(self.agent.compact("", self.events.append))

    def start_over(self, conversation=None):
        self._runner.run(self.agent.start_over(conversation))

    def wait_for(self, coroutine):
        return self._runner.run(coroutine)

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    def use(self, name, /, **arguments):
        """Runs one call with no model, and returns its `ToolResult`. Calls belong to one turn until `end_turn`."""
        session = self.agent.session
        self.events = []
        self._recorder = self._recorder or UndoRecorder(session.workspace.tree, "a request")
        index = AsyncIndex.for_turn(session.workspace.root, self.events.append)
        executor = Executor(session, session.toolset, self._recorder, index, self.events.append)

        def keep(call, result):
            for quote in result.quotes:
                session.reads.record_quote(quote)

        self._runner.run(session.workspace.secrets.refresh())
        self._runner.run(executor.run_calls([CallPart("1", name, json.dumps(arguments))], 8000, keep))
        assert isinstance(self.events[-1], ToolResult)
        return self.events[-1]

    def run(self, command, **arguments):
        return self.use("execute_command", command=command, **arguments)

    def turn(self, request, *commands):
        """Runs shell commands as one whole turn, with no model."""
        self._recorder = UndoRecorder(self.agent.session.workspace.tree, request)
        for command in commands:
            result = self.use("execute_command", command=command)
            assert not result.error, result.text
        self.end_turn()

    def end_turn(self):
        if self._recorder:
            self._recorder.close()
        self._recorder = None

    def close(self):
        self.end_turn()
        self._runner.run(self.agent.aclose())
        self._runner.close()
