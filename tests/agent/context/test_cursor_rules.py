import pytest

from agent.context.instructions import rule_text


@pytest.mark.parametrize(
    "front_matter",
    [
        "globs: *.py, **/*.{ts,tsx}",
        "globs:*.tsx",
        "globs: {web,api}/*.tsx",
        'globs: ["*.py", "*.tsx"]',
        "globs: [*.py, *.tsx]",
        'globs: [\n  "*.py",\n  "*.tsx"\n]',
        "globs:\n  - *.py\n  - '*.tsx'",
        "description: Style: how we write\nglobs: *.tsx\nalwaysApply: false",
        "description: >\n  Two\n  lines\nglobs: *.tsx",
        "description:\nglobs: web/**  # The front end.",
    ],
)
def test_globs_as_cursor_and_people_write_them(front_matter):
    rule = f"---\n{front_matter}\n---\nBODY"
    assert [rule_text(rule, path) for path in ("web/a.tsx", "a.go", None)] == ["BODY", "", ""]


@pytest.mark.parametrize("value", ["true", "True", '"true"', "true  # Everywhere."])
def test_a_rule_that_always_applies(value):
    assert rule_text(f"---\nglobs: *.py\nalwaysApply: {value}\n---\nBODY", None) == "BODY"


@pytest.mark.parametrize("written", ["Style: tests", '"Style: tests"', ">\n  Style:\n  tests"])
def test_a_rule_with_only_a_description_is_pointed_to(written):
    rule = f"---\ndescription: {written}\nglobs:\n---\nBODY"
    assert rule_text(rule, None) == "Read this file when it applies: Style: tests"


@pytest.mark.parametrize(
    "front_matter", ["[" * 5000, "just words", "a: !!python/name:os.system", "\t\0"], ids=len
)
def test_front_matter_that_says_nothing_applies_nowhere(front_matter):
    assert rule_text(f"---\n{front_matter}\n---\nBODY", "a.py") == ""
