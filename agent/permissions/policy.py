"""Approves a proposal because of a flag, the sandbox or an earlier grant, or else asks the user."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from agent.errors import ToolError
from agent.permissions.allowlist import load_allowlist, missing_prefixes, update_allowlist
from agent.permissions.effects import Effect, Proposal

GrantScope = Literal["conversation", "repository"]


@dataclass(frozen=True)
class Decision:
    """The user's answer to a proposal."""

    approved: bool
    reason: str = ""  # For the model, if it was declined.
    always: GrantScope | None = None  # Where the proposal's grants apply from now on.


@dataclass(frozen=True)
class Question:
    """What the model asks the user."""

    text: str
    options: tuple[str, ...] = ()


AskUser = Callable[[Proposal], Awaitable[Decision]]
AskQuestion = Callable[[Question], Awaitable[str]]  # Returns an option, free text, or "" if it was dismissed.


@dataclass(frozen=True)
class Policy:
    ask_user: AskUser | None = None  # None if there is nobody to ask.
    yes: bool = False  # As with `--yes`. The executor sets it for each call, from the current mode.
    allow_risky: bool = False
    allowed_commands: Sequence[str] = ()
    ask_question: AskQuestion | None = None  # Without it, the model is not offered `ask_user`.
    lacks_sandbox: bool = False  # `--auto` was given, but no sandbox starts.
    unanswered: list[str] = field(default_factory=list)  # Advice for each approval that nobody could give.
    granted: set[tuple[Effect, str]] = field(default_factory=set)  # The grants of this conversation.
    prompt_lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Subagents ask one at a time.

    async def require_approval(self, proposal: Proposal, root: Path) -> None:
        """Return if the proposal is approved. Otherwise raise a `ToolError` for the model."""
        if self._proposal_to_ask(proposal, root) is None:
            return
        async with self.prompt_lock:
            if question := self._proposal_to_ask(proposal, root):  # A grant may have come while waiting.
                await self._ask(question, root)

    def _proposal_to_ask(self, proposal: Proposal, root: Path) -> Proposal | None:
        """Return the proposal to show the user, with its grants, or None if it is approved automatically."""
        if self._is_too_risky(proposal) or proposal.sandbox == "outside" or proposal.hook_questions:
            return proposal
        if (self.yes or proposal.sandbox == "inside" or proposal.is_allowed) and not proposal.is_private:
            return None
        missing = self._missing_grants(proposal, root)
        if missing == []:
            return None
        if not missing or proposal.risk or proposal.effect is Effect.FETCH:
            return proposal
        return replace(proposal, grants=tuple(missing))

    def _is_too_risky(self, proposal: Proposal) -> bool:
        return proposal.risk is not None and not self.allow_risky

    def _missing_grants(self, proposal: Proposal, root: Path) -> list[str] | None:
        """Return the grants that the proposal still needs, or None if no grant can cover it."""
        granted = [name for effect, name in self.granted if effect is proposal.effect]
        if proposal.effect is Effect.COMMAND:
            allowed = [*self.allowed_commands, *load_allowlist(root), *granted]
            return missing_prefixes(proposal.subject, allowed, root, proposal.location)
        if not proposal.category:
            return None
        return [] if proposal.category in granted else [proposal.category]

    async def _ask(self, proposal: Proposal, root: Path) -> None:
        if self.ask_user is None:
            risk = f" This command {proposal.risk}." if self._is_too_risky(proposal) else ""
            self.unanswered.append(advice := self._how_to_allow(proposal))
            raise ToolError(f"Declined: there is no terminal to ask at.{risk} {advice}")
        decision = await self.ask_user(proposal)
        if not decision.approved:
            reason = f"Their reason: {decision.reason}" if decision.reason else "Do not try it another way."
            raise ToolError(f"The user declined. {reason}")
        if proposal.effect is Effect.FETCH and not proposal.hook_questions:  # A host is asked about once.
            self.granted.add((proposal.effect, proposal.category))
        elif decision.always == "repository" and proposal.can_save_grants:
            update_allowlist(root, added=proposal.grants)
        elif decision.always:
            self.granted.update((proposal.effect, name) for name in proposal.grants)

    def _how_to_allow(self, proposal: Proposal) -> str:
        """Name the narrowest flags with which the proposal would be approved."""
        if proposal.sandbox == "outside":
            return "Only the user can allow it outside the sandbox, at a terminal."
        if proposal.hook_questions:
            return f"{proposal.hook_questions}\nOnly the user can allow it, at a terminal."
        if proposal.effect is Effect.FETCH:
            return "To allow it, write the URL in the request."
        is_contained = proposal.effect in (Effect.EDIT, Effect.COMMAND) or (
            proposal.effect is Effect.NOTE and proposal.location == "project"
        )
        mode = "--auto" if is_contained and not (self.yes or self.lacks_sandbox) else "--yes"
        return f"To allow it, rerun with {mode}{' --allow-risky' if proposal.risk else ''}."
