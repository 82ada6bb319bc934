"""What a request is after: work, the uses of a name, or how something works. The phrases are English."""

import re
from functools import cache
from typing import NamedTuple

from indexer.common.file_types import FileRole

_POLITE = r"(?:(?:please|now|ok|and|also|then|let'?s|(?:can|could|would) you|i (?:want|need) to),? )*"
_ORDER = re.compile(
    r"(feat|fix|perf|refactor)(\(.*?\))?!?: "  # As a commit's subject opens.
    rf"|([\w/-]+: )?{_POLITE}(add|allow|avoid|change|correct|delete|drop|ensure|extract|fix|implement|improve"
    r"|make|move|prevent|refactor|remove|rename|replace|stop|support|update) ",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.?!;]) ")
# Closing words that say how to work, and nothing of where the change lies.
_ASIDE = re.compile(
    rf"(?:[.,;:?!]|(?= and | with | but )) {_POLITE}(?:but )?"
    r"((fix|implement|change) (it|this|that|them)"
    r"|(add|write|include|update|run|with)( an?| the| some)?( new| unit| regression)? (tests?|test cases?|specs?)"
    r"( for (it|this|that|them))?"
    r"|make sure (that )?(all |the )*tests (still )?pass"
    r"|(skip|leave|(no need to|don't|do not) \w+)( the| any)? (docs|documentation|changelog|tests)( alone)?"
    r"|thanks|thank you|please)( too| please)?[.!]*$",
    re.I,
)
_LOOKUP = re.compile(r"(how|what|where|which)\b", re.I)
_COMPLAINT = re.compile(
    r"\b(should|instead of|fails|crashes|breaks|hangs|ignores|ignored|broken|bug|inconsistent"
    r"|wrong(ly)?|incorrect(ly)?|unexpected(ly)?|cannot|(does|is) not|no longer|\w+n['\u2019]t"
    r"|(raises|throws) \w+(error|exception))\b",
    re.I,
)
_FLOW = re.compile(
    rf"(^|[.,;:] ){_POLITE}"
    r"(how (does|do|is|are) (?!(i|we|you)\b)|what happens\b|(walk|take) me through|trace |explain )",
    re.I,
)

_KIND = "helper|function|method|class|type|struct|interface|trait|enum|field|constant|variable|property|macro"
_QUALITY = "private|public|protected|internal|exported|unexported|static|global|utility|unused|deprecated|old"
# A name may follow a description, as in `the internal helper kindOf`, or precede one: `the total function`.
_NAME = (
    rf"(?:the |our |my )?(?:(?:(?:{_QUALITY}|{_KIND}) )+(?!(?:to|as|into|in|of|from|and|for|called|used)\b))?"
    r"`?(?P<name>[\w$]+(?:(?:\.|::|#|->)[\w$]+)*)"
)
_USE = "call|use|reference|import|implement|override|extend|subclass|invoke"
_ASKS_FOR_USES = [
    re.compile(phrase, re.I)
    for phrase in (
        rf"\b(?:who|what|which \w+)(?: else| still)? (?:(?:{_USE})s?|depends? on) {_NAME}",
        rf"\bwhere(?: else)? (?:is|are) {_NAME}\S*(?: \w+)? (?:called|used|referenced|invoked|implemented)\b",
        rf"\bwhere do (?:we|i|you) (?:{_USE}) {_NAME}",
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


class Subject(NamedTuple):
    """The name whose uses a request needs."""

    name: str
    is_renamed: bool


def asks_for_work(line: str) -> bool:
    """True of `fix the rounding` and `totals aren't rounded`, and not of `what if a payment fails?`."""
    if any(_ORDER.match(sentence) for sentence in _SENTENCE_END.split(line)):
        return True
    return bool(_COMPLAINT.search(line)) and not _LOOKUP.match(line)


def without_asides(line: str) -> str:
    """`totals aren't rounded`, of `totals aren't rounded. Fix it and add a test.`"""
    while (aside := _ASIDE.search(line)) and aside.start():
        line = line[: aside.start()]
    return line


def asks_how(line: str) -> bool:
    """True of `how does a refund work?`, and not of `how do I install it?`."""
    return bool(_FLOW.search(line))


def subject_of_uses(line: str) -> Subject | None:
    """`total`, in `who calls total?`, `what breaks if I change total?` and `rename total to sum`."""
    if renamed := _RENAME.match(line):
        return Subject(renamed["name"], is_renamed=True)
    for phrase in _ASKS_FOR_USES:
        if found := phrase.search(line):
            return Subject(found["name"], is_renamed=False)
    return None


_CI = "ci|continuous integration|github actions|travis|circleci"
_NOUNS: dict[FileRole, str] = {
    "test": "tests?|specs?|test cases?",
    "docs": "docs?|documentation|readme|guides?|changelog|tutorials?",
    "example": "examples?|samples?|demos?|benchmarks?",
    "ci": f"{_CI}|workflows?",
    "config": "config(uration)? files?",
}
_ALSO_ASKING: dict[FileRole, str] = {
    "test": r"\b(unit|integration|regression|e2e) tests?\b|\btested\b|^test_",
    "ci": rf"\b(in|on|by|during|does|our) (the )?({_CI})\b"
    rf"|\b({_CI}) (runs?|tests?|builds?|checks?|jobs?|steps?|pipelines?|matrix|config\w*|set ?up|fail\w*)\b",
    "docs": r"\b(documented|readme|changelog)\b|\bthe (docs|documentation) says?\W*(about|on)\b|^how (do i|to) install",
}
_ALSO_MENTIONING: dict[FileRole, str] = {"config": "ci|json|ya?ml|toml|dependencies", "ci": "ya?ml"}


def roles_mentioned(text: str) -> set[FileRole]:
    """The roles that a text speaks of. `how tests are run` may want the tests or the code that runs them."""
    return {
        role
        for role, noun in _NOUNS.items()
        if re.search(rf"\b({noun}|{_ALSO_MENTIONING.get(role, noun)})\b", text, re.I)
    }


def roles_asked_for(text: str) -> set[FileRole]:
    """The roles that a text wants, as in `tests for the parser`, `parser docs` or `is it tested?`."""
    return {role for role in _NOUNS if _asking(role).search(text)}


@cache
def _asking(role: FileRole) -> re.Pattern[str]:
    noun = f"({_NOUNS[role]})"
    lead = r"^((show|find|list|add|write|update|fix|where|which|what|is|are|there|me|the|an?|any|all) )*"
    forms = [
        rf"{lead}{noun} (for|of|on|about|that|covers?|covering|checks?|shows?|showing|explains?)\b",
        rf"^(which|what) {noun}\b",
        rf"{lead}(\S+ ){{0,3}}{noun}\W*$",
        rf"\bin the {noun}\W*$",
    ]
    if role in _ALSO_ASKING:
        forms.append(_ALSO_ASKING[role])
    return re.compile("|".join(forms), re.I)
