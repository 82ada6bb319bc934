"""Recognise a request that needs no code retrieved, such as "run the tests again" or "thanks", in English."""

import re

_MAX_LENGTH = 200
_CLAUSE_SEPARATOR = re.compile(r"[,;!?]|(?<![./ ])\.(?![\w./])|\b(?:and|then|but)\b")
_FILLER_WORDS = re.compile(
    r"\b(please|now|again|once more|one more time|just|also|first|for me|(can|could|would|will) you|let'?s)\b"
)
_COMMAND_IN_BACKTICKS = re.compile("`[^`]+`")
_DETERMINER = r"(it|this|that|these|those|them|all|everything|the|my|your|our)\b"
_PROGRAM = (
    r"(command$|\./\S+|make|just|git|npm|npx|pnpm|yarn|bun|node|deno|tsc|jest|vitest|eslint|prettier|python3?"
    r"|pip|uv|pytest|tox|mypy|ruff|go|cargo|clippy|mvn|gradle|bundle|rake|rspec|composer|phpunit|mix|dotnet"
    r"|cmake|ctest|docker)(?!\w)"
)
_TARGET = (
    r"(tests?|specs?|suite|checks?|linter|lint|formatter|build|benchmarks?|project|app|code|server"
    r"|dependencies|deps|changes?|diff|edits?|status|log)"
)
_ROUTINE_PATTERNS = (
    # Greetings and acknowledgements.
    r"(hi|hello|hey|ok(ay)?|yes|yep|sure|no|nope|thanks( a lot)?|thank you|great|good|nice|perfect|done|bye"
    r"|(that |it )?(looks|sounds) good|(that|it) work(s|ed)|lgtm|continue|go (on|ahead)|keep going|proceed"
    r"|do (it|that)|(carry out|follow|implement) (the|your|that|this) plan|try|retry|stop|wait|never mind|)",
    # Requests to run a command.
    rf"((re-?)?run|execute)( {_DETERMINER}.*| {_PROGRAM}.*|( \S+)? {_TARGET}( (in|for|of|with) .*)?)?",
    r"(git|npm|pnpm|yarn|cargo) (status|diff|log|test|build|install|run \S+)|make (test|lint|check|build)",
    rf"(re)?(build|compile|lint|format|install|start|stop|test)( {_DETERMINER})?( dev)?( {_TARGET})?",
    rf"(commit|push|pull|stage|stash|amend|rebase|undo|revert)( (it|this|that|these|those|them|all|everything)"
    rf"|( {_DETERMINER})?( last)? ({_TARGET}|branch|commit|work|fix))?( (with|as|to|onto) .*)?",
    r"(create|open|make|write) an? (new )?(branch|commit( message)?|pr|pull request)( (for|called|named) .*)?",
    rf"(show|summari[sz]e)( me)?( {_DETERMINER})?( git)? (changes|diff|status|log|what you (did|changed))",
    # Questions about a command's result.
    rf"((see|check|tell me|make sure)( if| whether| that)?|do|does|did|are|is) ({_DETERMINER} |they )?({_TARGET} )?"
    r"(still )?(pass(es|ing)?|green|builds?|compiles?)",
    r"(fix|report|show me|tell me) (what(ever)? (fails|failed|breaks|happens)|any (failures|errors)|the results?)",
    r"what (did you|have you) (do|done|changed?)",
)
_ROUTINE_CLAUSE = re.compile("|".join(f"(?:{pattern})" for pattern in _ROUTINE_PATTERNS))
_NEEDS_CODE = re.compile(r"\b(why|how|where|explain|fails|crashes|hangs|should|\w+n't)\b")


def is_routine_request(request: str) -> bool:
    """Return whether every clause of a short request is an acknowledgement or only asks for a command."""
    text = request.strip().lower()
    if not text or len(text) > _MAX_LENGTH or "\n" in text:
        return False
    clauses = _CLAUSE_SEPARATOR.split(_COMMAND_IN_BACKTICKS.sub("command", text))
    return all(_is_routine_clause(" ".join(_FILLER_WORDS.sub("", clause).split())) for clause in clauses)


def _is_routine_clause(clause: str) -> bool:
    is_about_code = bool(_NEEDS_CODE.search(clause)) and not clause.startswith(("fix what", "tell me what"))
    return bool(_ROUTINE_CLAUSE.fullmatch(clause)) and not is_about_code
