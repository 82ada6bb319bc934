"""Find the code that shows a quoted label or message, through its key in a locale file."""

import html
import re
from collections.abc import Iterator
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath

from indexer.common.file_types import detect_role
from indexer.common.words import split_words
from indexer.search.document import indentation
from indexer.search.error_messages import PLACEHOLDER
from indexer.search.query import Query
from indexer.search.retriever import Retriever
from indexer.storage.matches import LineRef
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import terms

_Key = tuple[str, ...]  # With its parents, outermost first.

_MAX_PHRASES = 4
_MAX_CHUNKS = 40
_MAX_CHUNKS_FOR_SENTENCE = 8
_MAX_KEYS = 4
_MIN_UNIQUE_KEY_WORDS = 3
_MAX_ENTRY_LINES = 8
_MAX_FILES_PER_KEY = 200
_MIN_SENTENCE_WORDS = 4  # A shorter part of a message is ambiguous.
_MIN_FIXED_SHARE = 0.4  # Of a phrase. The rest may be values.

_QUOTED = re.compile(  # Not a string in pasted code, which follows a bracket or an equals sign.
    r"""(?<![a-zA-Z\d=(\[])(?:"([^"\n]{2,300})"|'(\S[^\n]{1,300}?)'(?!\w)"""
    r"|[“„«「\u2018]([^\n]{2,300}?)[”“»」\u2019])"
)
_VALUE_SLOT = re.compile(
    rf"\{{\{{.*?\}}\}}|%\{{\w+\}}|%(?:\d\$)?[@sd]|{PLACEHOLDER}|(?<![\w:]):[a-zA-Z]\w*|#"
)
_STRING = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|''|[^'\\\n])*')"""
_PO_ENTRY = re.compile(rf"^msgid (?P<key>(?:{_STRING}\s*)+)(?P<value>(?:msg\S+ (?:{_STRING}\s*)+)+)", re.M)
_XML_ENTRY = re.compile(
    r'<(data|string|plurals|trans-unit|unit|entry)\b[^>]*?\b(?:name|id|key)="(?P<key>[^"]+)"[^>]*>(?P<value>.*?)</\1>',
    re.S,
)
# JSON, YAML, PHP, properties and their like. An item of a list has no key, and a parent no value.
_ENTRY = re.compile(
    rf"(?:(?:^|(?<=[{{,]))(?P<indent>[ \t]*)(?P<key>{_STRING}|[\w.-]+)[ \t]*(?:=>|[:=])[ \t]*"
    r"|^(?P<item>[ \t]+)(?=[\"']))"
    rf"(?P<value>{_STRING}|[|>][+-]?(?:\n(?P=indent)[ \t]+.*)+|(?=[{{\[]\s*(?:$|[\"']))|.*)",
    re.M,
)
_ESCAPE = re.compile(r"\\u([\da-fA-F]{4})|\\[nrt]|</?\w[^<>]*>")
_NOT_LETTERS = re.compile(r"[\W_]+")
_PLURAL = re.compile(r"_(?:zero|one|two|few|many|other|plural)$")
_VARIANT_KEY = re.compile(
    rf"{_PLURAL.pattern}|^(?:zero|one|two|few|many|other|message|defaultMessage|string|value)$"
)
_TRANSLATION_CALL = re.compile(
    r"(?i)(?<![a-z])(tc?|_+|tr|trans\w*|\w*gettext\w*|plural|printf?)\W{1,3}[\w:]*$|i18n|locali[sz]|messag|keypath"
)
_LOCALE_SUFFIX = re.compile(
    r"json|ya?ml|toml|ini|properties|php|[jt]s|pot?|arb|ftl|strings|xml|resx|xlf|xliff"
)
_MESSAGES = re.compile(r"(?i)(^|/)([a-z]{2}([-_][a-z]{2,4})?|messages|strings)\.(json|ya?ml|properties)$")
_LANGUAGE_TAG = re.compile(r"^([a-z]{2}([-_]\w{2,4})?|translation)$")
_ALIAS = re.compile(r"""(\w+)\s*[:=]\s*(?:\{\s*id:\s*)?["']$""")  # As in `save: "label.save"`.


class _Use(IntEnum):
    """How a line uses a key, the most telling first."""

    TRANSLATED = 1
    MENTIONED = 2
    ALIAS = 3


def find_key_uses(retriever: Retriever) -> list[LineRef]:
    """Return the lines that use the key of a text that the query quotes, those of the likeliest files first."""
    phrases = _phrases(retriever.query)[:_MAX_PHRASES]
    keys = dict.fromkeys(key for phrase in phrases for key in _keys_of(retriever, phrase)[:_MAX_KEYS])
    uses = dict(use for key in keys for use in _uses_of(retriever, key))
    relevance = retriever.search_files("text", retriever.query.terms) if uses else {}
    return sorted(uses, key=lambda line: (uses[line], -relevance.get(line.file, 0)))


def _phrases(query: Query) -> list[str]:
    """A shell removes the quotes around a query, so one that is written like a label counts as quoted."""
    quoted = ["".join(groups) for groups in _QUOTED.findall(query.text)]
    if not query.is_short:  # A report quotes many words in passing.
        return [text for text in quoted if len(terms(text).split()) >= _MIN_SENTENCE_WORDS]
    whole = [query.text, query.text.partition(": ")[2]] if query.is_one_short_line and not quoted else []
    return quoted + [text for text in whole if not text[:1].islower() and (" " in text or not text.isascii())]


def _locale_files(index: IndexSnapshot) -> list[int]:
    return [file for file, path in index.catalog.paths.items() if _is_locale_file(path)]


@lru_cache(maxsize=200_000)
def _is_locale_file(path: str) -> bool:
    has_suffix = _LOCALE_SUFFIX.fullmatch(path.rpartition(".")[2])  # This is much quicker than the role.
    return bool(has_suffix and (detect_role(path) == "locale" or _MESSAGES.search(path)))


def _keys_of(retriever: Retriever, phrase: str) -> list[_Key]:
    """Return the keys whose text matches the phrase best. A file's name is the first part of its keys."""
    files = retriever.index.cached(_locale_files)
    words = terms(f"{phrase} {phrase.encode('unicode_escape').decode()}").split()
    is_long = len(phrase.split()) > _MIN_SENTENCE_WORDS
    limit = _MAX_CHUNKS_FOR_SENTENCE if is_long else _MAX_CHUNKS
    hits = retriever.chunk_index.search("text", dict.fromkeys(words, 1), limit, files) if files else {}
    scores = {}
    # Parsing is slow, and a long phrase that is a message shares two adjacent words with it.
    pairs = list(map(_letters, map("".join, pairwise(phrase.split()))))
    for chunk in retriever.catalog.chunks(hits):
        snippet = retriever.snippet(chunk)
        letters = _letters(_unescape(snippet.text)) if is_long else ""
        if letters and not any(pair in letters for pair in pairs):
            continue
        path = PurePosixPath(snippet.document.path)
        for key, values in _entries(path.suffix, snippet.document.lines, chunk.start - 1, chunk.end):
            if score := max((_similarity(phrase, value) for value in values), default=0):
                scores[path.stem, *key] = score
    best = max(scores.values(), default=0)
    return [key for key, score in scores.items() if score == best]


def _entries(suffix: str, lines: list[str], start: int, end: int) -> Iterator[tuple[_Key, list[str]]]:
    """Yield each key in a range of rows, with its values. An entry of several lines may reach beyond it."""
    text = "\n".join(lines[max(start - _MAX_ENTRY_LINES, 0) : end + _MAX_ENTRY_LINES])
    if suffix in (".po", ".pot"):
        for match in _PO_ENTRY.finditer(text):
            parts = [_join_strings(part) for part in re.split(r"(?m)^msg\S+", match[0])[1:]]
            yield (parts[0],), parts
    elif suffix in (".xml", ".resx", ".xlf", ".xliff"):
        for match in _XML_ENTRY.finditer(text):
            yield (match["key"],), re.split("</(?:item|source|value)>", match["value"])
    else:
        parents: dict[int, str] = {}  # By indentation.
        for match in _ENTRY.finditer("\n".join([*_outer_lines(lines, start), *lines[start:end]])):
            depth = len(match["indent"] or match["item"] or "")
            parents = {indent: key for indent, key in parents.items() if indent < depth}
            if match["key"]:
                parents[depth] = match["key"].strip("\"'")
            yield tuple(parents.values()), [match["value"]]


def _outer_lines(lines: list[str], row: int) -> list[str]:
    """Return the lines above a row that hold its parents' keys."""
    outer: list[str] = []
    depth = indentation(lines[row])
    for line in reversed(lines[:row]):
        if indentation(line) < depth and _ENTRY.match(line):
            outer.insert(0, line)
            depth = indentation(line)
    return outer


def _join_strings(text: str) -> str:
    return "".join(string[1:-1] for string in re.findall(_STRING, text))


def _similarity(phrase: str, value: str) -> float:
    """Return the share of the phrase that is fixed text in the value, or in one of its plural forms."""
    value = _unescape(value)
    letters = _letters(phrase)
    is_sentence = len(phrase.split()) >= _MIN_SENTENCE_WORDS and phrase[:1].isupper()
    best = 0.0
    for form in [*value.split("|"), *re.findall(r"\w \{([^{}]*)\}", value)]:
        fragments = [_letters(fragment) for fragment in _VALUE_SLOT.split(form)]
        share = len("".join(fragments)) / max(len(letters), 1)
        if _MIN_FIXED_SHARE <= share <= 1 and fnmatchcase(letters, "*".join(fragments)):
            best = max(best, share + (phrase in form))  # The same case and punctuation settle a tie.
        elif is_sentence and letters in _letters(form):
            best = max(best, _MIN_FIXED_SHARE)
    return best


def _unescape(text: str) -> str:
    return html.unescape(_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text))


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text.casefold())


