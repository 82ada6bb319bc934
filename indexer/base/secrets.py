"""The one place where secrets are masked, before text is indexed, sent or logged. Best effort."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from indexer.base.credentials import Setting, read_settings, settings_in
from indexer.base.secret_forms import SHORTEST_PASSWORD, Span, find_by_form, url_secrets
from indexer.base.secret_names import is_ordinary, is_secret_setting, is_template

MASK = "[mc:masked]"
SHORTEST_SECRET = 8  # A shorter value would be found in ordinary words.

_NEVER_SECRET = {"PATH", "HOME", "PWD", "OLDPWD"}  # Whatever a folder is called.
_CODE_GOES_ON = re.compile(r"[\w(\[),]|\.\w")  # Behind a word, this makes it a part of an expression.


class Secret(NamedTuple):
    value: str
    lead: str = ""  # If given, the value is masked only right after this.

    def find_in(self, text: str) -> Iterator[Span]:
        spelled = self.lead + self.value
        start = text.find(spelled)
        while start >= 0:
            end = start + len(spelled)
            if not (self.lead and _CODE_GOES_ON.match(text, end)):
                yield end - len(self.value), end
            start = text.find(spelled, end)


@dataclass(frozen=True)
class Masker:
    secrets: tuple[Secret, ...] = ()

    @classmethod
    def of(cls, secrets: Iterable[Secret]) -> "Masker":
        lines = {Secret(line.strip(), lead) for value, lead in secrets for line in value.splitlines()}
        return cls(tuple(sorted(filter(_is_distinctive, lines))))

    def mask(self, text: str) -> str:
        """The text with the same number of lines, and no secret that can be recognised."""
        return with_masks(text, self.find(text))

    def find(self, text: str) -> list[Span]:
        """Where the text has a secret, or a mask already. The spans are in order, and do not overlap."""
        known = [span for secret in (*self.secrets, Secret(MASK)) for span in secret.find_in(text)]
        spans: list[Span] = []
        for start, end in sorted([*known, *find_by_form(text)]):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans


def with_masks(text: str, spans: list[Span]) -> str:
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return MASK.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that hold a secret, by their name or by their value's form."""
    return {
        name: value
        for name, value in environment.items()
        if name not in _NEVER_SECRET and (is_secret_setting(name, value) or any(find_by_form(value)))
    }


def environment_secrets(environment: Mapping[str, str]) -> list[Secret]:
    """The secrets in variables, also as `env` and `export` print them."""
    return [
        secret
        for name, value in secret_variables(environment).items()
        for secret in _secrets_in(Setting(name, value, lead=f'{name}="'))
    ]


def env_secrets(files: Iterable[Path]) -> list[Secret]:
    """The values in `.env` and other credential files that their names or their form mark as secret."""
    return [secret for file in files for setting in read_settings(file) for secret in _secrets_in(setting)]


def version_secrets(name: str, data: bytes) -> list[Secret]:
    """The same, for an earlier version of one credential file."""
    return [secret for setting in settings_in(name, data) for secret in _secrets_in(setting)]


def _secrets_in(setting: Setting) -> Iterator[Secret]:
    name, value, lead = setting
    for start, end in url_secrets(value):
        yield Secret(value[start:end])
        yield Secret(unquote(value[start:end]))
    if not is_secret_setting(name, value):
        return
    yield Secret(value)
    if value.lower() != name.lower():  # `password = password` is ordinary code.
        yield Secret(value, lead)
        yield Secret(value, f"{name}=")


def _is_distinctive(secret: Secret) -> bool:
    """Whether a value can be masked wherever it stands. `postgres` or `created_at` is all over ordinary code."""
    value = secret.value
    if is_template(value) or value.startswith("-----") or value in MASK:
        return False
    if secret.lead:
        return len(value) >= SHORTEST_PASSWORD
    return len(value) >= SHORTEST_SECRET and not is_ordinary(value)
