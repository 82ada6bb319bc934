"""What mc asks of the model in the user's name, and what it tells it of the mode."""

from agent.modes import Mode

DRAFT_INSTRUCTIONS = (
    "Draft an AGENTS.md in the root, for coding agents that are new to this repository. "
    "If there is one, improve it, and keep what it says. "
    "Read the README, the build and CI files, and any other agent's rules first. "
    "Then write under 60 lines: what the project is, the exact commands to build, lint and test it "
    "(one test too), its layout, and the conventions that its code does not make obvious. "
    "Write only what you have seen in its files."
)
CARRY_OUT_PLAN = "Carry out your plan."
CARRY_OUT_EDITED_PLAN = "I have edited your plan. Carry out this version:\n\n"
REVISE_EDITED_PLAN = "I have edited your plan. Go on from this version:\n\n"

_PLANNING = (
    "[mc] Plan mode: you can only read and search. Edits and commands are refused. "
    "Find out what you need, then answer with a short numbered plan that names the files to change "
    "and how to check the work. The user will then accept it or not. "
    "If the request is only a question, just answer it."
)
_PLAN_IS_OVER = "Plan mode is over: you can edit files and run commands again."
_SANDBOX = (
    "Commands now run in a sandbox: no network, and writes only to the repository, not .git. "
    "To ask the user to let one out, add unsandboxed=true, which execute_command takes even if it lists none."
)
_NO_SANDBOX = "Commands now run with no sandbox."


def mode_notice(told: str, mode: Mode, is_described_as_sandboxed: bool) -> str:
    """What the model must hear, if it last heard of the mode `told`. Its tools stay the same, to keep the cache."""
    if mode == "plan":
        return _PLANNING
    sentences = [_PLAN_IS_OVER] if told == "plan" else []
    is_sandboxed = mode == "auto"
    was_sandboxed = told == "auto" if told else is_described_as_sandboxed
    if is_sandboxed != was_sandboxed or (told == "plan" and is_sandboxed != is_described_as_sandboxed):
        sentences.append(_SANDBOX if is_sandboxed else _NO_SANDBOX)
    return " ".join(["[mc]", *sentences]) if sentences else ""