def _uses_of(retriever: Retriever, key: _Key) -> Iterator[tuple[LineRef, _Use]]:
    """Yield the uses of the longest end of a key that the code has."""
    leaf = (_VARIANT_KEY if len(key) > 2 else _PLURAL).sub("", key[-1])
    parts = list(filter(None, [*key[:-1], leaf]))
    for start in range(len(parts)):
        name = ".".join(parts[start:])
        word_count = len(split_words(name))
        # The code must name a parent that it leaves out, as in `useTranslations("Login")` and then `t("title")`.
        parent = parts[start - 1] if start > 1 and word_count < _MIN_UNIQUE_KEY_WORDS else ""
        uses: dict[LineRef, _Use] = {}
        for line, before in _lines_with(retriever, name, _LANGUAGE_TAG.sub("", parent)).items():
            alias = _ALIAS.search(before) if "." in name else None
            if alias and _letters(alias[1]).endswith(_letters(name.rpartition(".")[2])):
                tables = retriever.documents(line.file)[line.cell].enclosing(line.number)[:1]
                qualified = ".".join([*(table.name for table in tables), alias[1]])
                uses |= dict.fromkeys(_lines_with(retriever, qualified, prefix=r"\W"), _Use.TRANSLATED)
                uses[line] = _Use.ALIAS
            elif _TRANSLATION_CALL.search(before):
                uses[line] = _Use.TRANSLATED
            elif word_count > 1:  # `save` alone may be anything.
                uses[line] = _Use.MENTIONED
        yield from uses.items()
        if set(uses.values()) - {_Use.ALIAS}:
            return


def _lines_with(
    retriever: Retriever, key: str, parent: str = "", prefix: str = r"""["'`][.:]?|\w[.:/]"""
) -> dict[LineRef, str]:
    """Return the lines of code that have the key as a string or a member, each with its text before the key."""
    pattern = re.compile(rf"""(?:{prefix}){re.escape(key)}(?![\w.-]| [\w ]+["'`])""")
    files = [
        file
        for file in sorted(retriever.index.files_containing(key), key=retriever.path)
        if retriever.in_scope(file) and retriever.role(file) in ("source", "markup", "example")
    ]
    return {
        LineRef(file, cell, number): line[: match.start() + 1]
        for file in files[:_MAX_FILES_PER_KEY]
        for cell, document in retriever.documents(file).items()
        if parent.casefold() in f"{document.path} {document.content}".casefold()
        for number, line in enumerate(document.lines, 1)
        if key in line and (match := pattern.search(line))
    }
