"""Fills in the `${...}` of a server's definition."""

import io
import os
import re
from dataclasses import replace
from pathlib import Path

from agent.integrations.mcp.definitions import ServerDefinition
from indexer.common.errors import McError
from indexer.common.text import decode

# Any other form, such as a shell's `${1}` or `${name%.txt}`, stays as it is.
_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([A-Za-z_][\w-]*|/)(?::-((?:\$\{[^{}]*\}|[^}])*))?\}")


def expanded(server: ServerDefinition, root: Path) -> ServerDefinition:
    def path(text: str) -> str:
        filled = _fill(text, root)
        return os.path.expanduser(filled) if filled.startswith("~/") else filled

    env = _read_env_file(root / path(server.env_file)) if server.env_file else {}
    return replace(
        server,
        command=path(server.command),
        args=tuple(map(path, server.args)),
        env=env | {name: _fill(value, root) for name, value in server.env.items()},
        cwd=path(server.cwd),
        url=_fill(server.url, root),
        headers={name: _fill(value, root).strip() for name, value in server.headers.items()},
    )


def _fill(text: str, root: Path) -> str:
    built_in = {
        "workspaceFolder": str(root),
        "workspaceFolderBasename": root.name,
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def value_of(found: re.Match[str]) -> str:
        kind, name, default = found.groups()
        if kind == "input":
            raise McError(f"mc cannot ask for {found[0]}. Use a variable, as in ${{API_KEY}}.")
        if not kind and name in built_in:
            return built_in[name]
        if default is not None:
            return os.environ.get(name) or _fill(default, root)
        if name not in os.environ:
            raise McError(f"The variable {name} is not set. Set it, or write ${{{name}:-DEFAULT}}.")
        return os.environ[name]

    return _VARIABLE.sub(value_of, text)


def _read_env_file(file: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    if not os.path.isfile(file):
        raise McError(f"Its `envFile`, {file}, is not a file. Create it, or correct the path.")
    bindings = parse_stream(io.StringIO(decode(file.read_bytes()).text))
    return {name: value for name, value, _, _ in bindings if name and value is not None}
