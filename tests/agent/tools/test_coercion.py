import pytest

from agent.tools.arguments import coerce_arguments

LIST = {"type": "array"}
OPTIONAL_NUMBER = {"anyOf": [{"type": "integer"}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("schema", "given", "meant"),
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
def test_one_plain_meaning_is_taken(schema, given, meant):
    found = coerce_arguments({"x": given}, {"properties": {"x": schema}})["x"]
    assert (found, type(found)) == (meant, type(meant))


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
def test_anything_else_stays(schema, given):
    assert coerce_arguments({"x": given}, {"properties": {"x": schema}})["x"] is given
