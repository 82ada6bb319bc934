"""The settings in a credential file, each as the file spells it."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from indexer.base.closed import is_env_file
from indexer.base.errors import raise_if_transient
from indexer.base.secret_names import looks_generated
from indexer.base.text import decode, is_binary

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
            yield Setting("password" if looks_generated(value) else name, value)
    # Also as they are spelled, which covers escapes, old values in comments, and lines that do not parse.
    yield from _assignments(text)


def _assignments(text: str) -> Iterator[Setting]:
    for found in _ASSIGNMENT.finditer(text):
        kind = found.lastgroup or "bare"
        yield Setting(found["name"], found[kind], text[found.start() : found.start(kind)])
