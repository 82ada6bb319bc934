"""Who decides whether a change may go ahead: a flag, the config, or the user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from agent.permissions.shell import is_allowed
from agent.workspace.files import ToolError


@dataclass(frozen=True)
class Proposal:
    call_id: str
    kind: Literal["edit", "command", "note", "tool"]
    subject: str  # A path, a command, a note or another server's tool.
    before: str | None = None  # With `after`, the text of an edited file.
    after: str = ""
    place: str = "."  # Where a command runs.
    risk: str | None = None


@dataclass(frozen=True)
class Decision:
    approved: bool
    reason: str = ""
    always: bool = False


@dataclass
class Approvals:
    ask: Callable[[Proposal], Decision] | None = None  # None where nobody can be asked.
    yes: bool = False
    allow_risky: bool = False
    allowed_commands: Sequence[str] = ()
    always: set[str] = field(default_factory=set)
    witness: Callable[[Proposal], None] = lambda _: None  # Sees every proposal, asked about or not.

    def require(self, proposal: Proposal) -> None:
        """Returns only if the change is approved."""
        self.witness(proposal)
        risky = proposal.risk and not self.allow_risky
        listed = proposal.kind == "command" and is_allowed(proposal.subject, self.allowed_commands)
        if (self.yes or listed or proposal.kind in self.always) and not risky:
            return
        if self.ask is None:
            flags = "--yes --allow-risky" if proposal.risk else "--yes"
            why = f" This command {proposal.risk}." if risky else ""
            raise ToolError(
                f"Declined: there is no terminal to ask at.{why} The user can rerun with {flags}."
            )
        decision = self.ask(proposal)
        if not decision.approved:
            why = f"Their reason: {decision.reason}" if decision.reason else "Do not try it another way."
            raise ToolError(f"The user declined. {why}")
        if decision.always:
            self.always.add(proposal.kind)
