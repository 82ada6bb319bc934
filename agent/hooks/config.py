"""Reads the hooks of the user and of a trusted repository, and chooses those that match an event."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from agent.permissions.trust import HOOK_CONFIG_FILES, is_trusted, read_repository_configs
from indexer.common.errors import McError, describe_error
from indexer.common.folders import app_folder
from indexer.common.text import decode

HookEvent = Literal["PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop"]

_TIMEOUTS = {"PreToolUse": 60, "UserPromptSubmit": 30}  # In seconds.
_DEFAULT_TIMEOUT = 600
_NAME_LIST = re.compile(r"[\w\s|,-]+")  # Any other matcher is a regular expression.
_UNTRUSTED = "This repository's hooks do not run until you allow them with `mc trust`."


class _Handler(msgspec.Struct):
    type: str = "command"
    command: str = ""
    args: list[str] | None = None  # With these, `command` is a program, and no shell reads them.
    timeout: Annotated[float, msgspec.Meta(gt=0)] | None = None
    is_async: bool = msgspec.field(default=False, name="async")
    condition: str = msgspec.field(default="", name="if")


class _Group(msgspec.Struct):
    hooks: list[_Handler]
    matcher: str | None = None


class _Settings(msgspec.Struct, rename="camel"):
    hooks: dict[str, Any] = {}
    disable_all_hooks: bool | None = None


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    command: str
    source: str  # The file that defines it.
    timeout: float
    is_async: bool  # Nothing waits for it, and its result is ignored.
    condition: str  # A rule that the call must match too, such as `Bash(git *)`.

    @property
    def is_from_repository(self) -> bool:
        return self.source in HOOK_CONFIG_FILES

    @property
    def label(self) -> str:
        return f"The {self.event} hook `{' '.join(self.command.split())}`"

    def said(self, text: str) -> str:
        """Attribute a text to the hook. Its command is left out, as it may name what the model must not see."""
        return f"A {self.event} hook said: {text}" if text else f"{self.label} gave no reason."

    def matches(self, name: str, alias: str = "") -> bool:
        """Return whether the matcher covers a name. Only a list of names can match the alias."""
        if self.matcher in ("", "*") or self.event in ("UserPromptSubmit", "Stop"):
            return True
        if _NAME_LIST.fullmatch(self.matcher):
            return bool({name, alias} & set(re.findall(r"[\w-]+", self.matcher)))
        return bool(re.search(self.matcher, name))


@dataclass
class ParsedHooks:
    hooks: list[Hook] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # One for each hook that mc does not support.


def parse_hooks(files: dict[str, bytes]) -> ParsedHooks:
    """Parse settings files. A malformed one raises, because it might hold a hook that blocks something."""
    parsed = ParsedHooks()
    is_disabled = False
    for source, data in files.items():
        try:
            document = msgspec.json.decode(decode(data).text.strip() or "{}", type=dict[str, Any])
            settings = msgspec.convert(document, _Settings, strict=False)
            # Some files list the events at the top level.
            events = settings.hooks or {name: document[name] for name in document if name[:1].isupper()}
            parsed.hooks += _parse_events(events, source, parsed.problems)
        except (msgspec.DecodeError, re.error, RecursionError) as error:
            raise McError(f"The hooks in {source} cannot be read: {error}. Correct or remove them.") from None
        if settings.disable_all_hooks is not None:
            is_disabled = settings.disable_all_hooks
    return ParsedHooks() if is_disabled else parsed


def parse_repository_hooks(configs: dict[str, bytes]) -> ParsedHooks:
    return parse_hooks({name: data for name, data in configs.items() if name in HOOK_CONFIG_FILES})


def _parse_events(events: dict[str, Any], source: str, problems: list[str]) -> Iterator[Hook]:
    known = {event.lower(): event for event in get_args(HookEvent)}
    for name, groups in events.items():
        event = known.get(name.lower())
        if event is None:
            problems.append(f"The {name} hooks in {source} are left out. mc has {', '.join(known.values())}.")
            continue
        for group in msgspec.convert(groups, list[_Group], strict=False):
            matcher = (group.matcher or "").strip()
            re.compile(matcher if matcher != "*" else "")
            for handler in group.hooks:
                if handler.type != "command" or not handler.command.strip():
                    problems.append(f"A {event} hook in {source} is left out, as mc runs only a `command`.")
                    continue
                timeout = handler.timeout or _TIMEOUTS.get(event, _DEFAULT_TIMEOUT)
                command = _command_line(handler)
                yield Hook(event, matcher, command, source, timeout, handler.is_async, handler.condition)


def _command_line(handler: _Handler) -> str:
    if handler.args is None:
        return handler.command
    quoted = shlex.join([handler.command, *handler.args])
    return quoted.replace("${CLAUDE_PROJECT_DIR}", "'\"$CLAUDE_PROJECT_DIR\"'")


class Hooks:
    """The hooks of one session. They are read once, so that no edit by the model can add or remove one."""

    def __init__(self, root: Path | None = None) -> None:
        """Without a root, there are none."""
        self._root = root
        self.started: tuple[str, int] | None = None  # The conversation and archive size at `SessionStart`.

    def for_event(self, event: HookEvent, name: str = "", alias: str = "") -> list[Hook]:
        return [hook for hook in self.parsed.hooks if hook.event == event and hook.matches(name, alias)]

    @cached_property
    def parsed(self) -> ParsedHooks:
        if self._root is None:
            return ParsedHooks()
        file = app_folder("config") / "hooks.json"
        try:
            parsed = parse_hooks({str(file): file.read_bytes()} if file.exists() else {})
            configs = read_repository_configs(self._root)
        except OSError as error:
            raise McError(f"The hooks cannot be read. {describe_error(error)}") from None
        if configs.keys() & HOOK_CONFIG_FILES:
            if is_trusted(self._root, configs):
                parsed.hooks += parse_repository_hooks(configs).hooks
            else:
                parsed.problems.append(_UNTRUSTED)
        return parsed
