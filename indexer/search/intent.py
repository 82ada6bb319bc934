"""Classify a query by English phrases: does it ask for a change, usages, an explanation or a file role?"""

import re
from functools import cache
from typing import NamedTuple

from indexer.common.file_types import FileRole

_POLITE = r"(?:(?:please|now|ok|and|also|then|let'?s|(?:can|could|would) you|i (?:want|need) to),? )*"
_IMPERATIVE = re.compile(
    r"(feat|fix|perf|refactor)(\(.*?\))?!?: "  # A conventional commit prefix.
    rf"|([\w/-]+: )?{_POLITE}(add|allow|avoid|change|correct|delete|drop|ensure|extract|fix|implement|improve"
    r"|make|move|prevent|refactor|remove|rename|replace|stop|support|update) ",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.?!;]) ")
# Closing instructions that say nothing about which code to change.
_TRAILING_INSTRUCTION = re.compile(
    rf"(?:[.,;:?!]|(?= and | with | but )) {_POLITE}(?:but )?"
    r"((fix|implement|change) (it|this|that|them)"
    r"|(add|write|include|update|run|with)( an?| the| some)?( new| unit| regression)? (tests?|test cases?|specs?)"
    r"( for (it|this|that|them))?"
    r"|make sure (that )?(all |the )*tests (still )?pass"
    r"|(skip|leave|(no need to|don't|do not) \w+)( the| any)? (docs|documentation|changelog|tests)( alone)?"
    r"|thanks|thank you|please)( too| please)?[.!]*$",
    re.I,
)
_QUESTION_WORD = re.compile(r"(how|what|where|which)\b", re.I)
_COMPLAINT = re.compile(
    r"\b(should|instead of|fails|crashes|breaks|hangs|ignores|ignored|broken|bug|inconsistent"
    r"|wrong(ly)?|incorrect(ly)?|unexpected(ly)?|cannot|(does|is) not|no longer|\w+n['\u2019]t"
    r"|(raises|throws) \w+(error|exception))\b",
    re.I,
)
_EXPLANATION_REQUEST = re.compile(
    rf"(^|[.,;:] ){_POLITE}"
    r"(how (does|do|is|are) (?!(i|we|you)\b)|what happens\b|(walk|take) me through|trace |explain )",
    re.I,
)

_KIND = "helper|function|method|class|type|struct|interface|trait|enum|field|constant|variable|property|macro"
_MODIFIER = (
    "private|public|protected|internal|exported|unexported|static|global|utility|unused|deprecated|old"
)
# A name may follow a description, as in `the internal helper kindOf`, or precede one: `the total function`.
_NAME = (
    rf"(?:the |our |my )?(?:(?:(?:{_MODIFIER}|{_KIND}) )+(?!(?:to|as|into|in|of|from|and|for|called|used)\b))?"
    r"`?(?P<name>(?:\(\*\w+\)\.)?[\w$]+(?:(?:\.|::|#|->)[\w$]+)*)"
)
_USAGE_VERB = "call|use|reference|import|implement|override|extend|subclass|invoke"
_USAGE_REQUESTS = [
    re.compile(phrase, re.I)
    for phrase in (
        rf"\b(?:who|what|which \w+)(?: else| still)? (?:(?:{_USAGE_VERB})s?|depends? on) {_NAME}",
        rf"\bwhere(?: else)? (?:is|are) {_NAME}\S*(?: \w+)? (?:called|used|referenced|invoked|implemented)\b",
        rf"\bwhere do (?:we|i|you) (?:{_USAGE_VERB}) {_NAME}",
        rf"\b(?:callers?|call sites?|uses|usages?|references|overrides|implementations) (?:of|to|for) {_NAME}",
        rf"\b(?:breaks?|affected|happens?) (?:if|when) (?:i|we|you) (?:change|rename|remove|delete|move) {_NAME}",
        rf"\b(?:impact of|safe to) (?:chang|renam|remov|delet)(?:e|ing) {_NAME}",
        rf"\b(?:signature|return type|parameters|arguments) of {_NAME}\S* (?:to|so)\b",
        rf"\b(?:parameter|argument) (?:\S+ )?(?:to|from) {_NAME}",
        rf"^{_POLITE}(?:remove|delete|inline|move) {_NAME}[`()]*(?: (?:function|method|class))?"
        r"(?:\W*$| (?:to|into|and|everywhere)\b)",
    )
]
_RENAME = re.compile(rf"^{_POLITE}rename {_NAME}", re.I)


