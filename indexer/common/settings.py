"""Settings: a flag, then an MC_* variable, then the user's config file, then the default.

In the file, a repository's own entry comes first. Nothing is ever read from the repository, which is not trusted.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from indexer.common.errors import McError, UsageError
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import config_file, sources_folder
from indexer.common.text import decode, replace_surrogates

EFFORTS = ("none", "low", "medium", "high")
_REPOSITORIES = "repositories"  # The config's table of settings by root.
_SERVER_TABLES = ("mcpservers", "mcp_servers")  # The second is how Codex spells it.


def _setting(default: Any, meaning: str, least: int = 1, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"meaning": meaning, "least": least, "choices": choices})


@dataclass(frozen=True)
class AgentSettings:
    model: str = _setting("", "The model that answers, as PROVIDER:NAME or a name at OPENAI_BASE_URL")
    completion_model: str = _setting("", "The model for tab completion in `mc lsp`, named as `model` is")
    context_window: int = _setting(
        0, "The tokens that a conversation may fill before it is compacted", least=0
    )
    max_output_tokens: int = _setting(0, "The most tokens in one reply", least=0)
    effort: str = _setting("", "How hard the model thinks: none, low, medium or high", choices=EFFORTS)
    prices: tuple[str, ...] = _setting((), "US dollars for a million tokens, each as MODEL=INPUT/OUTPUT")
    model_timeout: int = _setting(300, "Seconds that a silent model is waited for")
    max_steps: int = _setting(30, "Model requests in one turn")
    budget: int = _setting(6000, "The most tokens of code to retrieve for a request; 0 for none", least=0)
    base_urls: tuple[str, ...] = _setting((), "Other addresses for providers, each as PROVIDER=URL")
    check: str = _setting("", "A command that must pass at the end of a turn that changed files")
    language_servers: tuple[str, ...] = _setting(
        ("all",), "The language servers that may check edits: all, none, or their names"
    )
    allow_commands: tuple[str, ...] = _setting((), "Command prefixes that run without asking")
    sandbox_read: tuple[str, ...] = _setting((), "More paths that a command can read under --auto")
    command_timeout: int = _setting(300, "Seconds that a command is waited for")
    mcp_wait: int = _setting(10, "Seconds that the first request waits for MCP servers to start", least=0)
    skill_folders: tuple[str, ...] = _setting(
        ("~/.agents/skills", "~/.claude/skills"), "The folders that hold your own skills"
    )
    max_commits: int = _setting(2000, "The newest commits that the source `commits` holds")
    mcp_conversations: str = _setting(
        "no", "Whether `mc mcp` serves the source `conversations`: yes or no", choices=("yes", "no")
    )


@dataclass(frozen=True)
class IndexSettings:
    """All that the index service uses. It starts anew when one of these changes."""

    max_file_size: int = _setting(1_000_000, "Bytes in the largest file that is indexed")
    idle_timeout: int = _setting(1800, "Seconds without a request before the service exits")
    vector_cache_size: int = _setting(1000, "Megabytes in the vector cache that all repositories share")
    chroma_url: str = _setting("", "A Chroma server that holds the vectors, in place of this machine")
    chroma_tenant: str = _setting("default_tenant", "The tenant on that server")
    chroma_database: str = _setting("default_database", "The database on that server")
    embedding_url: str = _setting("", "The OpenAI-compatible server for an `endpoint:NAME` embedding model")


@dataclass(frozen=True)
class Settings(IndexSettings, AgentSettings):
    """Every setting."""


DEFAULTS = {setting.name: setting.default for setting in fields(Settings)}
DESCRIPTIONS = {setting.name: setting.metadata["meaning"] for setting in fields(Settings)}
_CHOICES = {setting.name: setting.metadata["choices"] for setting in fields(Settings)}
_LEAST = {setting.name: setting.metadata["least"] for setting in fields(Settings)}
_FOR_ALL_REPOSITORIES = {setting.name for setting in fields(IndexSettings)}


def load_settings(root: Path | None = None, **flags: Any) -> Settings:
    """The settings in the repository at `root`, or those for all. A flag whose value is None was not given."""
    values = {name: found.value for name, found in resolve_settings(root).items()}
    given = {name: value for name, value in flags.items() if value is not None}
    return Settings(**values | given)


def index_settings(config: Path, variables: Mapping[str, str]) -> IndexSettings:
    """The settings that a process with that config file and those variables has."""
    found = _resolve(config, variables, root=None)
    return IndexSettings(**{setting.name: found[setting.name].value for setting in fields(IndexSettings)})


class Resolved(NamedTuple):
    value: Any
    source: str


def resolve_settings(root: Path | None = None) -> dict[str, Resolved]:
    """Each setting's value, and where it came from."""
    return _resolve(config_file(), os.environ, root)


