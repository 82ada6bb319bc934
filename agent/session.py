"""One conversation with all that outlasts a turn: its model, window, tools and jobs."""

import json
import os
from collections.abc import Sequence

from agent.cancel import Cancellation
from agent.context import prompts as prompt
from agent.context.instructions import always_in_force
from agent.context.tracker import ContextKeeper
from agent.context.window import Window
from agent.conversation.storage import Conversation
from agent.execution.jobs import Jobs
from agent.models.client import Model
from agent.models.keys import KEY_VARIABLES
from agent.permissions.policy import Approvals
from agent.tools.base import Bench, Tool
from agent.tools.toolbox import Toolbox
from agent.workspace.files import Files
from agent.workspace.undo.recorder import Recorder
from indexer.api import IndexClient, Pin, SyntaxChecker
from indexer.base.errors import McError
from indexer.base.settings import Settings

Pins = Sequence[Pin]


class Session:
    def __init__(
        self,
        conversation: Conversation,
        index: IndexClient,
        settings: Settings,
        approvals: Approvals,
        read_only: bool = False,
        more_tools: Sequence[Tool] = (),
    ) -> None:
        self.conversation, self.index, self.settings, self.approvals = (
            conversation,
            index,
            settings,
            approvals,
        )
        self.files = Files(conversation.root, (os.environ.get(name, "") for name in KEY_VARIABLES))
        self.toolbox, self.jobs, self.cancel = Toolbox(read_only, more_tools), Jobs(), Cancellation()
        self.model: Model | None = None
        self.window, self.system = Window(0), ""
        self.keeper = ContextKeeper(conversation, self.files, self.window)
        self._read_only, self._syntax = read_only, SyntaxChecker()

    def use_model(self, name: str) -> Model:
        """The system prompt is fixed from here on, so that every request starts the same."""
        model = Model(name, self.settings)
        self.files.find_secrets(model.key)
        root, tools = self.conversation.root, json.dumps(self.toolbox.specs)
        limit = Window(model.window, tools).bytes(0.2)
        system = prompt.system_prompt(root, self._read_only, always_in_force(root), limit)
        self.system = self.files.masker.mask(system)
        self.model, self.window = model, Window(model.window, self.system + tools)
        self.keeper = ContextKeeper(self.conversation, self.files, self.window)
        self.conversation.model = model.endpoint.label
        return model

    def start_over(self) -> None:
        """A new conversation, with nothing read or approved yet. Jobs run on."""
        self.conversation, self.model = Conversation(self.conversation.root), None
        self.files.forget_reads()
        self.approvals.always.clear()

    def bench(self, request: str) -> Bench:
        recorder = Recorder(self.files.tree, self.files.masker.mask(request)[:200])
        return Bench(
            self.files,
            self.index,
            self.jobs,
            self.approvals,
            recorder,
            self._syntax,
            self.settings,
            self.cancel,
        )

    def require_room(self, question: str = "") -> None:
        window, advice = self.window, self.model.endpoint.provider.raise_window if self.model else ""
        size = f"window of {window.size:,} tokens"
        if window.size < window.smallest_size:
            raise McError(f"The model's {size} is too small: mc needs {window.smallest_size:,}. {advice}")
        needed = window.tokens(question) / 0.8 if question else window.used(self.conversation.messages)
        if needed > window.room:
            raise McError(f"The request does not fit the model's {size}. Shorten it. {advice}")

    def save(self) -> None:
        """Also the one point at which all that is sent or stored is masked."""
        if self.conversation.messages:
            self.conversation.mask(self.files.masker.mask)
            self.conversation.save()

    def close(self) -> None:
        self.jobs.stop_all()
        self._syntax.close()
