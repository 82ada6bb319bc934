"""Read and write settings.

In order of precedence, a value comes from a flag, an MC_* variable, the config file's table for this repository,
the rest of the config file, or the default. Nothing is read from the repository itself, which is not trusted.
"""

import os
import re
import tomllib
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from indexer.common.errors import McError, UsageError
from indexer.common.filesystem import update_lock, write_atomically
from indexer.common.folders import config_file, origin_root, sources_folder
from indexer.common.text import decode, replace_surrogates

EFFORTS = ("none", "low", "medium", "high")
_REPOSITORIES_TABLE = "repositories"
_MCP_TABLES = ("mcpservers", "mcp_servers")  # The second is Codex's spelling.
_TABLES = {_REPOSITORIES_TABLE, *_MCP_TABLES}
_MAX_SOURCE_IDLE_SECONDS = 300  # A source is rarely searched, and its service holds a model in memory.


def _setting(default: Any, description: str, minimum: int = 1, choices: tuple[str, ...] = ()) -> Any:
    return field(
        default=default, metadata={"description": description, "minimum": minimum, "choices": choices}
    )


@dataclass(frozen=True)
class AgentSettings:
    model: str = _setting("", "The model that answers, as PROVIDER:NAME or a name at OPENAI_BASE_URL")
    completion_model: str = _setting("", "The model for tab completion in `mc lsp`, named as `model` is")
    search_model: str = _setting("", "The model that writes search terms, if not `model`; or none")
    context_window: int = _setting(
        0, "The tokens that a conversation may fill before it is compacted", minimum=0
    )
    max_output_tokens: int = _setting(0, "The most tokens in one reply", minimum=0)
    effort: str = _setting("", "How hard the model thinks: none, low, medium or high", choices=EFFORTS)
    prices: tuple[str, ...] = _setting((), "US dollars for a million tokens, each as MODEL=INPUT/OUTPUT")
    model_timeout: int = _setting(300, "Seconds of silence after which a model request is abandoned")
    max_steps: int = _setting(30, "The most model requests in one turn")
    budget: int = _setting(6000, "The most tokens of code to retrieve for a request; 0 for none", minimum=0)
    base_urls: tuple[str, ...] = _setting((), "Other addresses for providers, each as PROVIDER=URL")
    check: str = _setting("", "A command that must pass at the end of a turn that changed files")
    language_servers: tuple[str, ...] = _setting(
        ("all",), "The language servers that may check edits: all, none, or their names"
    )
    allow_commands: tuple[str, ...] = _setting((), "Command prefixes that run without asking")
    sandbox_read: tuple[str, ...] = _setting((), "More paths that a command can read under --auto")
    command_timeout: int = _setting(300, "Seconds to wait for a command")
    mcp_wait: int = _setting(10, "Seconds that the first request waits for MCP servers to start", minimum=0)
    skill_folders: tuple[str, ...] = _setting(
        ("~/.agents/skills", "~/.claude/skills"), "The folders that hold your own skills"
    )
    max_commits: int = _setting(2000, "How many of the newest commits the source `commits` holds")
    mcp_conversations: str = _setting(
        "no", "Whether `mc mcp` serves the source `conversations`: yes or no", choices=("yes", "no")
    )


@dataclass(frozen=True)
class IndexSettings:
    """The settings of the index service, which restarts when one changes. They apply to all repositories."""

    max_file_size: int = _setting(1_000_000, "Bytes in the largest file that is indexed")
    idle_timeout: int = _setting(1800, "Seconds without a request before the service exits")
    vector_cache_size: int = _setting(1000, "Megabytes in the vector cache that all repositories share")
    chroma_url: str = _setting("", "A Chroma server that holds the vectors, instead of this machine")
    chroma_tenant: str = _setting("default_tenant", "The tenant on that server")
    chroma_database: str = _setting("default_database", "The database on that server")
    embedding_url: str = _setting("", "The OpenAI-compatible server for an `endpoint:NAME` embedding model")


@dataclass(frozen=True)
class Settings(IndexSettings, AgentSettings):
    """Every setting."""


class ResolvedSetting(NamedTuple):
    value: Any
    source: str  # "default", the name of a variable, or the config file.


