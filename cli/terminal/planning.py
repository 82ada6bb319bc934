"""What the user makes of a plan: they accept it, edit it or refuse it."""

from typing import Literal

from agent.events import Done
from agent.permissions.modes import Mode
from agent.prompts import CARRY_OUT_EDITED_PLAN, CARRY_OUT_PLAN, REVISE_EDITED_PLAN
from agent.session import Session
from cli.views.plain import warn
from cli.views.questions import Questions, is_typo, reason_for_no
from indexer.common.errors import McError

Verdict = Literal["yes", "auto", "edit", "no"]

_VERDICTS: tuple[Verdict, ...] = ("yes", "auto", "edit", "no")
_HOW: dict[Mode, str] = {"ask": "asking first", "auto": "in the sandbox", "yes": "with --yes"}


def is_plan(session: Session, done: Done | None) -> bool:
    is_whole = done is not None and done.stop_reason == "complete"
    return is_whole and session.modes.current == "plan" and not session.toolset.read_only


async def request_after_plan(session: Session, plan: str, questions: Questions) -> str:
    """The next request, or "" if there is none. Unless the plan is accepted, the mode stays."""
    modes = session.modes
    other_way = "" if modes.after_plan == "auto" else "a (unasked, in the sandbox), "
    choices = f"y ({_HOW[modes.after_plan]}), {other_way}e (edit), n [what to change]"
    agreed = plan.strip()
    while True:
        verdict, reason = await questions.decide(
            lambda console: None, "Carry out this plan?", choices, _read_verdict
        )
        try:
            if verdict == "no":
                modes.switch("plan")
                return (
                    f"{REVISE_EDITED_PLAN}{agreed}\n\n{reason}"
                    if reason and agreed != plan.strip()
                    else reason
                )
            if verdict == "edit":
                agreed = await questions.edit(agreed) or agreed
                warn("Your version is kept.")
                continue
            modes.switch("auto" if verdict == "auto" else modes.after_plan)
        except McError as error:
            warn(str(error))
        else:
            return CARRY_OUT_PLAN if agreed == plan.strip() else CARRY_OUT_EDITED_PLAN + agreed


def _read_verdict(line: str) -> tuple[Verdict, str] | None:
    """A sentence is a remark on the plan, which the model gets while it still only plans."""
    if (reason := reason_for_no(line)) is not None:
        return "no", reason
    word = line.strip().lower().rstrip(",.:")
    if verdict := next((verdict for verdict in _VERDICTS if word in (verdict, verdict[0])), None):
        return verdict, ""
    return None if is_typo(line) or line.startswith(("/", "!")) else ("no", line.strip())
