"""A tool call that a model wrote out as text, because its server did not parse it.

It is never run: text may be an example, or a quotation from a file.
"""

import re
from collections.abc import Collection

_FENCE = re.compile(r"^ *```.*?(?:^ *```|\Z)", re.M | re.S)
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_LAST_FENCE = re.compile(r"```\w*\n((?:(?!```).)*)```\s*\Z", re.S)
_MARKERS = r"<[^<>\s]{0,12}(tool.?call|function.?call|tool.?use)[^<>\n]{0,20}>\s*([<\[{]|\w+\s*[<({]|\Z)|\[TOOL_CALLS\]"


def is_written_call(answer: str, tool_names: Collection[str]) -> bool:
    """Code in an answer is taken for an example, unless it ends the answer and calls a tool on offer."""
    tool = "(" + "|".join(map(re.escape, tool_names)) + ")"
    name = rf'"(name|tool)":\s*"{tool}"'
    as_json = rf'{name},\s*"(arguments|parameters|args|input)"|"arguments":.{{0,500}}{name}'
    as_tag = rf'<[^<>\n]{{0,20}}(function|invoke)[ =]+(name=)?"?{tool}\b|<{tool}>|to=functions\.{tool}'
    alone = rf"\A\s*(\[|print\()?(\w*api\.)?{tool}\(\s*(\w+=|\{{).*\)\]?\s*\Z"
    a_call = re.compile("|".join([as_json, as_tag, alone]), re.S)
    prose = _INLINE_CODE.sub("", _FENCE.sub("", answer))
    last_fence = _LAST_FENCE.search(answer)
    return bool(
        re.search(_MARKERS, prose) or a_call.search(prose) or (last_fence and a_call.search(last_fence[1]))
    )