def repository_source() -> str:
    """The source of a value that the config keeps for one repository."""
    return f"{config_file()}, for this repository"


def mcp_server_tables() -> list[object]:
    """The config's tables of MCP servers, unchecked."""
    table = _read_config(config_file())
    return [table[name] for name in _SERVER_TABLES if name in table]


def _resolve(config: Path, variables: Mapping[str, str], root: Path | None) -> dict[str, Resolved]:
    found = {name: Resolved(default, "default") for name, default in DEFAULTS.items()}
    table = _read_config(config)
    for name, value in table.items():
        if name not in (_REPOSITORIES, *_SERVER_TABLES):
            found[name] = Resolved(convert(name, value, str(config)), str(config))
    if root:
        source = repository_source()
        for name, value in _repository_entry(table, root).items():
            _require_agent_setting(name, source)
            found[name] = Resolved(convert(name, value, source), source)
    for name in DEFAULTS:
        variable = f"MC_{name.upper()}"
        if text := variables.get(variable):
            found[name] = Resolved(convert(name, text, variable), variable)
    return found


def convert(name: str, value: object, source: str) -> Any:
    """The value as its setting's type, or an error that names the source."""
    require_known_setting(name, source)
    default = DEFAULTS[name]
    if isinstance(default, int):
        least = _LEAST[name]
        if str(value).strip().isdecimal() and int(str(value)) >= least:
            return int(str(value))
        raise McError(f"{source}: `{name}` must be a whole number from {least} up, not {value!r}.")
    if isinstance(default, tuple):
        items = value.split(",") if isinstance(value, str) else value
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return tuple(item.strip() for item in items if item.strip())
        raise McError(f"{source}: `{name}` must be a list of strings, not {value!r}.")
    if not isinstance(value, str):
        raise McError(f"{source}: `{name}` must be a quoted string, not {value!r}.")
    if _CHOICES[name] and value.strip():
        if value.strip().lower() not in _CHOICES[name]:
            raise McError(f"{source}: `{name}` must be one of {', '.join(_CHOICES[name])}, not {value!r}.")
        return value.strip().lower()
    return value.strip()


def require_known_setting(name: str, source: str, error: type[McError] = McError) -> None:
    if name not in DEFAULTS:
        raise error(f"{source}: there is no setting `{name}`. {_advice_for(name)}")


def _require_agent_setting(name: str, source: str, error: type[McError] = McError) -> None:
    if name in _FOR_ALL_REPOSITORIES:
        raise error(f"{source}: `{name}` cannot be set for one repository. Set it without --repo.")


def _repository_entry(table: Mapping[str, object], root: Path) -> dict[str, object]:
    entries = table.get(_REPOSITORIES, {})
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise McError(
            f'{config_file()}: give each repository a table of its own, as in [{_REPOSITORIES}."/home/me/shop"].'
        )
    return {name.lower(): value for name, value in entries.get(_key_of(root, entries), {}).items()}


