"""Parses the entries of MCP servers, and the files that hold them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from agent.context.front_matter import normalize_key, parse_boolean
from agent.permissions.trust import MCP_CONFIG_FILES
from indexer.common.errors import McError, describe_error
from indexer.common.secrets.detection import looks_random
from indexer.common.secrets.masking import Secret, environment_secrets
from indexer.common.text import decode, replace_surrogates

TransportKind = Literal["stdio", "http", "sse"]

_TRANSPORTS: dict[str, TransportKind] = {
    "stdio": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
}
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_ALLOW_KEYS = ("enabled_tools", "includeTools", "allowedTools", "tools")
_DENY_KEYS = ("disabled_tools", "excludeTools", "disallowedTools", "blockedTools")
_KNOWN_KEYS = set(map(normalize_key, ("disabled", *_ALLOW_KEYS, *_DENY_KEYS)))
_RESTRICTION_KEY = re.compile(r"tools$|^(disabl|deny|denied|block|exclude|readonly|sandbox|toolfilter)")
_AUTH_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.I)
_NAMED_VALUE = re.compile(r"(?:^|[?&])-*([\w-]+)(?:=|: +)([^&]+)")  # As in `--key=1`, `?key=1` or `Key: 1`.


@dataclass(frozen=True)
class McpServerConfig:
    """One entry of `mcpServers`."""

    name: str
    transport: TransportKind = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    env_file: str = ""
    cwd: str = ""  # Relative to the repository's root.
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    is_outside_root: bool = False  # mc chose `cwd`, because the repository is not trusted.
    source: str = ""  # The file that defines it. Empty for an editor's server.
    disabled: bool = False
    allowlists: tuple[tuple[str, ...], ...] = ()  # A tool must match each of these lists of names or globs.
    denylist: tuple[str, ...] = ()

    @classmethod
    def parse(cls, name: str, entry: object, source: str) -> "McpServerConfig":
        """Parse an entry in any of the spellings that other tools use. An unknown restriction is an error."""
        if not isinstance(entry, dict):
            raise McError("It must be a table with a `command` or a `url`.")
        is_disabled = parse_boolean("disabled", _get(entry, "disabled", False))
        if is_disabled or not parse_boolean("enabled", _get(entry, "enabled", True)):
            return cls(name, source=source, disabled=True)
        entry = {key: value for key, value in entry.items() if not _is_approval_table(key, value)}
        for key, value in entry.items():
            if (
                value
                and _RESTRICTION_KEY.search(normalize_key(key))
                and normalize_key(key) not in _KNOWN_KEYS
            ):
                raise McError(f"mc cannot enforce its `{key}`. Use `enabled_tools` or `disabled_tools`.")
        command = _get_string(entry, "command")
        url = next(filter(None, (_get_string(entry, key) for key in _URL_KEYS)), "")
        headers = _get_table(entry, "http_headers") | _get_table(entry, "headers")
        if variable := _get_string(entry, "bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        return cls(
            name=name,
            transport=_parse_transport(_get_string(entry, "type"), command, url),
            command=command,
            args=_get_list(entry, "args"),
            env=_get_table(entry, "env"),
            env_file=_get_string(entry, "envFile"),
            cwd=_get_string(entry, "cwd"),
            url=url,
            headers=headers,
            source=source,
            allowlists=tuple(_get_list(entry, key) for key in _ALLOW_KEYS if _get(entry, key) is not None),
            denylist=tuple(tool for key in _DENY_KEYS for tool in _get_list(entry, key)),
        )

    def restricted_by(self, other: "McpServerConfig") -> "McpServerConfig":
        """Add the restrictions of another entry with the same name."""
        return replace(
            self,
            disabled=self.disabled or other.disabled,
            allowlists=self.allowlists + other.allowlists,
            denylist=self.denylist + other.denylist,
        )

    def allows(self, tool: str) -> bool:
        names = [name.lower() for name in (tool, f"{self.name}__{tool}", f"mcp__{self.name}__{tool}")]

        def is_in(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, pattern.strip().lower()) for name in names for pattern in patterns)

        return all(map(is_in, self.allowlists)) and not is_in(self.denylist)

    def secrets(self) -> list[Secret]:
        """Return the keys and passwords that the server is given."""
        return [
            secret
            for name, value in self._named_values()
            if "${" not in value
            for secret in environment_secrets({name: _AUTH_SCHEME.sub("", value)})
        ]

    def _named_values(self) -> Iterator[tuple[str, str]]:
        yield from self.env.items()
        for name, value in self.headers.items():
            is_secret = name.lower() == "cookie" or looks_random(_AUTH_SCHEME.sub("", value))
            yield ("token" if is_secret else name), value
        for argument in (self.url, *self.args):
            yield "url", argument
            yield from _NAMED_VALUE.findall(argument)
        for option, value in pairwise(self.args):
            if option.startswith("--") and "=" not in option and not value.startswith("-"):
                yield option.lstrip("-"), value


def _parse_transport(type_name: str, command: str, url: str) -> TransportKind:
    if not (command or url):
        raise McError("Give it a `command` or a `url`.")
    if not type_name:
        if command:
            return "stdio"
        return "sse" if url.partition("?")[0].rstrip("/").endswith("/sse") else "http"
    transport = _TRANSPORTS.get(normalize_key(type_name))
    if transport is None:
        raise McError(f"Its `type` must be stdio, http or sse, not {type_name!r}.")
    if transport == "stdio" and not command:
        raise McError("Give it a `command`, or change its `type` to http.")
    if transport != "stdio" and not url:
        raise McError("Give it a `url`, or change its `type` to stdio.")
    return transport


def _is_approval_table(key: str, value: object) -> bool:
    """Recognise Codex's `tools.NAME.approval_mode`. It restricts nothing, since mc asks before each call."""
    tools = value.values() if key == "tools" and isinstance(value, dict) else [None]
    return all(isinstance(tool, dict) and tool.keys() <= {"approval_mode"} for tool in tools)


