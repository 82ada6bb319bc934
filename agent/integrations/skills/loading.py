"""How a skill reaches the model: named in the system prompt, then loaded by `use_skill` or by `/name`."""

import re
from typing import Any

from agent import prompts
from agent.conversation.messages import Mask
from agent.errors import ToolError
from agent.integrations.offer import Offer
from agent.integrations.skills.library import Skills
from agent.integrations.skills.skill import SKILL_FILE, Skill
from agent.permissions.effects import Effect
from agent.sizes import byte_size
from agent.tools.arguments import Count, ToolArguments
from agent.tools.base import Result, Tool, ToolContext
from indexer.common.text import pluralize, replace_surrogates

_DESCRIPTION_LENGTHS = (1024, 400, 200, 100, 50, 0)  # The longest at which all skills fit is used.
_NOTE_SIZE = 100  # Bytes.
_LEAST_PAGE = 200
_FILES_SHARE = 0.15
_COMMAND = re.compile(r"\s*/(\S+)(.*)", re.S)
_ARGUMENTS = re.compile(r"\$ARGUMENTS(?:\[(\d{1,3})\]|\b)")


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

    def __init__(self, skills: Skills, mask: Mask) -> None:
        self._skills = skills
        self._mask = mask  # Before a text is cut: half of a secret would not be recognised.

    def subject(self, given: dict[str, Any]) -> str:
        return f"{given.get('name') or ''} {given.get('file') or ''}"

    async def run(self, arguments: SkillArguments, context: ToolContext) -> Result:
        name = arguments.name.strip().removeprefix("/")
        if not name:
            listed = self._skills.for_model()
            text = self._mask("\n".join(f"- {skill.name}: {skill.description}" for skill in listed))
            return Result(_page(text, arguments.offset, context.max_bytes), pluralize(len(listed), "skill"))
        skill = self._skills.every.get(name)
        if skill is None:
            raise ToolError(f"There is no skill `{name}`. With no name, use_skill lists them.")
        if arguments.file in ("", SKILL_FILE):
            heading = "" if arguments.offset else _heading(skill, self._skills, context.max_bytes)
            text = skill.instructions()
        else:
            heading = ""
            text = skill.text_of(arguments.file)
        limit = context.max_bytes - byte_size(heading)
        return Result(heading + _page(self._mask(text), arguments.offset, limit), "loaded")


def offer_skills(skills: Skills, limit: int, mask: Mask) -> Offer:
    """The tool, and a list of at most `limit` bytes."""
    if not skills.every:
        return Offer()
    listed = skills.for_model()
    return Offer([UseSkill(skills, mask)], _listing(listed, limit, mask) if listed else "")


def invoked_instructions(skills: Skills, question: str, limit: int, mask: Mask) -> str:
    """For a question that starts with a skill's `/name`, that skill within `limit` bytes. Else nothing."""
    command = _COMMAND.match(question)
    if not command or command[1] not in skills:
        return ""
    skill = skills[command[1]]
    heading = prompts.SKILL_INVOKED + _heading(skill, skills, limit)
    arguments = command[2].strip()
    text = mask(skill.instructions())
    room = limit - byte_size(heading)
    growth = max(byte_size(_filled(text, arguments)) - byte_size(text), 0)
    if growth > room // 2:  # The request itself has the arguments.
        return heading + _page(text, 0, room)
    # It is cut first, so that the offset of the rest holds for `use_skill`, which fills in nothing.
    return heading + _filled(_page(text, 0, room - growth), arguments)


def _filled(text: str, arguments: str) -> str:
    words = dict(enumerate(arguments.split()))
    return _ARGUMENTS.sub(lambda found: words.get(int(found[1]), "") if found[1] else arguments, text)


def _listing(skills: list[Skill], limit: int, mask: Mask) -> str:
    masked = [(skill.name, mask(skill.description)) for skill in skills]
    for length in _DESCRIPTION_LENGTHS:
        text = "\n".join(
            [prompts.SKILLS, *(_line(name, description, length) for name, description in masked)]
        )
        if byte_size(text) <= limit:
            return text
    more = f"Of {len(skills)} in all. With no name, use_skill lists them."
    kept, _, _ = text.encode()[: max(limit - len(more) - 1, 0)].decode(errors="ignore").rpartition("\n")
    return f"{kept or prompts.SKILLS}\n{more}"


def _line(name: str, description: str, length: int) -> str:
    if not (length and description):
        return f"- {name}"
    return f"- {name}: {description[:length]}{'...' if len(description) > length else ''}"


def _heading(skill: Skill, skills: Skills, limit: int) -> str:
    is_inside = skill.folder.is_relative_to(skills.root)
    place = replace_surrogates(str(skill.folder.relative_to(skills.root) if is_inside else skill.folder))
    heading = f"[mc] The skill `{skill.name}` is in {place}/."
    if files := ", ".join(skill.other_files()):
        most = int(limit * _FILES_SHARE)
        named = files if len(files) <= most else files[:most].rpartition(", ")[0] + ", ..."
        heading += f" use_skill with `file` reads its other files: {named}."
    return f"{heading}\n\n"


def _page(text: str, offset: int, limit: int) -> str:
    """The text from the character at `offset`, cut between lines where it can be, and how to get the rest."""
    rest = text[offset:]
    if byte_size(rest) <= limit:
        return rest or "There is no more text."
    page = rest.encode()[: max(limit - _NOTE_SIZE, _LEAST_PAGE)].decode(errors="ignore")
    page = page[: page.rfind("\n") + 1] or page
    return f"{page}\n[mc] There is more. To read on, call use_skill with offset={offset + len(page)}."