def _key_of(root: Path, entries: Mapping[str, object]) -> str:
    """The root as the config spells it, which may be with `~` or through a link."""
    for key in entries:
        path = os.path.expanduser(key)
        # A relative path would match wherever mc is run.
        if os.path.isabs(path) and "\0" not in path and os.path.realpath(path) == str(root):
            return key
    return str(root)


def _advice_for(unknown: str) -> str:
    if unknown.replace("_", "") in ("mcp", "mcpserver", "mcpservers"):
        return "An MCP server is a table in the config file, as in [mcpServers.NAME]."
    if re.search("api_?key|token|password", unknown):
        return "Keys do not belong in the config file: use `mc auth PROVIDER`."
    match difflib.get_close_matches(unknown, DEFAULTS, n=1):
        case [nearest]:
            return f"Did you mean `{nearest}`?"
        case _:
            return f"The settings are {', '.join(DEFAULTS)}."


def write_setting(name: str, words: list[str] | None, root: Path | None = None) -> None:
    """Set a setting, for all repositories or for the one at `root`, and keep the file's comments.

    With no words it is removed, even a mistyped one.
    """
    import tomlkit

    config = config_file()
    table = _read_config(config)
    present = _repository_entry(table, root) if root else table.keys() - {_REPOSITORIES, *_SERVER_TABLES}
    if name not in present or words:
        require_known_setting(name, "mc config", UsageError)
    document = tomlkit.parse(_config_text(config))
    if root is None:
        _put(document, name, words)
    elif words or name in present:
        _put_for_repository(document, root, name, words)
    make_private_folder(config.parent)
    write_atomically(config.resolve(), tomlkit.dumps(document).encode())


def _put(table: MutableMapping[str, Any], name: str, words: list[str] | None) -> None:
    for spelling in [key for key in table if key.lower() == name]:
        if spelling != name or not words:
            del table[spelling]
    if words:
        table[name] = _toml_value(name, words)


def _put_for_repository(
    document: MutableMapping[str, Any], root: Path, name: str, words: list[str] | None
) -> None:
    import tomlkit

    if words:
        _require_agent_setting(name, "mc config", UsageError)
    if replace_surrogates(str(root)) != str(root):
        raise UsageError("The config file cannot name this folder, as its path is not UTF-8. Rename it.")
    heading = next((key for key in document if key.lower() == _REPOSITORIES), _REPOSITORIES)
    if heading not in document:
        document[heading] = tomlkit.table(is_super_table=True)
    key = _key_of(root, document[heading])
    if key not in document[heading]:
        document[heading][key] = {}
    _put(document[heading][key], name, words)
    if not document[heading][key]:
        del document[heading][key]


def _toml_value(name: str, words: list[str]) -> Any:
    try:
        if isinstance(DEFAULTS[name], tuple):
            return list(convert(name, words, "mc config"))
        return convert(name, " ".join(words), "mc config")
    except McError as error:
        raise UsageError(str(error)) from None


def _config_text(config: Path) -> str:
    return decode(config.read_bytes()).text if config.exists() else ""


def _read_config(config: Path) -> dict[str, object]:
    try:
        table = tomllib.loads(_config_text(config))
    except tomllib.TOMLDecodeError as error:
        raise McError(f"{config} is not valid TOML: {error}. Correct that line.") from None
    return {name.lower(): value for name, value in table.items()}


_LONGEST_IDLE = 300  # Seconds. They are asked now and then, and each holds a model in memory.


def settings_for_root(root: Path, settings: IndexSettings) -> IndexSettings:
    """Their vectors stay on this machine. Those of conversations are in no cache, so they can be deleted."""
    if not root.is_relative_to(sources_folder()):
        return settings
    return replace(
        settings,
        idle_timeout=min(settings.idle_timeout, _LONGEST_IDLE),
        chroma_url="",
        vector_cache_size=0 if root.name == "conversations" else settings.vector_cache_size,
    )