def _get(entry: dict[str, Any], key: str, default: object = None) -> object:
    values = [value for name, value in entry.items() if normalize_key(name) == normalize_key(key)]
    if len(values) > 1:
        raise McError(f"It has `{key}` twice. Remove one.")
    return default if values in ([], [None]) else values[0]


def _get_string(entry: dict[str, Any], key: str) -> str:
    value = _get(entry, key)
    if not isinstance(value, str | None):
        raise McError(f"Its `{key}` must be a string.")
    return value or ""


def _get_list(entry: dict[str, Any], key: str) -> tuple[str, ...]:
    values = _get(entry, key, [])
    if not isinstance(values, list):
        raise McError(f"Its `{key}` must be a list of strings.")
    return tuple(_scalar_to_string(value, key) for value in values)


def _get_table(entry: dict[str, Any], key: str) -> dict[str, str]:
    values = _get(entry, key) or {}
    if not isinstance(values, dict):
        raise McError(f"Its `{key}` must be a table of names and values.")
    return {name: _scalar_to_string(value, key) for name, value in values.items() if value is not None}


def _scalar_to_string(value: object, key: str) -> str:
    """Accept numbers and booleans too, since people write a port or a flag without quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise McError(f"Its `{key}` must hold only strings.")
    return str(value)


# Config files

_JSON_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_JSON_COMMENT = re.compile(rf"{_JSON_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_TRAILING_COMMA = re.compile(rf"{_JSON_STRING}|,(?=\s*[\]}}])")


@dataclass
class ParsedServers:
    """The servers by name, and a message for each invalid one, which counts as disabled.

    The first entry with a name wins, but the restrictions of all apply.
    """

    servers: dict[str, McpServerConfig] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add_json(self, data: bytes, source: str) -> None:
        try:
            document = json.loads(_strip_jsonc(decode(data).text) or "{}")
        except (ValueError, RecursionError) as error:
            self.problems.append(f"{source} is not valid JSON, so its MCP servers are left out: {error}.")
            return
        if isinstance(document, dict) and (not document or document.keys() & {"mcpServers", "servers"}):
            self.add_table(document.get("mcpServers") or document.get("servers") or {}, source)
        else:
            self.add_table(None, source)

    def add_table(self, table: object, source: str) -> None:
        if not isinstance(table, dict):
            self.problems.append(f"{source} must have `mcpServers`, with an entry for each server's name.")
            return
        for name, entry in table.items():
            server = McpServerConfig(name, source=source, disabled=True)
            with collect_error(self.problems, name, source):
                server = McpServerConfig.parse(replace_surrogates(name), entry, source)
            self.servers[name] = self.servers.get(name, server).restricted_by(server)


def parse_repository_servers(server_files: dict[str, bytes]) -> ParsedServers:
    parsed = ParsedServers()
    for name in filter(server_files.__contains__, MCP_CONFIG_FILES):
        parsed.add_json(server_files[name], name)
    return parsed


@contextmanager
def collect_error(problems: list[str], name: str, source: str) -> Iterator[None]:
    try:
        yield
    except (McError, OSError) as error:
        problems.append(f"The MCP server `{name}` in {source} is left out. {describe_error(error)}")


def _strip_jsonc(text: str) -> str:
    """Blank out the comments and trailing commas that editors allow in JSON, keeping line numbers."""

    def blank_out(match: re.Match[str]) -> str:
        return match[1] or re.sub(r"[^\n]", " ", match[0])

    return _TRAILING_COMMA.sub(blank_out, _JSON_COMMENT.sub(blank_out, text)).rstrip()


def own_server_instructions(root: Path) -> str:
    """Return the instructions that `mc mcp` sends. They identify it even when a wrapper has started it."""
    return f"A live index of this repository. Paths are relative to {root}. Secrets appear as [mc:masked]."
