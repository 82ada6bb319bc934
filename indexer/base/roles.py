"""What a file is for, judged by its path."""

import re
from functools import lru_cache
from typing import Literal

Role = Literal["source", "test", "docs", "example", "ci", "config"]

_PATHS: dict[Role, str] = {
    "ci": r"(?i)(^|/)(\.(github|gitea|forgejo)/workflows|\.circleci|\.buildkite)/"
    r"|(^|/)(\.?(gitlab-ci|travis|appveyor|drone|cirrus|(azure|bitbucket)-pipelines)\.ya?ml|jenkinsfile)$",
    "test": r"(?i:(^|/)(_*tests?_*|testing|specs?|e2e|fixtures|testdata|__mocks__)/|(^|/)(test_|conftest\.)"
    r"|[._-](tests?|spec|unittest)\.\w+$)|[a-z](Tests?|Spec)(\.\w+$|/)",
    "docs": r"(?i)(^|/)(docs?|documentation|man)/|\.(md|mdx|markdown|rst|adoc|txt|org|tex|po|pot)$"
    r"|(^|/)(readme|changelog|changes|licen[sc]e|authors|maintainers|contributors|news|notice|release[-_]?notes)[^/.]*$",
    "example": r"(?i)(^|/)(examples?|samples?|demos?|docs_src|tutorials?|bench(es|marks?)?"
    r"|vendor|third_party)/",
    "config": r"(?i)\.(json|ya?ml|toml|ini|cfg|csv|tsv|xml|properties|m4|cmake|am|ac)$|(^|/)(\.|(go\.mod|codeowners)$)",
}


@lru_cache(maxsize=200_000)
def role_of(path: str) -> Role:
    return next((role for role, pattern in _PATHS.items() if re.search(pattern, path)), "source")
