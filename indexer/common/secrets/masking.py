"""The one place where secrets are masked, before text is indexed, sent or logged. Best effort."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from indexer.common.errors import raise_if_transient
from indexer.common.secrets.credential_files import is_env_file
from indexer.common.secrets.detection import (
    SHORTEST_PASSWORD,
    Span,
    find_by_form,
    is_ordinary,
    is_secret_setting,
    is_template,
    looks_random,
    url_secrets,
)
from indexer.common.text import decode, is_binary

_LARGEST_FILE = 1_000_000  # In bytes. Credential files are read before every request.

# As in INI, TOML, YAML and JSON. The value is only looked at, since it may hold the next name.
_ASSIGNMENT = re.compile(
    r"""
    (?<![\w.-]) (?P<name>[\w.-]+) ["']? [ \t]* [=:] [ \t]*
    (?= " (?P<double>(?:[^"\\\n]|\\.)*) " | ' (?P<single>[^'\n]*) '
      | (?P<bare>[^\s{\[].{0,9000}?) (?: [ \t]+[#;] | ,\s*" | [ \t]*$ ) )
    """,
    re.VERBOSE | re.MULTILINE,
)
# Files whose passwords are known by their place, by a part of the file's name.
_BY_PLACE = {
    "netrc": re.compile(r"""(?P<lead>\bpassword\s+"?)(?P<value>(?<=")[^"\n]+|\S+)"""),
    "pgpass": re.compile(r"^(?P<lead>(?:[^:\n]*:){4})(?P<value>.+)", re.MULTILINE),
    "htpasswd": re.compile(r"^(?P<lead>[^:\n]*:)(?P<value>.+)", re.MULTILINE),
    "git-credentials": re.compile(r"(?P<lead>://[^:\n]*:)(?P<value>.+)@"),
}


class Setting(NamedTuple):
    name: str
    value: str
    lead: str = ""  # What stands before the value in its file, such as `DB_PASSWORD="`.


def read_settings(file: Path) -> Iterator[Setting]:
    """Every setting that might be a secret. A secret that has no name in its file is called `password`."""
    return settings_in(file.name, _read(file))


def settings_in(name: str, data: bytes) -> Iterator[Setting]:
    """The same, for a version of a file that need not be on disk."""
    text = decode(data).text if 0 < len(data) <= _LARGEST_FILE and not is_binary(data) else ""
    if is_env_file(name):
        yield from _env_settings(text)
    elif pattern := next((_BY_PLACE[part] for part in _BY_PLACE if part in name.lower()), None):
        yield from (Setting("password", found["value"], found["lead"]) for found in pattern.finditer(text))
    elif re.fullmatch(r"[\w.+/-]+=*", text.strip()):  # As in Rails's `master.key`.
        yield Setting("password", text.strip())
    else:
        yield from _assignments(text)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() and file.stat().st_size <= _LARGEST_FILE else b""
    except OSError as error:
        raise_if_transient(error, file)  # Or its secrets would go unmasked.
        return b""


def _env_settings(text: str) -> Iterator[Setting]:
    from dotenv.parser import parse_stream

    for name, value, _, _ in parse_stream(io.StringIO(text)):
        if name and value:
            yield Setting("password" if looks_random(value) else name, value)
    # Also as they are spelled, which covers escapes, old values in comments, and lines that do not parse.
    yield from _assignments(text)


def _assignments(text: str) -> Iterator[Setting]:
    for found in _ASSIGNMENT.finditer(text):
        kind = found.lastgroup or "bare"
        yield Setting(found["name"], found[kind], text[found.start() : found.start(kind)])


MASK = "[mc:masked]"
MIN_SECRET_LENGTH = 8  # A shorter value would be found in ordinary words.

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
    def from_secrets(cls, secrets: Iterable[Secret]) -> "Masker":
        lines = {Secret(line.strip(), lead) for value, lead in secrets for line in value.splitlines()}
        return cls(tuple(sorted(filter(_is_distinctive, lines))))

    def mask(self, text: str) -> str:
        """The text with the same number of lines, and no secret that can be recognised."""
        return apply_masks(text, self.find(text))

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


def apply_masks(text: str, spans: list[Span]) -> str:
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


def read_file_secrets(files: Iterable[Path]) -> list[Secret]:
    """The values in `.env` and other credential files that their names or their form mark as secret."""
    return [secret for file in files for setting in read_settings(file) for secret in _secrets_in(setting)]


def parse_file_secrets(name: str, data: bytes) -> list[Secret]:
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
    return len(value) >= MIN_SECRET_LENGTH and not is_ordinary(value)
