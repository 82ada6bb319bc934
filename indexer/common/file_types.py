"""Classify a file by its path: its language, as sections in `languages.toml`, and its role in the project."""

import os
import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

FileRole = Literal["source", "test", "docs", "example", "ci", "config", "locale", "generated", "markup"]

_LOCALE_FOLDER = r"(^|/)_?(locales?|i18n|l10n|intl|langs?|languages|translations?)/"
_LANGUAGE_TAG = r"[a-z]{2}([-_]([A-Z]{2}|[A-Z][a-z]{3}|(in)?formal|[a-z]{2}))?"
# The first match wins.
_ROLE_PATTERNS: dict[FileRole, str] = {
    "ci": r"(?i)(^|/)(\.(github|gitea|forgejo)/workflows|\.circleci|\.buildkite)/"
    r"|(^|/)(\.?(gitlab-ci|travis|appveyor|drone|cirrus|(azure|bitbucket)-pipelines)\.ya?ml|jenkinsfile)$",
    "test": r"(?i:(^|/)(_*tests?_*|tests_\w+|testing|specs?|e2e|fixtures|testdata|__mocks__)/|(^|/)(test_|conftest\.)"
    r"|[._-](tests?|spec|unittest)\.\w+$)|[a-z](Tests?|Spec)(\.\w+$|/)",
    "locale": rf"{_LOCALE_FOLDER}(.*\.(json|ya?ml|toml|ini|xml|properties)$|{_LANGUAGE_TAG}(/.*\.php|\.(php|[jt]s))$)"
    rf"|\.(po|pot|xlf|xliff|arb|ftl|resx|strings)$|(^|/)messages_{_LANGUAGE_TAG}\.properties$|/values[^/]*/strings\.xml$",
    "generated": r"(?i)(^|/)_*(generated|gen-src)_*/|[._](generated|gen|g|designer|freezed|pb|pb2|pb2_grpc)\.\w+$"
    r"|(^|/)zz_generated|modelsnapshot\.cs$",
    "docs": r"(?i)(^|/)(docs?|documentation|man)/|\.(md|mdx|markdown|rst|adoc|txt|org|tex)$"
    r"|(^|/)(readme|changelog|changes|licen[sc]e|authors|maintainers|contributors|news|notice|release[-_]?notes)[^/.]*$",
    "example": r"(?i)(^|(?<!/com|/org)/)(examples?|samples?|demos?|docs_src|tutorials?|bench(es|marks?)?"
    r"|vendor|third_party)/",  # `com/example/` is a Java package.
    "markup": r"(?i)\.(html?|css|scss|sass|less|svg|hbs|mustache|twig|erb|ejs|jinja2?|j2|liquid|njk|pug|haml"
    r"|gohtml|cshtml|xaml|blade\.php)$",
    "config": r"(?i)\.(json|ya?ml|toml|ini|cfg|csv|tsv|xml|properties|m4|cmake|am|ac)$|(^|/)(\.|(go\.mod|codeowners)$)",
}
_OBJECTIVE_C = re.compile(r"@(?<![^\n]@)(interface|protocol)\b")  # Its headers share C's extension.
_SHEBANG = re.compile(r"#!\s*\S*/(?:env\s+(?:-\S+\s+)*)?(?P<interpreter>[a-z]+)")


class _LanguageTable(NamedTuple):
    """The language for each extension, whole file name and shebang interpreter."""

    extensions: dict[str, str]
    names: dict[str, str]
    interpreters: dict[str, str]


@cache
def _language_table() -> _LanguageTable:
    sections = tomllib.loads(Path(__file__).with_name("languages.toml").read_text(encoding="utf-8"))
    return _LanguageTable(**{section: _invert(languages) for section, languages in sections.items()})


def _invert(languages: dict[str, str]) -> dict[str, str]:
    return {word: language for language, words in languages.items() for word in words.split()}


def detect_language(path: str, text: str = "") -> str:
    """Return the language by the file's name, its extension or its `text`. The default is "text"."""
    table = _language_table()
    name = os.path.basename(path).lower()
    _, dot, extension = name.rpartition(".")
    if name in table.names:
        return table.names[name]
    if dot and extension == "h" and _OBJECTIVE_C.search(text):
        return "objc"
    if dot and extension in table.extensions:
        return table.extensions[extension]
    if shebang := _SHEBANG.match(text):
        return table.interpreters.get(shebang["interpreter"], "text")
    return "text"


@cache
def known_languages() -> frozenset[str]:
    return frozenset({"text", *(language for words in _language_table() for language in words.values())})


def resolve_language(word: str) -> str | None:
    """Return the language that a user means by a name or an extension, such as `Python` or `py`."""
    word = word.lower().lstrip(".")
    return word if word in known_languages() else _language_table().extensions.get(word)


def default_extension(language: str) -> str:
    """Return the language's usual extension, which the table lists first."""
    extensions = _language_table().extensions
    return next((extension for extension, name in extensions.items() if name == language), "txt")


@lru_cache(maxsize=200_000)
def detect_role(path: str) -> FileRole:
    return next((role for role, pattern in _ROLE_PATTERNS.items() if re.search(pattern, path)), "source")


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def is_image_name(name: str) -> bool:
    return name.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"))
