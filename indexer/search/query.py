"""Parse a query into weighted terms, names, quotes and paths."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from indexer.common.compat import cached_property
from indexer.common.errors import UsageError
from indexer.common.text import normalize_newlines, replace_surrogates
from indexer.common.words import split_words, tokenize
from indexer.storage.terms import stem, terms

QueryKind = Literal["symbol", "question", "report"]

_MAX_QUERY_CHARS = 200_000
_MAX_TERMS = 300
_MAX_QUOTES = 40
_MAX_SHORT_QUERY_WORDS = 40
_MIN_EMBEDDED_WORDS = 24
_MAX_EMBEDDED_CHARS = 2000
_TITLE_BOOST = 3
_HALF_WEIGHT_POSITION = 40  # A report's terms decay with position, to half at this one.
_QUOTE_NGRAM_WORDS = 3
_MIN_QUOTE_CHARS = 12
_MIN_LONG_LINE_CHARS = 16
_STOP_WORDS = set(
    terms(
        "a an and are as at be by can do does for from how i in is it its me my of on or that the this to "
        "was we what when where which who why with would you"
    ).split()
)
_CODE_LIKE = re.compile(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]")
_USED_AS_NAME = re.compile(r"\b\w{2,}(?=\()|(?:(?<=\w\.)|(?<=::)|(?<=`))\w{2,}|(?<=[\w,] )[A-Z]\w+")
_NOT_PROSE = re.compile(r"((?s:```.*?(?:```|\Z)|<!--.*?(?:-->|\Z))|^(?:    |\t|>>>|#|In \[|Out\[).*)", re.M)
_QUOTED = re.compile(r"(?i:error|exception|warning): (.+)|\"([^\"\n]{12,})\"|`([^`\n]{12,})`")
_PATH = re.compile(r"(?<![\w./\\-])([\w./\\-]{1,300}\.[a-zA-Z]\w{0,5})\b(?:(?:\"?, line |:|#L)(\d{1,9}))?")


class PathMention(NamedTuple):
    """A path in a query, such as one from a traceback."""

    path: str
    line: int  # 0 if none is given.


@dataclass(frozen=True)
class Query:
    text: str

    @classmethod
    def parse(cls, text: str) -> "Query":
        if not text.strip():
            raise UsageError("The query is empty. Say what to look for.")
        if len(text) > _MAX_QUERY_CHARS:
            raise UsageError(
                f"The query has {len(text):,} characters, over the limit of {_MAX_QUERY_CHARS:,}."
            )
        return cls(normalize_newlines(replace_surrogates(text)).strip())

    @classmethod
    def one_line(cls, text: str) -> "Query":
        """Make a symbol or a question from the first words of any text."""
        return cls(" ".join(text.split()[:_MAX_SHORT_QUERY_WORDS]))

    @cached_property
    def kind(self) -> QueryKind:
        if len(self.text.split()) == 1:
            return "symbol"
        return "question" if self.is_one_short_line else "report"

    @cached_property
    def is_short(self) -> bool:
        """Whether the query is short enough to assume that every word matters."""
        return len(self.text.split()) <= _MAX_SHORT_QUERY_WORDS

    @property
    def is_one_short_line(self) -> bool:
        return self.is_short and "\n" not in self.text

    @cached_property
    def title(self) -> "Query":
        """A report's first line. Any other query is its own title."""
        if self.kind != "report":
            return self
        first_line, _, _ = self.text.partition("\n")
        return Query.one_line(first_line)

    @cached_property
    def terms(self) -> dict[str, float]:
        """Each term's weight. In a report the title weighs most, then the prose, then trailing logs."""
        base_weights = _term_weights(self.text)
        if self.kind != "report":
            return base_weights
        prose, _ = self._prose_and_code
        prose_weights = _term_weights(prose)
        weights = {}
        for position, (term, weight) in enumerate(base_weights.items()):
            if len(term) == 1 and term.isascii():
                continue
            weight += prose_weights.get(term, 0)
            if term in self.title.terms:
                weight += _TITLE_BOOST
            weights[term] = weight / (1 + position / _HALF_WEIGHT_POSITION)
        return weights

    @cached_property
    def compound_terms(self) -> dict[str, float]:
        """The title's bigrams, joined as in an identifier: `ratelimit` for `rate limit`."""
        bigrams = pairwise(split_words(self.title.text)[:_MAX_SHORT_QUERY_WORDS])
        return {stem(a + b): 1.0 for a, b in bigrams if _STOP_WORDS.isdisjoint((stem(a), stem(b)))}

    @cached_property
    def names(self) -> set[str]:
        """Tokens that may name a definition: any word of a symbol or question, and a report's identifiers."""
        names = list(dict.fromkeys(tokenize(self.text)))
        if self.kind == "report":
            used_as_names = set(_USED_AS_NAME.findall(self.text))
            names = [name for name in names if name in used_as_names or looks_like_code(name)]
        return {name for name in names[:_MAX_TERMS] if self.kind == "symbol" or stem(name) not in _STOP_WORDS}

    @cached_property
    def identifiers(self) -> set[str]:
        """The names that cannot be English words, such as `parse_config`."""
        return {name for name in self.names if looks_like_code(name)}

    @cached_property
    def content_words(self) -> list[str]:
        """The distinct words as written, without numbers and stop words."""
        distinct = list(dict.fromkeys(tokenize(self.text)))[:_MAX_TERMS]
        return [word for word in distinct if not word.isdigit() and stem(word) not in _STOP_WORDS]

    @cached_property
    def quotes(self) -> list[str]:
        """Text that the code may contain verbatim. Messages become n-grams, as parts of them are values."""
        quotes = []
        if self.is_one_short_line:
            quotes.append(self.text.strip("\"'`") or self.text)
        if self.kind == "report":
            messages = ("".join(groups) for groups in _QUOTED.findall(self.text))
            ngrams = dict.fromkeys(ngram for message in messages for ngram in _word_ngrams(message))
            quotes += [ngram for ngram in ngrams if len(ngram) >= _MIN_QUOTE_CHARS][:_MAX_QUOTES]
        return quotes

    @cached_property
    def long_lines(self) -> set[str]:
        """The lines that are long enough to identify a line of code, such as one from a traceback."""
        return {line for line in map(str.strip, self.text.split("\n")) if len(line) >= _MIN_LONG_LINE_CHARS}

    @cached_property
    def paths(self) -> list[PathMention]:
        matches = dict.fromkeys(_PATH.findall(self.text))
        return [PathMention(path.replace("\\", "/"), int(line or 0)) for path, line in matches]

    @property
    def embedding_text(self) -> str:
        """The words of the first line, then on a second line the other prose, padded with code if it is short."""
        prose, code = (part[:_MAX_EMBEDDED_CHARS] for part in self._prose_and_code)
        title, _, details = map(split_words, prose.partition("\n"))
        padding = max(_MIN_EMBEDDED_WORDS - len(title) - len(details), 0)
        return "\n".join(map(" ".join, (title, details + split_words(code)[:padding]))).strip()

    @cached_property
    def _prose_and_code(self) -> tuple[str, str]:
        """Logs count as code."""
        alternating = _NOT_PROSE.split(self.text.lstrip("# "))  # The title may be a Markdown heading.
        return "".join(alternating[::2]), " ".join(alternating[1::2])


def looks_like_code(name: str) -> bool:
    """Return True for a name in snake case or camel case."""
    return bool(_CODE_LIKE.search(name))


def _term_weights(text: str) -> dict[str, float]:
    counts = Counter(terms(text).split())
    content_terms = [term for term in counts if term not in _STOP_WORDS] or list(counts)
    return {term: counts[term] ** 0.5 for term in content_terms[:_MAX_TERMS]}


def _word_ngrams(text: str) -> list[str]:
    parts = text.split()
    starts = range(len(parts) - _QUOTE_NGRAM_WORDS + 1)
    return [" ".join(parts[start : start + _QUOTE_NGRAM_WORDS]) for start in starts]