class UsageTarget(NamedTuple):
    """The name whose usages a query asks for."""

    name: str
    is_rename: bool


def is_change_request(line: str) -> bool:
    """Return True for `fix the rounding` and `totals aren't rounded`, but not `what if a payment fails?`."""
    if any(_IMPERATIVE.match(sentence) for sentence in _SENTENCE_END.split(line)):
        return True
    return bool(_COMPLAINT.search(line)) and not _QUESTION_WORD.match(line)


def strip_trailing_instructions(line: str) -> str:
    """Reduce `totals aren't rounded. Fix it and add a test.` to `totals aren't rounded`."""
    while (instruction := _TRAILING_INSTRUCTION.search(line)) and instruction.start():
        line = line[: instruction.start()]
    return line


def is_explanation_request(line: str) -> bool:
    """Return True for `how does a refund work?`, but not `how do I install it?`."""
    return bool(_EXPLANATION_REQUEST.search(line))


def usage_target(line: str) -> UsageTarget | None:
    """Extract `total` from `who calls total?`, `what breaks if I change total?` or `rename total to sum`."""
    if renamed := _RENAME.match(line):
        return UsageTarget(renamed["name"], is_rename=True)
    for phrase in _USAGE_REQUESTS:
        if match := phrase.search(line):
            return UsageTarget(match["name"], is_rename=False)
    return None


_CI = "ci|continuous integration|github actions|travis|circleci"
_ROLE_NOUNS: dict[FileRole, str] = {
    "test": "tests?|specs?|test cases?",
    "docs": "docs?|documentation|readme|guides?|changelog|tutorials?",
    "example": "examples?|samples?|demos?|benchmarks?",
    "ci": f"{_CI}|workflows?",
    "config": "config(uration)? files?",
}
_EXTRA_ROLE_REQUESTS: dict[FileRole, str] = {
    "test": r"\b(unit|integration|regression|e2e) tests?\b|\btested\b|^test_",
    "ci": rf"\b(in|on|by|during|does|our) (the )?({_CI})\b"
    rf"|\b({_CI}) (runs?|tests?|builds?|checks?|jobs?|steps?|pipelines?|matrix|config\w*|set ?up|fail\w*)\b",
    "docs": r"\b(documented|readme|changelog)\b|\bthe (docs|documentation) says?\W*(about|on)\b|^how (do i|to) install",
}
_EXTRA_ROLE_MENTIONS: dict[FileRole, str] = {"config": "ci|json|ya?ml|toml|dependencies", "ci": "ya?ml"}


def mentioned_roles(text: str) -> set[FileRole]:
    """Return the file roles that a text refers to, even in passing, as `how tests are run` does."""
    return {
        role
        for role, noun in _ROLE_NOUNS.items()
        if re.search(rf"\b({noun}|{_EXTRA_ROLE_MENTIONS.get(role, noun)})\b", text, re.I)
    }


def requested_roles(text: str) -> set[FileRole]:
    """Return the file roles that a text asks for, as in `tests for the parser` or `parser docs`."""
    return {role for role in _ROLE_NOUNS if _role_request_pattern(role).search(text)}


@cache
def _role_request_pattern(role: FileRole) -> re.Pattern[str]:
    noun = f"({_ROLE_NOUNS[role]})"
    opening = r"^((show|find|list|add|write|update|fix|where|which|what|is|are|there|me|the|an?|any|all) )*"
    forms = [
        rf"{opening}{noun} (for|of|on|about|that|covers?|covering|checks?|shows?|showing|explains?)\b",
        rf"^(which|what) {noun}\b",
        rf"{opening}(\S+ ){{0,3}}{noun}\W*$",
        rf"\bin the {noun}\W*$",
    ]
    if role in _EXTRA_ROLE_REQUESTS:
        forms.append(_EXTRA_ROLE_REQUESTS[role])
    return re.compile("|".join(forms), re.I)
