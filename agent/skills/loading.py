"""Lists skills in the system prompt, and loads one for `use_skill` or for `/name`."""

import re
from collections.abc import Callable
from typing import Any

from agent import prompts
from agent.conversation.messages import Mask
from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.skills.library import SKILL_FILE, Skill, SkillLibrary
from agent.tools.arguments import Count, ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome
from agent.tools.toolset import Extension
from indexer.common.text import byte_size, pluralize, replace_surrogates

_DESCRIPTION_LENGTHS = (1024, 400, 200, 100, 50, 0)  # The longest at which all skills fit is used.
_FOOTER_BYTES = 100
_MIN_PAGE_BYTES = 200
_FILE_LIST_SHARE = 0.15
_SLASH_COMMAND = re.compile(r"\s*/(\S+)(.*)", re.S)
_ARGUMENTS_PLACEHOLDER = re.compile(r"\$ARGUMENTS(?:\[(\d{1,3})\]|\b)")


class SkillArguments(ToolArguments):
    name: str = ""
    file: str = ""
    offset: Count = 0


class UseSkill(Tool[SkillArguments]):
    name = "use_skill"
    description = "Load a skill's instructions, or one of its files. With no name, list the skills."
    arguments = SkillArguments
    effect = Effect.READ
    label = "Skill"

    def __init__(self, skills: SkillLibrary, mask: Mask, requests: Callable[[], list[str]]) -> None:
        self._skills = skills
        self._requests = requests  # The user's, in this conversation.
        self._mask = mask  # Applied before paging, since half of a secret would not be recognised.

    def subject(self, given: dict[str, Any]) -> str:
        return f"{given.get('name') or ''} {given.get('file') or ''}"

    async def run(self, arguments: SkillArguments, context: ToolContext) -> ToolOutcome:
        name = arguments.name.strip().removeprefix("/")
        if not name:
            listed = self._skills.model_invocable()
            text = self._mask("\n".join(f"- {skill.name}: {skill.description}" for skill in listed))
            page = _paginate(text, arguments.offset, context.max_bytes)
            return ToolOutcome(page, pluralize(len(listed), "skill"))
        skill = self._skills.all_skills.get(name)
        if skill is None or not (skill.is_model_invocable or self._was_invoked(name)):
            raise ToolError(f"There is no skill `{name}`. With no name, use_skill lists them.")
        if arguments.file in ("", SKILL_FILE):
            heading = "" if arguments.offset else _format_heading(skill, self._skills, context.max_bytes)
            text = skill.instructions()
        else:
            heading = ""
            text = skill.read_file(arguments.file)
        limit = context.max_bytes - byte_size(heading)
        return ToolOutcome(heading + _paginate(self._mask(text), arguments.offset, limit), "loaded")

    def _was_invoked(self, name: str) -> bool:
        """The model may read on in a hidden skill once the user has run it."""
        return any(request.split()[:1] == [f"/{name}"] for request in self._requests())


def skills_extension(
    skills: SkillLibrary, limit: int, mask: Mask, requests: Callable[[], list[str]]
) -> Extension:
    """Return the `use_skill` tool, and a list of the skills in at most `limit` bytes."""
    if not skills.all_skills:
        return Extension()
    return Extension(
        [UseSkill(skills, mask, requests)], _format_listing(skills.model_invocable(), limit, mask)
    )


def expand_skill_command(skills: SkillLibrary, question: str, limit: int, mask: Mask) -> str:
    """If a question starts with a skill's `/name`, return that skill's instructions within `limit` bytes."""
    command = _SLASH_COMMAND.match(question)
    if not command or command[1] not in skills:
        return ""
    skill = skills[command[1]]
    heading = prompts.SKILL_INVOKED + _format_heading(skill, skills, limit)
    arguments = command[2].strip()
    text = mask(skill.instructions())
    available = limit - byte_size(heading)
    growth = max(byte_size(_substitute_arguments(text, arguments)) - byte_size(text), 0)
    if growth > available // 2:  # Too long to substitute. The request itself has the arguments.
        return heading + _paginate(text, 0, available)
    # Page first, so that the offset stays valid for `use_skill`, which substitutes nothing.
    return heading + _substitute_arguments(_paginate(text, 0, available - growth), arguments)


def _substitute_arguments(text: str, arguments: str) -> str:
    words = dict(enumerate(arguments.split()))
    return _ARGUMENTS_PLACEHOLDER.sub(
        lambda found: words.get(int(found[1]), "") if found[1] else arguments, text
    )


def _format_listing(skills: list[Skill], limit: int, mask: Mask) -> str:
    if not skills:
        return ""
    masked = [(skill.name, mask(skill.description)) for skill in skills]
    for length in _DESCRIPTION_LENGTHS:
        entries = [_format_entry(name, description, length) for name, description in masked]
        text = "\n".join([prompts.SKILLS, *entries])
        if byte_size(text) <= limit:
            return text
    more = f"Of {len(skills)} in all. With no name, use_skill lists them."
    kept, _, _ = text.encode()[: max(limit - len(more) - 1, 0)].decode(errors="ignore").rpartition("\n")
    return f"{kept or prompts.SKILLS}\n{more}"


def _format_entry(name: str, description: str, length: int) -> str:
    if not (length and description):
        return f"- {name}"
    return f"- {name}: {description[:length]}{'...' if len(description) > length else ''}"


def _format_heading(skill: Skill, skills: SkillLibrary, limit: int) -> str:
    is_inside = skill.folder.is_relative_to(skills.root)
    directory = replace_surrogates(str(skill.folder.relative_to(skills.root) if is_inside else skill.folder))
    heading = f"[mc] The skill `{skill.name}` is in {directory}/."
    if files := ", ".join(skill.other_files()):
        max_chars = int(limit * _FILE_LIST_SHARE)
        named = files if len(files) <= max_chars else files[:max_chars].rpartition(", ")[0] + ", ..."
        heading += f" use_skill with `file` reads its other files: {named}."
    return f"{heading}\n\n"


def _paginate(text: str, offset: int, limit: int) -> str:
    """Return up to `limit` bytes from character `offset`, in whole lines if possible, and the next offset."""
    rest = text[offset:]
    if byte_size(rest) <= limit:
        return rest or "There is no more text."
    page = rest.encode()[: max(limit - _FOOTER_BYTES, _MIN_PAGE_BYTES)].decode(errors="ignore")
    page = page[: page.rfind("\n") + 1] or page
    return f"{page}\n[mc] There is more. To continue, call use_skill with offset={offset + len(page)}."