_METADATA = {setting.name: setting.metadata for setting in fields(Settings)}
_INDEX_SETTING_NAMES = {setting.name for setting in fields(IndexSettings)}
DEFAULTS = {setting.name: setting.default for setting in fields(Settings)}
CHOICES = {name: metadata["choices"] for name, metadata in _METADATA.items()}
DESCRIPTIONS = {name: metadata["description"] for name, metadata in _METADATA.items()}


# Reading


def load_settings(root: Path | None = None, **flags: Any) -> Settings:
    """Return the settings for a repository, or the global ones. A flag whose value is None is ignored."""
    values = {name: setting.value for name, setting in resolve_settings(root).items()}
    return Settings(**values | {name: value for name, value in flags.items() if value is not None})


def resolve_settings(root: Path | None = None) -> dict[str, ResolvedSetting]:
    """Return each setting's value and where it came from."""
    return _resolve(config_file(), os.environ, root)


def index_settings(config: Path, variables: Mapping[str, str]) -> IndexSettings:
    """Return the index settings of another process, given its config file and environment."""
    resolved = _resolve(config, variables, root=None)
    return IndexSettings(**{name: resolved[name].value for name in _INDEX_SETTING_NAMES})


def adjust_for_builtin_source(root: Path, settings: IndexSettings) -> IndexSettings:
    """Adjust the settings if the root is a built-in source, whose vectors must stay on this machine."""
    if not root.is_relative_to(sources_folder()):
        return settings
    return replace(
        settings,
        idle_timeout=min(settings.idle_timeout, _MAX_SOURCE_IDLE_SECONDS),
        chroma_url="",
        # Deleting a conversation must delete its vectors, so they are not cached.
        vector_cache_size=0 if root.name == "conversations" else settings.vector_cache_size,
    )


def repository_setting_origin() -> str:
    """Return the `ResolvedSetting.source` of a value that is set for one repository."""
    return f"{config_file()}, for this repository"


def mcp_server_tables() -> list[object]:
    """Return the config file's tables of MCP servers, without validating them."""
    table = _read_config(config_file())
    return [table[name] for name in _MCP_TABLES if name in table]


def _resolve(config: Path, variables: Mapping[str, str], root: Path | None) -> dict[str, ResolvedSetting]:
    table = _read_config(config)
    given = [(name, value, str(config)) for name, value in table.items() if name not in _TABLES]
    if root:
        for name, value in _repository_table(table, root).items():
            _require_agent_setting(name, repository_setting_origin())
            given.append((name, value, repository_setting_origin()))
    for name in DEFAULTS:
        variable = f"MC_{name.upper()}"
        if text := variables.get(variable):
            given.append((name, text, variable))
    resolved = {name: ResolvedSetting(default, "default") for name, default in DEFAULTS.items()}
    for name, value, source in given:
        resolved[name] = ResolvedSetting(_convert(name, value, source), source)
    return resolved


def _repository_table(table: Mapping[str, object], root: Path) -> dict[str, object]:
    repositories = table.get(_REPOSITORIES_TABLE, {})
    if not isinstance(repositories, dict) or not all(
        isinstance(item, dict) for item in repositories.values()
    ):
        example = f'[{_REPOSITORIES_TABLE}."/home/me/shop"]'
        raise McError(f"{config_file()}: give each repository a table of its own, as in {example}.")
    own = repositories.get(_repository_key(root, repositories), {})
    return {name.lower(): value for name, value in own.items()}


def _repository_key(root: Path, repositories: Mapping[str, object]) -> str:
    """Return the root as the config file spells it, which may be with `~` or through a symlink."""
    root = origin_root(root)
    for key in repositories:
        path = os.path.expanduser(key)
        # A relative path would match wherever mc is run.
        if os.path.isabs(path) and "\0" not in path and os.path.realpath(path) == str(root):
            return key
    return str(root)


def _read_config(config: Path) -> dict[str, object]:
    try:
        table = tomllib.loads(_config_text(config))
    except tomllib.TOMLDecodeError as error:
        raise McError(f"{config} is not valid TOML: {error}. Correct that line.") from None
    return {name.lower(): value for name, value in table.items()}


