from dataclasses import replace

from agent.context.instructions import NoteScope, add_note
from agent.errors import ToolError
from agent.permissions.effects import Effect, Proposal
from agent.tools.arguments import ToolArguments
from agent.tools.base import Result, Tool, ToolContext

_LONGEST_NOTE = 500


class NoteArguments(ToolArguments):
    note: str
    scope: NoteScope = "project"


class Remember(Tool[NoteArguments]):
    name = "remember"
    description = "Keep one short, lasting fact for later conversations."
    arguments = NoteArguments
    effect = Effect.NOTE
    label = "Remember"

    def proposal(self, arguments: NoteArguments, context: ToolContext) -> Proposal:
        if not 0 < len(arguments.note.strip()) <= _LONGEST_NOTE:
            raise ToolError(f"A note has 1 to {_LONGEST_NOTE} characters.")
        if arguments.scope == "user":  # It would reach every repository, so each one is asked about.
            return Proposal(self.effect, arguments.note, location="user")
        proposal = Proposal(self.effect, arguments.note, location="project", category="project notes")
        return replace(proposal, sandbox="inside") if context.sandbox else proposal

    async def run(self, arguments: NoteArguments, context: ToolContext) -> Result:
        file = add_note(context.files.root, arguments.scope, arguments.note)
        return Result("Remembered.", f"saved in {file}")
