"""What a request's words say beside its topic: is it a question, about references, or about a file role?

These rules know English only. For other languages, the search terms that a model writes take their place.
"""

import re
from functools import cache

from indexer.common.file_types import FileRole
from indexer.search.query import Query
from indexer.storage.terms import stem, terms

_REFERENCE_TERMS = frozenset(
    terms("affect break call caller depend impact invoke override reference rename usage use").split()
)
_NON_TOPIC_WORDS = """
about after again all also am another any anything but could d did didn does doesn doing don done each else
everything had has have he her here his if instead isn just last let ll m more much need no nope not now once
one only other our out re really s same she should so some still such t than their them then there these they
thing those too up us ve very want were will won without yes yet your
actually agree bad better bye certain correct fine good great hello hey hi hmm lgtm look lot maybe mean never
nice ok okay perfect please right said seem sorry sound sure thank think true understand wait work wrong yep
add ahead carry change continue explain finish fix give go happen keep make proceed redo say see show tell try
amend branch build commit diff lint linter pass pr push regression unit rebase rerun result revert run
stash suite test undo
cargo git npm pnpm pytest yarn
class code file function helper line method signature site
"""
_NON_TOPIC_TERMS = _REFERENCE_TERMS | set(terms(_NON_TOPIC_WORDS).split())
_OPEN_QUESTION = re.compile(r"\b(how|where|why|what|which|who)\b", re.I)
_CLAUSE_END = re.compile(r"[,;.!] |(?<=\?) | and ")

_CI = "ci|continuous integration|github actions|travis|circleci"
_ROLE_NOUNS: dict[FileRole, str] = {
    "test": "tests?|specs?|test cases?",
    "docs": "docs?|documentation|readme|guides?|changelog|tutorials?",
    "example": "examples?|samples?|demos?|benchmarks?",
    "ci": f"{_CI}|workflows?",
    "config": "config(uration)? files?",
    "locale": "translations?|locale files?",
    "markup": "stylesheets?|css",
}
_EXTRA_ROLE_REQUESTS: dict[FileRole, str] = {
    "test": r"\b(unit|integration|regression|e2e) tests?\b|\btested\b|^test_",
    "ci": rf"\b(in|on|by|during|does|our) (the )?({_CI})\b"
    rf"|\b({_CI}) (runs?|tests?|builds?|checks?|jobs?|steps?|pipelines?|matrix|config\w*|set ?up|fail\w*)\b",
    "docs": r"\b(documented|readme|changelog)\b|\bthe (docs|documentation) says?\W*(about|on)\b|^how (do i|to) install",
}
_EXTRA_ROLE_MENTIONS: dict[FileRole, str] = {
    "config": "ci|json|ya?ml|toml|dependencies",
    "ci": "ya?ml",
    "markup": "templates?|html",
}


def topic_words(query: Query) -> list[str]:
    """Return the words that can tell code apart. `thanks, run the tests again` has none."""
    return [word for word in query.content_words if stem(word) not in _NON_TOPIC_TERMS]


def without_closing_words(query: Query) -> Query:
    """Drop one line's last clauses while they have no topic, as in `totals are off. Fix it and add a test`."""
    if not query.is_one_short_line or not topic_words(query):
        return query
    closing = (
        end.start()
        for end in _CLAUSE_END.finditer(query.text)
        if not topic_words(Query(query.text[end.end() :]))
    )
    return Query(query.text[: next(closing, None)])


def is_question(query: Query) -> bool:
    """Return True for one line that asks how, where or why. Anything else may ask for a change."""
    opens_with_question = _OPEN_QUESTION.match(query.text) or query.text.endswith("?")
    return query.kind != "report" and bool(opens_with_question and _OPEN_QUESTION.search(query.text))


def mentions_references(query: Query) -> bool:
    return not _REFERENCE_TERMS.isdisjoint(query.title.terms)


def mentions_rename(query: Query) -> bool:
    return stem("rename") in query.title.terms and not is_question(query)


def mentioned_roles(text: str) -> set[FileRole]:
    """Return the file roles that a text refers to, even in passing, as `how tests are run` does."""
    return {
        role
        for role, noun in _ROLE_NOUNS.items()
        if re.search(rf"\b({noun}|{_EXTRA_ROLE_MENTIONS.get(role, noun)})\b", text, re.I)
    }


def requested_roles(text: str) -> set[FileRole]:
    """Return the file roles that the first clause asks for. `fix the parser and add a test` asks for none."""
    clause, *_ = _CLAUSE_END.split(text)
    return {role for role in _ROLE_NOUNS if _role_request_pattern(role).search(clause)}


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
