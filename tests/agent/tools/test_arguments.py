import json
from typing import Literal

import pytest
from pydantic import Field

from agent.errors import ToolError
from agent.tools.arguments import Count, ToolArguments, coerce_arguments
from agent.tools.toolset import BUILTIN_TOOLS


class Sample(ToolArguments):
    title: str
    lines: Count = 5
    whole: bool = False
    side: Literal["left", "right"] | None = None
    tags: list[str] = Field([], description="Any words.")


def test_a_schema_has_only_names_types_and_descriptions():
    assert Sample.short_schema() == {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "lines": {"type": "integer"},
            "whole": {"type": "boolean"},
            "side": {"type": "string", "enum": ["left", "right"]},
            "tags": {"type": "array", "items": {"type": "string"}, "description": "Any words."},
        },
        "required": ["title"],
    }


def test_the_first_ten_tools_stay_short():
    assert len(json.dumps([tool.for_window(4000).spec() for tool in BUILTIN_TOOLS[:10]])) <= 2962


@pytest.mark.parametrize(
    ("given", "lines", "whole"),
    [
        ({"lines": "12", "whole": "true"}, 12, True),
        ({"lines": 12.0, "whole": "False"}, 12, False),
        ({"lines": "12.0", "whole": "TRUE"}, 12, True),
        ({"lines": None, "whole": None, "unknown": None}, 5, False),
    ],
)
def test_quoted_values_and_nulls_are_accepted(given, lines, whole):
    parsed = Sample.parse({"title": "a", **given})
    assert (parsed.lines, parsed.whole) == (lines, whole)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"lines": -1}, "`lines` must be a whole number, 0 or more."),
        ({"lines": 1.5}, "`lines` must be a whole number, 0 or more."),
        ({"lines": "9" * 5000}, "`lines` must be a whole number, 0 or more."),
        ({"whole": "perhaps"}, "`whole` must be true or false."),
        ({"side": "up"}, "`side` must be left or right."),
        ({"title": ["a"]}, "`title` must be a string."),
        ({"title": "\ud83d"}, "`title` holds half of a surrogate pair. Write the character itself."),
        ({"tags": [1]}, "`tags.0`: Input should be a valid string."),
        (
            {"title": None, "name": "a"},
            "unknown argument `name`, missing argument `title`. The arguments are title,",
        ),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_wrong_argument_is_named_with_what_it_must_be(given, expected):
    with pytest.raises(ToolError) as raised:
        Sample.parse({"title": "a", **given})
    assert expected in str(raised.value)


LIST = {"type": "array"}
OPTIONAL_NUMBER = {"anyOf": [{"type": "integer"}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("schema", "given", "expected"),
    [
        ({"type": "string"}, 404, "404"),
        ({"type": "string"}, ["a"], "a"),
        ({"type": "integer"}, ["7"], 7),
        ({"type": "integer"}, "null", None),
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "boolean"}, "True", True),
        (OPTIONAL_NUMBER, "7", 7),
        (LIST, '["a", "b"]', ["a", "b"]),
        (LIST, "a", ["a"]),
        ({"type": "object"}, '{"a": 1}', {"a": 1}),
        ({"type": "object", "properties": {"n": {"type": "integer"}}}, {"n": "1"}, {"n": 1}),
    ],
)
def test_an_unambiguous_value_is_coerced(schema, given, expected):
    found = coerce_arguments({"x": given}, {"properties": {"x": schema}})["x"]
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        ({"type": "string"}, "null"),
        ({"type": "string"}, 1.10),
        ({"type": "string"}, True),
        ({"type": "string"}, ["rm", "-r"]),
        ({"type": "string"}, {"name": "app"}),
        ({"type": "integer"}, 1.5),
        ({"type": ["string", "integer"]}, "7"),
        ({"anyOf": [{"$ref": "#/x"}, {"type": "null"}]}, "none"),
        ({}, "7"),
    ],
)
def test_an_ambiguous_value_is_left_unchanged(schema, given):
    assert coerce_arguments({"x": given}, {"properties": {"x": schema}})["x"] is given
