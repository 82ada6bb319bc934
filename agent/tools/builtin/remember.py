"""The remember tool, which saves a note that later conversations are given."""

from dataclasses import replace

from agent.context.instructions import NoteScope, add_note
from agent.errors import ToolError
from agent.permissions.effects import Effect, Proposal
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome

_MAX_NOTE_LENGTH = 500


class NoteArguments(ToolArguments):
    note: str
    scope: NoteScope = "project"


class Remember(Tool[NoteArguments]):
    name = "remember"
    description = "Keep a short fact for later conversations."
    arguments = NoteArguments
    effect = Effect.NOTE
    label = "Remember"

    def proposal(self, arguments: NoteArguments, context: ToolContext) -> Proposal:
        if not 0 < len(arguments.note.strip()) <= _MAX_NOTE_LENGTH:
            raise ToolError(f"A note has 1 to {_MAX_NOTE_LENGTH} characters.")
        if arguments.scope == "user":  # It applies to every repository, so it always needs approval.
            return Proposal(self.effect, arguments.note, location="user")
        proposal = Proposal(self.effect, arguments.note, location="project", category="project notes")
        return replace(proposal, sandbox="inside") if context.sandbox else proposal

    async def run(self, arguments: NoteArguments, context: ToolContext) -> ToolOutcome:
        file = add_note(context.files.root, arguments.scope, arguments.note)
        return ToolOutcome("Remembered.", f"saved in {file}")
