"""Hides the macros with which C and C++ annotate a definition, and which a grammar takes for its name."""

import re

_LANGUAGES = {"c", "cpp", "cuda", "objc", "arduino"}
_ARGUMENTS = r"(?:\((?:[^()]|\([^()]*\)){0,400}\))"
_MACRO = rf"(?:_*[A-Z][A-Z\d_]++\b{_ARGUMENTS}?)"
_JOINED_NAME = r"(?:_*[A-Z][A-Z\d]*+_[A-Z\d_]++\b)"  # With an underscore, unlike `BOOL` or `NULL`.
# Each captures the macros alone.
_ANNOTATIONS = [
    # class API_EXPORT Widget : Base {
    re.compile(
        rf"(?:class|struct|union|enum)\s+((?:{_MACRO}\s+){{1,4}})(?!final\b)\w+(?:\s+final)?\s*(?:\{{|:(?!:))"
    ),
    # void lock() const EXCLUDES_LOCK(mutex) {
    re.compile(
        rf"\)(?:\s+(?:const|noexcept|override|final))*\s+((?:{_JOINED_NAME}{_ARGUMENTS}?\s*){{1,4}})\{{"
    ),
    # Q_OBJECT, on a line of its own after the end of something else.
    re.compile(rf"^(?<![,(=\\]\n)[ \t]*({_JOINED_NAME})[ \t]*$", re.M),
]


def without_annotations(language: str, text: str) -> str:
    """The text with spaces in their place. Every line keeps its number."""
    if language in _LANGUAGES:
        for annotation in _ANNOTATIONS:
            text = annotation.sub(_blanked, text)
    return text


def _blanked(match: re.Match[str]) -> str:
    before = match.string[match.start() : match.start(1)]
    after = match.string[match.end(1) : match.end()]
    return before + re.sub(r"[^\n]", " ", match[1]) + after
