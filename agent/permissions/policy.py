"""Who decides whether a proposal may go ahead: a flag, the config, or the user."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from agent.errors import ToolError
from agent.permissions.effects import Effect, Proposal
from agent.permissions.shell import matches_prefix


@dataclass(frozen=True)
class Decision:
    approved: bool
    reason: str = ""  # For the model, if it was declined.
    always: bool = False


AskUser = Callable[[Proposal], Awaitable[Decision]]


@dataclass(frozen=True)
class Policy:
    ask_user: AskUser | None = None  # None where nobody can be asked.
    yes: bool = False
    allow_risky: bool = False
    allowed_commands: Sequence[str] = ()
    granted: set[Effect] = field(default_factory=set)  # What the user has answered "always" to.

    async def require_approval(self, proposal: Proposal) -> None:
        """Return if the proposal is approved, and raise what the model should be told if it is not."""
        is_too_risky = proposal.risk is not None and not self.allow_risky
        if self._is_preapproved(proposal) and not is_too_risky:
            return
        if self.ask_user is None:
            flags = "--yes --allow-risky" if proposal.risk else "--yes"
            why = f" This command {proposal.risk}." if is_too_risky else ""
            raise ToolError(
                f"Declined: there is no terminal to ask at.{why} The user can rerun with {flags}."
            )
        decision = await self.ask_user(proposal)
        if not decision.approved:
            why = f"Their reason: {decision.reason}" if decision.reason else "Do not try it another way."
            raise ToolError(f"The user declined. {why}")
        if decision.always:
            self.granted.add(proposal.effect)

    def _is_preapproved(self, proposal: Proposal) -> bool:
        if self.yes or proposal.effect in self.granted:
            return True
        return proposal.effect is Effect.COMMAND and matches_prefix(proposal.subject, self.allowed_commands)
