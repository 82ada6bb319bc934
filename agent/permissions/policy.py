"""Who decides whether a proposal may go ahead: a flag, the sandbox, an earlier answer, or the user."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from agent.errors import ToolError
from agent.permissions.effects import Effect, Proposal
from agent.permissions.kept import keep_prefixes, kept_prefixes
from agent.permissions.prefixes import missing_prefixes

Span = Literal["conversation", "repository"]


@dataclass(frozen=True)
class Decision:
    approved: bool
    reason: str = ""  # For the model, if it was declined.
    always: Span | None = None  # Where the proposal's offer holds from now on.


AskUser = Callable[[Proposal], Awaitable[Decision]]


@dataclass(frozen=True)
class Policy:
    ask_user: AskUser | None = None  # None where nobody can be asked.
    yes: bool = False  # The executor sets it for each call, by the mode.
    allow_risky: bool = False
    allowed_commands: Sequence[str] = ()
    granted: set[tuple[Effect, str]] = field(default_factory=set)  # The offers taken in this conversation.

    async def require_approval(self, proposal: Proposal, root: Path) -> None:
        """Return if the proposal is approved, and raise what the model should be told if it is not."""
        is_too_risky = proposal.risk is not None and not self.allow_risky
        if not is_too_risky and proposal.sandbox != "outside":
            if self.yes or proposal.sandbox == "inside":
                return
            missing = self._missing_grants(proposal, root)
            if missing == []:
                return
            if missing and not proposal.risk:
                proposal = replace(proposal, offer=tuple(missing))
        if self.ask_user is None:
            why = f" This command {proposal.risk}." if is_too_risky else ""
            raise ToolError(f"Declined: there is no terminal to ask at.{why} {_way_forward(proposal)}")
        decision = await self.ask_user(proposal)
        if not decision.approved:
            why = f"Their reason: {decision.reason}" if decision.reason else "Do not try it another way."
            raise ToolError(f"The user declined. {why}")
        if decision.always == "repository" and proposal.can_be_kept:
            keep_prefixes(root, [*kept_prefixes(root), *proposal.offer])
        elif decision.always:
            self.granted.update((proposal.effect, name) for name in proposal.offer)

    def _missing_grants(self, proposal: Proposal, root: Path) -> list[str] | None:
        """What the user has yet to allow for such a proposal to go unasked. None if it always asks."""
        granted = [name for effect, name in self.granted if effect is proposal.effect]
        if proposal.effect is Effect.COMMAND:
            allowed = [*self.allowed_commands, *kept_prefixes(root), *granted]
            return missing_prefixes(proposal.subject, allowed, root, proposal.place)
        if not proposal.kind:
            return None
        return [] if proposal.kind in granted else [proposal.kind]


def _way_forward(proposal: Proposal) -> str:
    if proposal.sandbox == "outside":
        return "Only the user can let it out of the sandbox, so say what is left for them to do."
    if proposal.sandbox == "inside":
        return "The user can rerun with --auto --allow-risky."
    return f"The user can rerun with {'--yes --allow-risky' if proposal.risk else '--yes'}."