def _config_text(config: Path) -> str:
    return decode(config.read_bytes()).text if config.exists() else ""


# Validation


def require_known_setting(name: str, source: str, error: type[McError] = McError) -> None:
    if name not in DEFAULTS:
        raise error(f"{source}: there is no setting `{name}`. {_hint_for_unknown(name)}")


def _require_agent_setting(name: str, source: str, error: type[McError] = McError) -> None:
    if name in _INDEX_SETTING_NAMES:
        raise error(f"{source}: `{name}` cannot be set for one repository. Set it without --repo.")


def _convert(name: str, value: object, source: str, error: type[McError] = McError) -> Any:
    """Convert a TOML value or a string to the setting's type, or raise an error that names its source."""
    import msgspec  # Only a value that is set needs it.

    require_known_setting(name, source, error)
    default, minimum, choices = DEFAULTS[name], _METADATA[name]["minimum"], CHOICES[name]
    kind: Any = str
    expected = "a quoted string"
    cleaned: object = value.strip() if isinstance(value, str) else value
    if isinstance(default, int):
        kind, expected = Annotated[int, msgspec.Meta(ge=minimum)], f"a whole number from {minimum} up"
    elif isinstance(default, tuple):
        kind, expected = tuple[str, ...], "a list of strings"
        cleaned = value.split(",") if isinstance(value, str) else value
    elif choices:
        kind, expected = Literal[("", *choices)], f"one of {', '.join(choices)}"
        cleaned = cleaned.lower() if isinstance(cleaned, str) else cleaned
    try:
        converted = msgspec.convert(cleaned, kind, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError):
        raise error(f"{source}: `{name}` must be {expected}, not {value!r}.") from None
    return tuple(filter(None, map(str.strip, converted))) if isinstance(converted, tuple) else converted


def _hint_for_unknown(name: str) -> str:
    import difflib

    if name.replace("_", "") in ("mcp", "mcpserver", "mcpservers"):
        return "An MCP server is a table in the config file, as in [mcpServers.NAME]."
    if re.search("api_?key|token|password", name):
        return "Keys do not belong in the config file: use `mc auth PROVIDER`."
    if nearest := difflib.get_close_matches(name, DEFAULTS, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"The settings are {', '.join(DEFAULTS)}."


# Writing


def write_setting(name: str, words: list[str] | None, root: Path | None = None) -> None:
    """Set a setting globally or for the repository at `root`, keeping the file's comments.

    With no `words`, remove the setting, even if its name is misspelled.
    """
    import tomlkit

    config = config_file()
    with update_lock(config):
        table = _read_config(config)
        present = _repository_table(table, root) if root else table.keys() - _TABLES
        if name not in present or words:
            require_known_setting(name, "mc config", UsageError)
        document = tomlkit.parse(_config_text(config))
        if root is None:
            _set_in_table(document, name, words)
        elif words or name in present:
            _set_for_repository(document, root, name, words)
        write_atomically(config.resolve(), tomlkit.dumps(document).encode())


def _set_in_table(table: MutableMapping[str, Any], name: str, words: list[str] | None) -> None:
    for key in [key for key in table if key.lower() == name]:
        if key != name or not words:
            del table[key]
    if words:
        is_list = isinstance(DEFAULTS[name], tuple)
        value = _convert(name, words if is_list else " ".join(words), "mc config", UsageError)
        table[name] = list(value) if is_list else value


def _set_for_repository(
    document: MutableMapping[str, Any], root: Path, name: str, words: list[str] | None
) -> None:
    import tomlkit

    if words:
        _require_agent_setting(name, "mc config", UsageError)
    if replace_surrogates(str(root)) != str(root):
        raise UsageError("The config file cannot name this folder, as its path is not UTF-8. Rename it.")
    heading = next((key for key in document if key.lower() == _REPOSITORIES_TABLE), _REPOSITORIES_TABLE)
    if heading not in document:
        document[heading] = tomlkit.table(is_super_table=True)
    key = _repository_key(root, document[heading])
    if key not in document[heading]:
        document[heading][key] = {}
    _set_in_table(document[heading][key], name, words)
    if not document[heading][key]:
        del document[heading][key]
