"""A session joined to one model."""

import json
from dataclasses import dataclass

from agent.context.briefing import Briefing, Prompt
from agent.context.instructions import general_instructions
from agent.context.prompts import system_prompt
from agent.context.tracker import ContextTracker
from agent.context.window import Window
from agent.events import Emit
from agent.index import AsyncIndex
from agent.models.client import Model
from agent.session import Session

_INSTRUCTIONS_SHARE = 0.2  # Of the window.


@dataclass(frozen=True)
class Connection:
    """The system prompt is fixed when this is made, so that every request starts the same."""

    session: Session
    model: Model
    system_prompt: str
    window: Window
    tracker: ContextTracker

    @classmethod
    async def open(cls, session: Session, model_name: str) -> "Connection":
        workspace = session.workspace
        model = await Model.connect(model_name, session.settings)
        workspace.secrets.add_key(model.key)
        await workspace.secrets.refresh()
        tools = json.dumps(session.toolset.specs)
        limit = Window(model.facts.window, preamble=tools).share(_INSTRUCTIONS_SHARE)
        instructions = general_instructions(workspace.root)
        system = workspace.secrets.mask(
            system_prompt(workspace.root, session.toolset.read_only, instructions, limit)
        )
        window = Window(model.facts.window, system + tools, model.endpoint.provider.raise_window)
        tracker = ContextTracker(session.conversation, workspace.files, session.reads, window)
        return cls(session, model, system, window, tracker)

    def briefing(self, prompt: Prompt, index: AsyncIndex, emit: Emit) -> Briefing:
        return Briefing(
            prompt=prompt,
            conversation=self.session.conversation,
            tracker=self.tracker,
            window=self.window,
            index=index,
            budget=self.session.settings.budget,
            mask=self.session.workspace.secrets.mask,
            emit=emit,
        )
