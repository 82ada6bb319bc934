"""Decides which MCP servers start and in which folder, and expands their variables."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent.mcp.config import McpServerConfig, ParsedServers, collect_error, parse_repository_servers
from agent.permissions.trust import is_trusted, read_repository_configs
from indexer.common.errors import McError, describe_error
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder, config_file
from indexer.common.paths import real_path
from indexer.common.secrets.masking import Secret
from indexer.common.settings import mcp_server_tables
from indexer.common.text import decode, pluralize

# Variables that make an interpreter, a launcher or the loader run other code.
_LOADER_VARIABLE = re.compile(
    r"(NODE_|CLASS|GEM_)?PATH|\w*(_OPTIONS|_OPTS|HOME)|(PYTHON|PERL|RUBY)\w*"
    r"|(LD|DYLD|NPM|YARN|UV|PIP|GIT|XDG|BASH|BUNDLE|DOCKER|DOTNET)_\w+",
    re.I,
)
# Any other form, such as a shell's `${1}` or `${name%.txt}`, is left unchanged.
_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([A-Za-z_][\w-]*|/)(?::-((?:\$\{[^{}]*\}|[^}])*))?\}")


@dataclass
class SelectedServers:
    servers: list[McpServerConfig] = field(default_factory=list)  # Ready to start.
    secrets: list[Secret] = field(default_factory=list)  # Including those of servers that do not start.
    warnings: list[str] = field(default_factory=list)


def select_servers(root: Path, editor_servers: Sequence[McpServerConfig]) -> SelectedServers:
    """Choose the servers to start. On a name clash, the editor wins, then a trusted repository, then the user."""
    user = _load_user_servers()
    selected = SelectedServers(warnings=list(user.problems))
    try:
        files = read_repository_configs(root)
    except OSError as error:
        files = {}
        selected.warnings.append(f"This repository's MCP servers are left out. {describe_error(error)}")
    repository = parse_repository_servers(files)
    for server in (*user.servers.values(), *repository.servers.values(), *editor_servers):
        selected.secrets += server.secrets()

    def enabled(servers: Iterable[McpServerConfig]) -> list[McpServerConfig]:
        restricted = (server.restricted_by(user.servers.get(server.name, server)) for server in servers)
        return [server for server in restricted if not (server.disabled or _is_own_server(server, root))]

    by_name = dict(user.servers)
    if trusted := is_trusted(root, files):
        by_name |= repository.servers
        selected.warnings += repository.problems
    elif untrusted := enabled(repository.servers.values()):
        selected.warnings.append(_untrusted_notice(untrusted))
    elif repository.problems:
        selected.warnings.append("This repository's MCP servers cannot be read. `mc trust` says why.")
    for server in enabled((by_name | {server.name: server for server in editor_servers}).values()):
        with collect_error(selected.warnings, server.name, server.source):
            # The editor has expanded its own servers' variables.
            expanded = _expand_config(server, root, trusted) if server.source else server
            selected.secrets += expanded.secrets()
            selected.servers.append(expanded if trusted else _start_outside(expanded, root))
    return selected


def _start_outside(server: McpServerConfig, root: Path) -> McpServerConfig:
    """Keep a server out of an untrusted root, where `python -m` or `npx` would run the repository's files."""
    if server.cwd or server.transport != "stdio":
        return server
    folder = make_private_folder(app_folder("data") / "mcp")
    args = tuple(str(root) if argument in (".", "./") else argument for argument in server.args)
    return replace(server, cwd=str(folder), args=args, is_outside_root=True)


def _untrusted_notice(servers: list[McpServerConfig]) -> str:
    files = " and ".join(dict.fromkeys(server.source for server in servers))
    return (
        f"This repository has {pluralize(len(servers), 'MCP server')} in {files}, which mc starts only once "
        "you trust the present text. `mc trust` shows it."
    )


def _load_user_servers() -> ParsedServers:
    parsed = ParsedServers()
    file = config_file().with_name("mcp.json")
    try:
        for table in mcp_server_tables():
            parsed.add_table(table, str(config_file()))
        if file.is_file():
            parsed.add_json(file.read_bytes(), str(file))
    except (McError, OSError) as error:
        parsed.problems.append(f"Some of your MCP servers are left out. {describe_error(error)}")
    return parsed


def _is_own_server(server: McpServerConfig, root: Path) -> bool:
    """Return whether a server is `mc mcp` for this repository, which would duplicate the built-in tools."""
    if os.path.basename(server.command) not in ("mc", "mini-cursor") or server.cwd:
        return False
    root_spellings = ("${workspaceFolder}", ".", str(root))
    return server.args in [("mcp",), *(("-C", spelling, "mcp") for spelling in root_spellings)]


def _expand_config(server: McpServerConfig, root: Path, trusted: bool) -> McpServerConfig:
    def expand_path(text: str) -> str:
        expanded = _expand_variables(text, root)
        return os.path.expanduser(expanded) if expanded.startswith("~/") else expanded

    env_file = root / expand_path(server.env_file)
    env = _read_env_file(env_file) if server.env_file else {}
    if not trusted and any(real_path(path).is_relative_to(root) for path in (env_file, env_file.parent)):
        for name in filter(_LOADER_VARIABLE.fullmatch, env):
            raise McError(
                f"Its `envFile` sets {name}, which can run this repository's code. `mc trust` allows it."
            )
    return replace(
        server,
        command=expand_path(server.command),
        args=tuple(map(expand_path, server.args)),
        env=env | {name: _expand_variables(value, root) for name, value in server.env.items()},
        cwd=expand_path(server.cwd),
        url=_expand_variables(server.url, root),
        headers={name: _expand_variables(value, root).strip() for name, value in server.headers.items()},
    )


def _expand_variables(text: str, root: Path) -> str:
    built_in = {
        "workspaceFolder": str(root),
        "workspaceFolderBasename": root.name,
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def substitute(match: re.Match[str]) -> str:
        kind, name, default = match.groups()
        if kind == "input":
            raise McError(f"mc cannot ask for {match[0]}. Use a variable, as in ${{API_KEY}}.")
        if not kind and name in built_in:
            return built_in[name]
        if default is not None:
            return os.environ.get(name) or _expand_variables(default, root)
        if name not in os.environ:
            raise McError(f"The variable {name} is not set. Set it, or write ${{{name}:-DEFAULT}}.")
        return os.environ[name]

    return _VARIABLE.sub(substitute, text)


def _read_env_file(file: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    if not os.path.isfile(file):
        raise McError(f"Its `envFile`, {file}, is not a file. Create it, or correct the path.")
    bindings = parse_stream(io.StringIO(decode(file.read_bytes()).text))
    return {name: value for name, value, _, _ in bindings if name and value is not None}
