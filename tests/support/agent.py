"""The agent in this process, for tests that need no command line."""

import json
from dataclasses import replace

from agent.conversation.messages import Call
from agent.conversation.storage import Conversation
from agent.events import ToolResult
from agent.loop import run_turn
from agent.permissions.policy import Approvals
from agent.session import Session
from indexer.base.settings import load_settings


class Agent:
    def __init__(self, repo, conversation=None, read_only=False, **settings):
        self.session = Session(
            conversation or Conversation(repo.root),
            repo.client,
            load_settings(**settings),
            Approvals(yes=True),
            read_only,
        )
        self.events, self._bench = [], None

    def ask(self, question, **options):
        """Returns the turn's `Done`."""
        self.events = list(run_turn(self.session, question, **options))
        return self.events[-1]

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    def use(self, name, /, **arguments):
        """One tool call with no model. Calls belong to one turn until `end_turn`."""
        self._bench = self._bench or replace(self.session.bench("a request"), limit=8000)
        self.session.files.find_secrets()

        def keep(call, result):
            for quote in result.quotes:
                self.session.files.note_seen(quote)

        self.events = list(
            self.session.toolbox.run(self._bench, [Call("1", name, json.dumps(arguments))], keep)
        )
        assert isinstance(self.events[-1], ToolResult)
        return self.events[-1]

    def end_turn(self):
        if self._bench:
            self._bench.recorder.close()
        self._bench = None

    def close(self):
        self.end_turn()
        self.session.close()
