"""Schema forms that providers are known to refuse."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.mcp.schemas import portable_schema

TEXT = {"type": "string"}
ANY_ARRAY = {"type": "array", "items": {}}


def with_argument(schema, name="a"):
    return {"type": "object", "properties": {name: schema}, "$defs": {"Text": TEXT}}


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"type": "array", "items": {"type": "array"}}, {"type": "array", "items": ANY_ARRAY}),
        ({"type": ["array", "null"]}, {"anyOf": [ANY_ARRAY, {"type": "null"}]}),
        ({"type": "array", "items": [TEXT]}, ANY_ARRAY | {"description": '{"items": [{"type": "string"}]}'}),
        ({"oneOf": [TEXT, {"type": "array"}]}, {"anyOf": [TEXT, ANY_ARRAY]}),
        ({"allOf": [{"$ref": "#/$defs/Text"}], "default": "x"}, TEXT | {"default": "x"}),
        (TEXT | {"pattern": "a+", "description": "A."}, TEXT | {"description": 'A. {"pattern": "a+"}'}),
        ({"type": "integer", "enum": [1]}, {"type": "integer", "description": '{"enum": [1]}'}),
        (TEXT | {"required": True}, TEXT | {"description": '{"required": true}'}),
        ({"properties": {"b": True}, "required": ["b", "c"]}, {"properties": {"b": {}}, "required": ["b"]}),
        (TEXT | {"enum": ["a"], "maxLength": 3}, TEXT | {"enum": ["a"], "maxLength": 3}),
    ],
)
def test_a_refused_form_is_rewritten_and_its_meaning_kept(written, sent):
    assert portable_schema(with_argument(written))["properties"] == {"a": sent}


@pytest.mark.parametrize(
    "schema",
    [
        with_argument(TEXT, name="filter[id]"),
        with_argument({"$ref": "#"}),
        with_argument({"$ref": "#/$defs/Gone"}),
        {"oneOf": [with_argument(TEXT)]},
    ],
)
def test_a_form_with_no_portable_spelling_is_not_sent(schema):
    assert portable_schema(schema) is None


KEYWORDS = st.sampled_from(["type", "items", "properties", "anyOf", "allOf", "$ref", "required", "enum", "a"])
JSON = st.recursive(
    st.sampled_from(["array", "object", "null", "#", "#/items", True, None, 1]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=4),
    max_leaves=12,
)


@given(JSON)
def test_whatever_a_server_sends_every_array_has_items_and_no_reference_is_left(written):
    pending = [portable_schema(with_argument(written)) or {}]
    for schema in pending:
        assert "$ref" not in schema and ("items" in schema) == (schema.get("type") == "array")
        pending += [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
        pending += [schema["items"]] if "items" in schema else []
