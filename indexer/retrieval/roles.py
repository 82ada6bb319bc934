"""What a file is for, judged by its path."""

import re
from functools import lru_cache

_PATTERNS = {
    "test": r"(?i:(^|/)(_*tests?_*|testing|specs?|e2e|fixtures|testdata|__mocks__)/|(^|/)(test_|conftest\.)"
    r"|[._-](tests?|spec|unittest)\.\w+$)|[a-z](Tests?|Spec)(\.\w+$|/)",
    "docs": r"(?i)(^|/)(docs?|documentation|man)/|\.(md|mdx|markdown|rst|adoc|txt|org|tex|po|pot)$"
    r"|(^|/)(readme|changelog|changes|licen[sc]e|authors|news|notice)[^/.]*$",
    "example": r"(?i)(^|/)(examples?|samples?|demos?|docs_src|tutorials?|bench(es|marks?)?"
    r"|vendor|third_party)/",
    "config": r"(?i)\.(json|ya?ml|toml|ini|cfg|csv|tsv|xml|properties)$|(^|/)\.",
}
_ASKING_WORDS = {
    "test": {"test", "tests", "tested", "spec", "specs"},
    "docs": {"doc", "docs", "documentation", "documented", "readme", "guide", "changelog", "tutorial"},
    "example": {"example", "examples", "sample", "demo", "benchmark", "benchmarks"},
    "config": {"json", "yaml", "yml", "toml", "ci", "workflow", "dependencies"},
}


@lru_cache(maxsize=50_000)
def role_of(path: str) -> str:
    return next((role for role, pattern in _PATTERNS.items() if re.search(pattern, path)), "source")


def roles_asked_for(words: set[str]) -> set[str]:
    return {role for role, asking in _ASKING_WORDS.items() if asking & words}
