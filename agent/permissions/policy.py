"""Who decides whether a proposal may go ahead: a flag, the sandbox, an earlier answer, or the user."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from agent.errors import ToolError
from agent.permissions.allowlist import load_allowlist, missing_prefixes, save_allowlist
from agent.permissions.effects import Effect, Proposal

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
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)  # Helpers ask one at a time.

    async def require_approval(self, proposal: Proposal, root: Path) -> None:
        """Return if the proposal is approved, and raise what the model should be told if it is not."""
        if self._question_about(proposal, root) is None:
            return
        async with self.asking:
            if question := self._question_about(proposal, root):  # An "always" may have come meanwhile.
                await self._ask(question, root)

    def _question_about(self, proposal: Proposal, root: Path) -> Proposal | None:
        """The proposal with what "always" would allow, or None if it may go unasked."""
        if self._is_too_risky(proposal) or proposal.sandbox == "outside":
            return proposal
        if self.yes or proposal.sandbox == "inside":
            return None
        missing = self._missing_grants(proposal, root)
        if missing == []:
            return None
        return replace(proposal, grants=tuple(missing)) if missing and not proposal.risk else proposal

    def _is_too_risky(self, proposal: Proposal) -> bool:
        return proposal.risk is not None and not self.allow_risky

    async def _ask(self, proposal: Proposal, root: Path) -> None:
        if self.ask_user is None:
            why = f" This command {proposal.risk}." if self._is_too_risky(proposal) else ""
            raise ToolError(f"Declined: there is no terminal to ask at.{why} {_way_forward(proposal)}")
        decision = await self.ask_user(proposal)
        if not decision.approved:
            why = f"Their reason: {decision.reason}" if decision.reason else "Do not try it another way."
            raise ToolError(f"The user declined. {why}")
        if decision.always == "repository" and proposal.can_save_grants:
            save_allowlist(root, [*load_allowlist(root), *proposal.grants])
        elif decision.always:
            self.granted.update((proposal.effect, name) for name in proposal.grants)

    def _missing_grants(self, proposal: Proposal, root: Path) -> list[str] | None:
        """What the user has yet to allow for such a proposal to go unasked. None if it always asks."""
        granted = [name for effect, name in self.granted if effect is proposal.effect]
        if proposal.effect is Effect.COMMAND:
            allowed = [*self.allowed_commands, *load_allowlist(root), *granted]
            return missing_prefixes(proposal.subject, allowed, root, proposal.location)
        if not proposal.category:
            return None
        return [] if proposal.category in granted else [proposal.category]


def _way_forward(proposal: Proposal) -> str:
    if proposal.sandbox == "outside":
        return "Only the user can let it out of the sandbox, so say what is left for them to do."
    if proposal.sandbox == "inside":
        return "The user can rerun with --auto --allow-risky."
    return f"The user can rerun with {'--yes --allow-risky' if proposal.risk else '--yes'}."
