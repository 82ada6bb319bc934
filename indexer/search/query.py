"""What a query says, in the forms that the signals need."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from indexer.common.compat import cached_property
from indexer.common.errors import UsageError
from indexer.common.text import normalize_newlines, replace_surrogates
from indexer.common.words import split_words, tokenize
from indexer.search.intent import asks_for_work, without_asides
from indexer.store.terms import stem, terms

Kind = Literal["symbol", "question", "report"]

LONGEST_QUERY = 200_000
_MOST_TERMS = 300
_MOST_QUOTES = 40
_LONGEST_QUESTION = 40  # Words.
_LONGEST_TYPED = 80  # Words on one line. More were pasted.
_FEWEST_WORDS = 24  # Of prose, below which code is embedded too.
_EMBEDDED_CHARACTERS = 2000
_TITLE_WEIGHT = 3
_HALF_WEIGHT_POSITION = 40  # A report's term that is this far in counts for half.
_QUOTE_WORDS = 3
_SHORTEST_QUOTE = 12  # Characters.
_SHORTEST_LINE = 16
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
_PLACE = re.compile(r"(?<![\w./\\-])([\w./\\-]{1,300}\.[a-zA-Z]\w{0,5})\b(?:(?:\"?, line |:|#L)(\d{1,9}))?")


class Mention(NamedTuple):
    """What looks like a path in a query, as in a traceback."""

    path: str
    line: int  # 0 where none is given.


class _Parts(NamedTuple):
    prose: str
    code: str  # Logs too.


@dataclass(frozen=True)
class Query:
    text: str
    is_title: bool = False
    is_task: bool = False  # One line that asks for work.

    @classmethod
    def parse(cls, text: str) -> "Query":
        if not text.strip():
            raise UsageError("The query is empty. Say what to look for.")
        if len(text) > LONGEST_QUERY:
            raise UsageError(f"The query has {len(text):,} characters, over the limit of {LONGEST_QUERY:,}.")
        text = normalize_newlines(replace_surrogates(text)).strip()
        is_typed = "\n" not in text and 1 < len(text.split()) <= _LONGEST_TYPED
        if is_typed and asks_for_work(text):
            return cls(without_asides(text), is_task=True)
        return cls(text)

    @cached_property
    def kind(self) -> Kind:
        if self.is_task:
            return "report"
        if len(self.text.split()) == 1:
            return "symbol"
        return "question" if self.is_title or self.is_one_line else "report"

    @cached_property
    def is_one_line(self) -> bool:
        return self.is_brief and "\n" not in self.text

    @cached_property
    def is_brief(self) -> bool:
        """Whether the query is so short that each of its words is meant."""
        return len(self.text.split()) <= _LONGEST_QUESTION

    @cached_property
    def title(self) -> "Query":
        """A report's first line. A shorter query is its own title."""
        if self.kind != "report":
            return self
        first_line, _, _ = self.text.partition("\n")
        return Query(" ".join(first_line.split()[:_LONGEST_QUESTION]), is_title=True)

    @cached_property
    def terms(self) -> dict[str, float]:
        """Each term's weight. In a report, the title outweighs the prose, and that the logs at the end."""
        counts = _term_weights(self.text)
        if self.kind != "report":
            return counts
        prose = _term_weights(self._parts.prose)
        weights = {}
        for position, (term, weight) in enumerate(counts.items()):
            if len(term) == 1 and term.isascii():
                continue
            weight += prose.get(term, 0)
            if term in self.title.terms:
                weight += _TITLE_WEIGHT
            weights[term] = weight / (1 + position / _HALF_WEIGHT_POSITION)
        return weights

    @cached_property
    def compounds(self) -> dict[str, float]:
        """Neighbouring words of the title as one term, the way an identifier would join them."""
        pairs = pairwise(split_words(self.title.text)[:_LONGEST_QUESTION])
        return {stem(a + b): 1.0 for a, b in pairs if _STOP_WORDS.isdisjoint((stem(a), stem(b)))}

    @cached_property
    def names(self) -> set[str]:
        """What may be the name of a definition: any word of a short query, and a report's identifiers."""
        found = list(dict.fromkeys(tokenize(self.text)))
        if self.kind == "report":
            used = set(_USED_AS_NAME.findall(self.text))
            found = [token for token in found if token in used or looks_like_code(token)]
        return {
            name for name in found[:_MOST_TERMS] if self.kind == "symbol" or stem(name) not in _STOP_WORDS
        }

    @cached_property
    def identifiers(self) -> set[str]:
        """The names that no English word looks like, such as `parse_config`."""
        return {name for name in self.names if looks_like_code(name)}

    @property
    def asked_names(self) -> set[str]:
        """The names whose definitions are wanted whole. A long report names much that it is not about."""
        return self.names if self.is_brief else set()

    @cached_property
    def telling_words(self) -> list[str]:
        """The words as they were written, less numbers and the most common ones."""
        found = list(dict.fromkeys(tokenize(self.text)))[:_MOST_TERMS]
        return [word for word in found if not word.isdigit() and stem(word) not in _STOP_WORDS]

    @cached_property
    def quotes(self) -> list[str]:
        """Text that the code may hold letter for letter. A message is cut up, as parts of it are values."""
        quotes = []
        if self.is_one_line:
            quotes.append(self.text.strip("\"'`") or self.text)
        if self.kind == "report":
            messages = ("".join(groups) for groups in _QUOTED.findall(self.text))
            runs = dict.fromkeys(run for message in messages for run in _runs_of_words(message))
            quotes += [run for run in runs if len(run) >= _SHORTEST_QUOTE][:_MOST_QUOTES]
        return quotes

    @cached_property
    def lines(self) -> set[str]:
        """The lines that are long enough to be recognised, should they be lines of the code."""
        return {line for line in map(str.strip, self.text.split("\n")) if len(line) >= _SHORTEST_LINE}

    @cached_property
    def mentions(self) -> list[Mention]:
        found = dict.fromkeys(_PLACE.findall(self.text))
        return [Mention(path.replace("\\", "/"), int(line or 0)) for path, line in found]

    @property
    def sentence(self) -> str:
        """The text to embed: plain words, as on a card. Code only makes up for a lack of prose."""
        prose = split_words(self._parts.prose[:_EMBEDDED_CHARACTERS])
        code = split_words(self._parts.code[:_EMBEDDED_CHARACTERS])
        lacking = max(_FEWEST_WORDS - len(prose), 0)
        return " ".join(prose + code[:lacking])

    @cached_property
    def _parts(self) -> _Parts:
        alternating = _NOT_PROSE.split(self.text.lstrip("# "))  # A title may be written as a heading.
        return _Parts(prose="".join(alternating[::2]), code=" ".join(alternating[1::2]))


def looks_like_code(name: str) -> bool:
    """True of `parse_config` and `parseConfig`, which no English word looks like."""
    return bool(_CODE_LIKE.search(name))


def _term_weights(text: str) -> dict[str, float]:
    counts = Counter(terms(text).split())
    telling = [term for term in counts if term not in _STOP_WORDS] or list(counts)
    return {term: counts[term] ** 0.5 for term in telling[:_MOST_TERMS]}


def _runs_of_words(message: str) -> list[str]:
    parts = message.split()
    return [" ".join(parts[start : start + _QUOTE_WORDS]) for start in range(len(parts) - _QUOTE_WORDS + 1)]
