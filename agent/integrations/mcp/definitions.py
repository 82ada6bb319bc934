"""One entry of `mcpServers`, in the spellings that other tools write."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from indexer.common.errors import McError
from indexer.common.secrets.detection import looks_random
from indexer.common.secrets.masking import Secret, environment_secrets

Transport = Literal["stdio", "http", "sse"]

_TRANSPORTS: dict[str, Transport] = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.I)
_NAMED_VALUE = re.compile(r"(?:^|[?&])-*([\w-]+)(?:=|: +)([^&]+)")  # As in `--key=1`, `?key=1` or `Key: 1`.


@dataclass(frozen=True)
class ServerDefinition:
    name: str
    transport: Transport = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    env_file: str = ""
    cwd: str = ""  # From the repository's root.
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    source: str = ""  # The file that it is in.
    disabled: bool = False

    @classmethod
    def parse(cls, name: str, entry: object, source: str) -> "ServerDefinition":
        """Keys that mc does not know are ignored, since each tool adds its own."""
        if not isinstance(entry, dict):
            raise McError("It must be a table with a `command` or a `url`.")
        if entry.get("disabled") is True or entry.get("enabled") is False:
            return cls(name, source=source, disabled=True)
        command = _string(entry, "command")
        url = next(filter(None, (_string(entry, key) for key in _URL_KEYS)), "")
        headers = _table(entry, "http_headers") | _table(entry, "headers")
        if variable := _string(entry, "bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        return cls(
            name=name,
            transport=_transport(_string(entry, "type"), command, url),
            command=command,
            args=_list(entry, "args"),
            env=_table(entry, "env"),
            env_file=_string(entry, "envFile"),
            cwd=_string(entry, "cwd"),
            url=url,
            headers=headers,
            source=source,
        )

    def secrets(self) -> list[Secret]:
        """The keys and passwords that the server is given."""
        return [
            secret
            for name, value in self._named_values()
            if "${" not in value
            for secret in environment_secrets({name: _SCHEME.sub("", value)})
        ]

    def _named_values(self) -> Iterator[tuple[str, str]]:
        yield from self.env.items()
        for name, value in self.headers.items():
            is_secret = name.lower() == "cookie" or looks_random(_SCHEME.sub("", value))
            yield ("token" if is_secret else name), value
        for word in (self.url, *self.args):
            yield "url", word
            yield from _NAMED_VALUE.findall(word)
        for option, value in pairwise(self.args):
            if option.startswith("--") and "=" not in option and not value.startswith("-"):
                yield option.lstrip("-"), value


def _transport(named: str, command: str, url: str) -> Transport:
    if not (command or url):
        raise McError("Give it a `command` or a `url`.")
    if not named:
        if command:
            return "stdio"
        return "sse" if url.partition("?")[0].rstrip("/").endswith("/sse") else "http"
    transport = _TRANSPORTS.get(re.sub("[-_]", "", named.lower()))
    if transport is None:
        raise McError(f"Its `type` must be stdio, http or sse, not {named!r}.")
    if transport == "stdio" and not command:
        raise McError("Give it a `command`, or change its `type` to http.")
    if transport != "stdio" and not url:
        raise McError("Give it a `url`, or change its `type` to stdio.")
    return transport


def _string(entry: dict[str, Any], key: str) -> str:
    value = entry.get(key)
    if not isinstance(value, str | None):
        raise McError(f"Its `{key}` must be a string.")
    return value or ""


def _list(entry: dict[str, Any], key: str) -> tuple[str, ...]:
    values = entry.get(key) or []
    if not isinstance(values, list):
        raise McError(f"Its `{key}` must be a list of strings.")
    return tuple(_scalar(value, key) for value in values)


def _table(entry: dict[str, Any], key: str) -> dict[str, str]:
    values = entry.get(key) or {}
    if not isinstance(values, dict):
        raise McError(f"Its `{key}` must be a table of names and values.")
    return {name: _scalar(value, key) for name, value in values.items() if value is not None}


def _scalar(value: object, key: str) -> str:
    """People write a port or a switch without quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise McError(f"Its `{key}` must hold only strings.")
    return str(value)
