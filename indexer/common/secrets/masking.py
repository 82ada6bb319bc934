"""Collect known secret values, and mask them in text before it is indexed, sent or logged."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from indexer.common.errors import raise_if_transient
from indexer.common.secrets.credential_files import is_env_file
from indexer.common.secrets.detection import (
    MIN_PASSWORD_LENGTH,
    TextSpan,
    find_secrets_by_format,
    find_url_secrets,
    is_common_value,
    is_secret_assignment,
    is_substitution,
    looks_random,
)
from indexer.common.text import decode, digest, is_binary, normalize_newlines

MASK = "[mc:masked]"
MIN_SECRET_LENGTH = 8  # A shorter value would match inside ordinary words.

_MAX_CREDENTIAL_FILE_BYTES = 10_000_000  # Terraform's state can take several megabytes.
_PATH_VARIABLES = {"PATH", "HOME", "PWD", "OLDPWD"}  # A folder's name can look like a token.
_EXPRESSION_CONTINUES = re.compile(r"[\w(\[),]|\.\w")  # As in `PASSWORD=default_of(user)`.
# As in INI, TOML, YAML and JSON. The value is in a lookahead, since it may contain the next assignment.
_ASSIGNMENT = re.compile(
    r"""
    (?<![\w.-]) (?P<name>[\w.-]+) ["']? [ \t]* [=:] [ \t]* (?: \{ \s* "value": [ ]? )?
    (?= " (?P<double>(?:[^"\\\n]|\\.)*) " | ' (?P<single>[^'\n]*) '
      | [|>][-+]? \n (?P<indent>[ ]+) (?P<block> .+ (?: \n+ (?P=indent) .+ )* )
      | (?P<bare>[^\s{\[].{0,9000}?) (?: [ \t]+[#;] | ,\s*" | [ \t]*$ ) )
    """,
    re.VERBOSE | re.MULTILINE,
)
# In a file with such a name, a random-looking word is a secret whatever it is assigned to.
_FILE_OF_SECRETS = re.compile("secret|credential|env|vars", re.I)
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{20,}=*")
# Formats in which a password has a position instead of a name. Each key is a part of the file's name.
_POSITIONAL_PASSWORDS = {
    "netrc": re.compile(r"""(?P<prefix>\bpassword\s+"?)(?P<value>(?<=")[^"\n]+|\S+)"""),
    "pgpass": re.compile(r"^(?P<prefix>(?:[^:\n]*:){4})(?P<value>.+)", re.MULTILINE),
    "htpasswd": re.compile(r"^(?P<prefix>[^:\n]*:)(?P<value>.+)", re.MULTILINE),
    "git-credentials": re.compile(r"(?P<prefix>://[^:\n]*:)(?P<value>.+)@"),
    "tfstate": re.compile(r'(?P<prefix>"result": ?")(?P<value>[^"\n]+)'),  # Of a `random_password`.
}


class Secret(NamedTuple):
    value: str
    prefix: str = ""  # If given, the value is masked only directly after this text.

    def find_in(self, text: str) -> Iterator[TextSpan]:
        needle = self.prefix + self.value
        start = text.find(needle)
        while start >= 0:
            end = start + len(needle)
            if not (self.prefix and _EXPRESSION_CONTINUES.match(text, end)):
                yield end - len(self.value), end
            start = text.find(needle, end)


@dataclass(frozen=True)
class Masker:
    secrets: tuple[Secret, ...] = ()

    @classmethod
    def from_secrets(cls, secrets: Iterable[Secret]) -> "Masker":
        """Split the secrets into lines, and keep those that are distinctive enough to mask."""
        lines = {Secret(line.strip(), prefix) for value, prefix in secrets for line in value.splitlines()}
        kept = set(filter(_is_distinctive, lines))
        kept -= {secret for secret in kept if secret.prefix and Secret(secret.value) in kept}
        return cls(tuple(sorted(kept)))

    @property
    def fingerprint(self) -> str:
        return digest(ascii(self.secrets).encode())

    def mask(self, text: str) -> str:
        """Replace every recognised secret. The number of lines stays the same."""
        return apply_masks(text, self.find(text))

    def find(self, text: str) -> list[TextSpan]:
        """Return the spans of secrets and of existing masks, in order and without overlap."""
        known = [span for secret in (*self.secrets, Secret(MASK)) for span in secret.find_in(text)]
        spans: list[TextSpan] = []
        for start, end in sorted([*known, *find_secrets_by_format(text)]):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans


def apply_masks(text: str, spans: list[TextSpan]) -> str:
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return MASK.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def _is_distinctive(secret: Secret) -> bool:
    """Return whether a value is safe to mask. One such as `postgres` appears all over ordinary code."""
    value = secret.value
    if is_substitution(value) or value.startswith("-----") or value in MASK:
        return False
    if secret.prefix:
        return len(value) >= MIN_PASSWORD_LENGTH
    return len(value) >= MIN_SECRET_LENGTH and not is_common_value(value)


# Where secret values come from


class _Assignment(NamedTuple):
    name: str  # "password" for a secret that has no name in its file.
    value: str
    prefix: str = ""  # The text before the value, such as `DB_PASSWORD="`.


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that hold a secret, judging by the name or by the value's format."""
    return {
        name: value
        for name, value in environment.items()
        if name not in _PATH_VARIABLES
        and (is_secret_assignment(name, value) or any(find_secrets_by_format(value)))
    }


def environment_secrets(environment: Mapping[str, str]) -> list[Secret]:
    """Return the secrets in variables, including the forms in which `env` and `export` print them."""
    return [
        secret
        for name, value in secret_variables(environment).items()
        for secret in _secrets_in(_Assignment(name, value, prefix=f'{name}="'))
    ]


def read_file_secrets(files: Iterable[Path]) -> list[Secret]:
    """Return the secrets in credential files. A missing file has none."""
    return [secret for file in files for secret in parse_file_secrets(file.name, read_credential_file(file))]


def parse_file_secrets(name: str, data: bytes) -> list[Secret]:
    """Return the secrets in the content of a credential file, whose name decides its format."""
    if not 0 < len(data) <= _MAX_CREDENTIAL_FILE_BYTES or is_binary(data):
        return []
    as_printed = data.replace(b"\0", b"").decode(errors="replace")  # A command's output is read as UTF-8.
    texts = {as_printed} if data.isascii() else {as_printed, decode(data).text}
    assignments = {item for text in texts for item in _parse_credential_file(name, normalize_newlines(text))}
    return [secret for assignment in assignments for secret in _secrets_in(assignment)]


def read_credential_file(file: Path) -> bytes:
    try:
        is_readable = file.is_file() and file.stat().st_size <= _MAX_CREDENTIAL_FILE_BYTES
        return file.read_bytes() if is_readable else b""
    except OSError as error:
        raise_if_transient(error, file)  # Otherwise its secrets would go unmasked.
        return b""


def _parse_credential_file(name: str, text: str) -> Iterator[_Assignment]:
    for part, pattern in _POSITIONAL_PASSWORDS.items():
        if part in name.lower():
            for row in pattern.finditer(text):
                yield _Assignment("password", row["value"], row["prefix"])
    if _FILE_OF_SECRETS.search(name):
        yield from (_Assignment("password", word) for word in _LONG_WORD.findall(text) if looks_random(word))
    if is_env_file(name):
        yield from _parse_dotenv(text)
    elif re.fullmatch(r"[\w.+/-]+=*", text.strip()):  # The file is one secret, as Rails's `master.key` is.
        yield _Assignment("password", text.strip())
    # For a `.env` file, this adds escaped spellings, old values in comments, and lines that do not parse.
    yield from _find_assignments(text)


def _parse_dotenv(text: str) -> Iterator[_Assignment]:
    from dotenv.parser import parse_stream

    for name, value, _, _ in parse_stream(io.StringIO(text)):
        if name and value:
            yield _Assignment(name, value)


def _find_assignments(text: str) -> Iterator[_Assignment]:
    for match in _ASSIGNMENT.finditer(text):
        quoting = match.lastgroup or "bare"
        yield _Assignment(match["name"], match[quoting], text[match.start() : match.start(quoting)])
        if quoting == "double" and "\\" in match[quoting]:
            with suppress(ValueError):  # Terraform writes `&` as `\u0026`.
                yield _Assignment(match["name"], json.loads(f'"{match[quoting]}"'))


def _secrets_in(assignment: _Assignment) -> Iterator[Secret]:
    name, value, prefix = assignment
    for start, end in find_url_secrets(value):
        yield Secret(value[start:end])
        yield Secret(unquote(value[start:end]))
    if not is_secret_assignment(name, value):
        return
    yield Secret(value)
    if value.lower() != name.lower():  # `password = password` is ordinary code.
        yield Secret(value, prefix)
        yield Secret(value, f"{name}=")
