"""What a query says, in the forms that the signals need."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from indexer.chunking.terms import terms, tokens, words
from indexer.errors import UsageError
from indexer.files.text import encodable, unify_newlines

LONGEST_QUERY = 200_000
_MOST_TERMS = 300
_STOP_WORDS = set(
    terms(
        "a an and are as at be by can do does for from how i in is it its me my of on or that the this to "
        "was we what when where which who why with would you"
    ).split()
)
_CODE_LIKE = re.compile(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]")


@dataclass(frozen=True)
class Query:
    text: str

    @classmethod
    def parse(cls, text: str) -> "Query":
        if not text.strip():
            raise UsageError("The query is empty. Say what to look for.")
        if len(text) > LONGEST_QUERY:
            raise UsageError(f"The query has {len(text):,} characters, over the limit of {LONGEST_QUERY:,}.")
        return cls(unify_newlines(encodable(text)).strip())

    @cached_property
    def terms(self) -> dict[str, float]:
        counts = Counter(terms(self.text).split())
        telling = [term for term in counts if term not in _STOP_WORDS] or list(counts)
        return {term: counts[term] ** 0.5 for term in telling[:_MOST_TERMS]}

    @cached_property
    def names(self) -> set[str]:
        """The words that look like identifiers."""
        found = tokens(self.text)
        return set(found) if len(found) <= 2 else {token for token in found if _CODE_LIKE.search(token)}

    @cached_property
    def words(self) -> set[str]:
        return set(words(self.text))

    @property
    def sentence(self) -> str:
        """What is embedded: plain words, as on a card."""
        return " ".join(words(self.text[:2000]))
