"""Tells a request that needs no code, such as "run the tests again" or "thanks". The phrases are English."""

import re

_LONGEST = 200  # Characters.
_BETWEEN_CLAUSES = re.compile(r"[,;!?]|(?<![./ ])\.(?![\w./])|\b(?:and|then|but)\b")
_COURTESY = re.compile(
    r"\b(please|now|again|once more|one more time|just|also|first|for me|(can|could|would|will) you|let'?s)\b"
)
_COMMAND_IN_BACKTICKS = re.compile("`[^`]+`")
_THAT = r"(it|this|that|these|those|them|all|everything|the|my|your|our)\b"
_PROGRAM = (
    r"(command$|\./\S+|make|just|git|npm|npx|pnpm|yarn|bun|node|deno|tsc|jest|vitest|eslint|prettier|python3?"
    r"|pip|uv|pytest|tox|mypy|ruff|go|cargo|clippy|mvn|gradle|bundle|rake|rspec|composer|phpunit|mix|dotnet"
    r"|cmake|ctest|docker)(?!\w)"
)
_ROUTINE = (
    r"(tests?|specs?|suite|checks?|linter|lint|formatter|build|benchmarks?|project|app|code|server"
    r"|dependencies|deps|changes?|diff|edits?|status|log)"
)
_CHORES = (
    # Nothing is asked.
    r"(hi|hello|hey|ok(ay)?|yes|yep|sure|no|nope|thanks( a lot)?|thank you|great|good|nice|perfect|done|bye"
    r"|(that |it )?(looks|sounds) good|(that|it) work(s|ed)|lgtm|continue|go (on|ahead)|keep going|proceed"
    r"|do (it|that)|(carry out|follow|implement) (the|your|that|this) plan|try|retry|stop|wait|never mind|)",
    # A command is asked for.
    rf"((re-?)?run|execute)( {_THAT}.*| {_PROGRAM}.*|( \S+)? {_ROUTINE}( (in|for|of|with) .*)?)?",
    r"(git|npm|pnpm|yarn|cargo) (status|diff|log|test|build|install|run \S+)|make (test|lint|check|build)",
    rf"(re)?(build|compile|lint|format|install|start|stop|test)( {_THAT})?( dev)?( {_ROUTINE})?",
    rf"(commit|push|pull|stage|stash|amend|rebase|undo|revert)( (it|this|that|these|those|them|all|everything)"
    rf"|( {_THAT})?( last)? ({_ROUTINE}|branch|commit|work|fix))?( (with|as|to|onto) .*)?",
    r"(create|open|make|write) an? (new )?(branch|commit( message)?|pr|pull request)( (for|called|named) .*)?",
    rf"(show|summari[sz]e)( me)?( {_THAT})?( git)? (changes|diff|status|log|what you (did|changed))",
    # What a command will show is asked about.
    rf"((see|check|tell me|make sure)( if| whether| that)?|do|does|did|are|is) ({_THAT} |they )?({_ROUTINE} )?"
    r"(still )?(pass(es|ing)?|green|builds?|compiles?)",
    r"(fix|report|show me|tell me) (what(ever)? (fails|failed|breaks|happens)|any (failures|errors)|the results?)",
    r"what (did you|have you) (do|done|changed?)",
)
_CHORE = re.compile("|".join(f"(?:{chore})" for chore in _CHORES))
_NEEDS_CODE = re.compile(r"\b(why|how|where|explain|fails|crashes|hangs|should|\w+n't)\b")


def is_routine_request(request: str) -> bool:
    """Whether every clause of a short request is an acknowledgement, or asks only for a command."""
    text = request.strip().lower()
    if not text or len(text) > _LONGEST or "\n" in text:
        return False
    clauses = _BETWEEN_CLAUSES.split(_COMMAND_IN_BACKTICKS.sub("command", text))
    return all(_is_chore(" ".join(_COURTESY.sub("", clause).split())) for clause in clauses)


def _is_chore(clause: str) -> bool:
    is_about_code = bool(_NEEDS_CODE.search(clause)) and not clause.startswith(("fix what", "tell me what"))
    return bool(_CHORE.fullmatch(clause)) and not is_about_code
