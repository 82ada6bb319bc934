"""Which roles of files a query asks for."""

import re
from functools import cache

from indexer.base.roles import Role

_CI = "ci|continuous integration|github actions|travis|circleci"
_NOUNS: dict[Role, str] = {
    "test": "tests?|specs?|test cases?",
    "docs": "docs?|documentation|readme|guides?|changelog|tutorials?",
    "example": "examples?|samples?|demos?|benchmarks?",
    "ci": f"{_CI}|workflows?",
    "config": "config(uration)? files?",
}
_ALSO_ASKING: dict[Role, str] = {
    "test": r"\b(unit|integration|regression|e2e) tests?\b|\btested\b|^test_",
    "ci": rf"\b(in|on|by|during|does|our) (the )?({_CI})\b"
    rf"|\b({_CI}) (runs?|tests?|builds?|checks?|jobs?|steps?|pipelines?|matrix|config\w*|set ?up|fail\w*)\b",
    "docs": r"\b(documented|readme|changelog)\b|\bthe (docs|documentation) says?\W*(about|on)\b|^how (do i|to) install",
}
_ALSO_MENTIONING: dict[Role, str] = {"config": "ci|json|ya?ml|toml|dependencies", "ci": "ya?ml"}


def roles_mentioned(text: str) -> set[Role]:
    """The roles that a text speaks of. `how tests are run` may want the tests or the code that runs them."""
    return {
        role
        for role, noun in _NOUNS.items()
        if re.search(rf"\b({noun}|{_ALSO_MENTIONING.get(role, noun)})\b", text, re.I)
    }


def roles_asked_for(text: str) -> set[Role]:
    """The roles that a text wants, as in `tests for the parser`, `parser docs` or `is it tested?`."""
    return {role for role in _NOUNS if _asking(role).search(text)}


@cache
def _asking(role: Role) -> re.Pattern[str]:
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
