import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.context.instructions import (
    cursor_rule_text,
    fit_instructions,
    global_instructions,
    instructions_for,
)
from agent.permissions.trust import grant_trust
from tests.support.model import call


def test_instructions_apply_to_their_own_folders(repo, model, start_agent, home, tmp_path):
    (home / "config").mkdir(parents=True)
    (home / "config/AGENTS.md").write_text("PERSONAL")
    repo.write("Agents.MD", "ROOT_RULE".encode("utf-16"))
    repo.write(".cursorrules", "CURSOR_RULE")
    repo.write(".cursor/rules/all.mdc", "---\r\nalwaysApply: true\r\n---\r\nALWAYS_RULE")
    repo.write(".cursor/rules/ts.mdc", "---\nglobs: *.py, **/*.{ts,tsx}\n---\nGLOB_RULE")
    repo.write("web/CLAUDE.md", "WEB_RULE")
    repo.write("api/AGENTS.md", "API_RULE")
    repo.write("web/src/a.ts", "let a")
    (tmp_path / "outside").write_text("OUTSIDE")
    (repo.root / "CLAUDE.md").symlink_to(tmp_path / "outside")
    model.says(call("read_file", path="web/src/a.ts"), call("read_file", path="web/src/a.ts"), "Done.")
    start_agent(budget=0).ask("go")
    rules = [
        "PERSONAL",
        "ROOT_RULE",
        "CURSOR_RULE",
        "ALWAYS_RULE",
        "GLOB_RULE",
        "WEB_RULE",
        "API_RULE",
        "OUTSIDE",
    ]
    assert [model.text(0).count(rule) for rule in rules] == [1, 1, 1, 1, 0, 0, 0, 0]
    assert [model.text(2).count(rule) for rule in rules] == [1, 1, 1, 1, 1, 1, 0, 0]


def test_notes_are_plain_files_that_later_conversations_get(repo, model, start_agent, home):
    model.says(
        [call("remember", note="Tests use\nmake check."), call("remember", note="Terse.", scope="user")],
        "Ok.",
    )
    model.says("Yes.")
    start_agent(budget=0).ask("remember these")
    assert (home / "data/notes/user.md").read_text() == "- Terse.\n"
    (home / "data/notes/user.md").write_text("- Edited by the user.\n")
    start_agent(budget=0).ask("anything")
    assert "- Tests use make check." in model.text() and "Edited by the user" in model.text()


def handbook(sections=40):
    """About 500 bytes for each section."""
    rules = "".join(f"Rule {rule} says to keep things tidy at all times.\n" for rule in range(10))
    return "".join(f"## Topic {number}\n{rules}```sh\n# a comment\n```\n" for number in range(sections))


def warnings_of(agent):
    return [event.message for event in agent.of_type("notice") if "has room for only" in event.message]


def test_20_kb_of_instructions_go_whole_into_a_large_window(repo, model, start_agent):
    repo.write("AGENTS.md", handbook())
    model.says("Done.")
    agent = start_agent(context_window=64_000, budget=0)
    agent.ask("go")
    assert handbook().strip() in model.text() and not warnings_of(agent)


@pytest.mark.parametrize(
    ("path", "opening"),
    [
        ("AGENTS.md", ""),
        ("CLAUDE.md", "\r\n\r\n"),
        (".cursor/rules/all.mdc", "---\nalwaysApply: true\n---\n"),
        ("web/AGENTS.md", ""),
    ],
)
def test_long_instructions_give_their_head_and_the_headings_left_out(repo, model, start_agent, path, opening):
    lines = repo.write(path, opening + handbook()).read_text().splitlines()
    repo.write("web/a.ts", "let a")
    model.says(call("read_file", path="web/a.ts"), "Done.", "Again.")
    agent = start_agent(context_window=16_000, budget=0)
    agent.ask("go")
    head, cut, index = re.search(
        rf"ollow {path}:\n(.*?)\n\[mc\] Lines (\d+)-{len(lines)} of {path} are left out[^\n]*((?:\n\d+\t[^\n]*)+)",
        model.text(),
        re.S,
    ).groups()
    assert head == "\n".join(lines[: int(cut) - 1]).removeprefix(opening.replace("\r", ""))
    left_out = [
        f"{at}\t{line}" for at, line in enumerate(lines, 1) if at >= int(cut) and line.startswith("## ")
    ]
    assert index.strip().split("\n") == left_out
    assert [path in warning for warning in warnings_of(agent)] == [True]
    agent.ask("more")
    assert not warnings_of(agent)


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from(["# A", "### 规则", "Title", "===", "```", "", "word " * 90])),
    st.integers(200, 900),
)
def test_shortened_instructions_stay_within_their_limit(tmp_path, lines, limit):
    text = "\n".join(lines).strip()
    (tmp_path / "AGENTS.md").write_text(text)
    for name in ("AGENTS.md", "notes about the user"):
        warnings = []
        fitted = fit_instructions(tmp_path, name, text, limit, warnings.append)
        assert len(fitted.encode()) <= limit
        assert bool(warnings) == (fitted != text)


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
    assert [cursor_rule_text(rule, path) for path in ("web/a.tsx", "a.go", None)] == ["BODY", "", ""]


@pytest.mark.parametrize("value", ["true", "True", '"true"', "true  # Everywhere."])
def test_a_rule_that_always_applies(value):
    assert cursor_rule_text(f"---\nglobs: *.py\nalwaysApply: {value}\n---\nBODY", None) == "BODY"


@pytest.mark.parametrize("written", ["Style: tests", '"Style: tests"', ">\n  Style:\n  tests"])
def test_a_rule_with_only_a_description_is_pointed_to(written):
    rule = f"---\ndescription: {written}\nglobs:\n---\nBODY"
    assert cursor_rule_text(rule, None) == "Read this file when it applies: Style: tests"


@pytest.mark.parametrize(
    "front_matter", ["[" * 1000, "just words", "a: !!python/name:os.system", "\t\0"], ids=len
)
def test_front_matter_that_says_nothing_applies_nowhere(front_matter):
    assert cursor_rule_text(f"---\n{front_matter}\n---\nBODY", "a.py") == ""


def test_claude_codes_files_are_read_with_their_imports(repo, model, start_agent):
    repo.write(
        "CLAUDE.md", "@docs/style.md\nSee @docs/my\\ tests.md, ask @ann or a@b.md.\n`@b.md`\n```\n@b.md\n```"
    )
    repo.write("docs/style.md", "STYLE @../CLAUDE.md (@nested.md#part)".encode("utf-16"))
    repo.write("docs/nested.md", "NESTED")
    repo.write("docs/my tests.md", "SPACED")
    repo.write("b.md", "QUOTED")
    repo.write(".claude/CLAUDE.md", "SHARED")
    repo.write("CLAUDE.local.md", "LOCAL")
    repo.write(".claude/rules/team/all.md", "---\ndescription: Any\n---\nEVERYWHERE")
    repo.write(".claude/rules/ts.md", '---\npaths:\n  - "web/**/*.{ts,tsx}"\n---\nSCOPED')
    (repo.root / ".claude/rules/loop").symlink_to(".")
    repo.write("web/a.ts", "let a")
    model.says(call("read_file", path="web/a.ts"), "Done.")
    start_agent(budget=0).ask("go")
    rules = ["STYLE", "NESTED", "SPACED", "SHARED", "LOCAL", "EVERYWHERE", "SCOPED", "QUOTED"]
    assert [model.text(0).count(rule) for rule in rules] == [1, 1, 1, 1, 1, 1, 0, 0]
    assert [model.text(1).count(rule) for rule in rules] == [1, 1, 1, 1, 1, 1, 1, 0]


def test_an_override_replaces_agents_md_and_imports_stop_after_five_hops(repo):
    repo.write("web/AGENTS.md", "Replaced.")
    repo.write("web/AGENTS.override.md", "@1.md")
    for number in range(1, 8):
        repo.write(f"web/{number}.md", f"@{number + 1}.md")
    expected = ["web/AGENTS.override.md", *(f"web/{number}.md" for number in range(1, 6))]
    assert list(instructions_for(repo.root, "web/a.ts", pytest.fail)) == expected


def test_only_a_trusted_repository_reaches_outside_and_only_for_markdown(repo, user_home):
    for name in ("team.md", "mine.md", "rules/a.md", "diary.txt", ".netrc"):
        (user_home / name).parent.mkdir(exist_ok=True)
        (user_home / name).write_text(f"OUTSIDE {name}")
    repo.write(".env", "OUTSIDE env")
    (repo.root / "AGENTS.md").symlink_to(user_home / "team.md")
    (repo.root / ".cursorrules").symlink_to(user_home / "diary.txt")
    repo.write(".claude/CLAUDE.md", "@~/mine.md @~/.netrc @../.env @../.git/HEAD")
    (repo.root / ".claude/rules").symlink_to(user_home / "rules")
    warnings = []
    assert list(global_instructions(repo.root, warnings.append)) == [".claude/CLAUDE.md"]
    assert (len(warnings), sum("`mc trust`" in warning for warning in warnings)) == (7, 3)
    grant_trust(repo.root, {})
    sent = [text for text in global_instructions(repo.root, warnings.append).values() if "OUTSIDE" in text]
    assert sent == ["OUTSIDE mine.md", "OUTSIDE team.md", "OUTSIDE rules/a.md"]


def test_the_users_own_instructions_import_from_anywhere_and_notes_from_nowhere(repo, home, user_home):
    for name, text in (("config/AGENTS.md", "@~/a.txt"), ("data/notes/user.md", "@~/b.md")):
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    (user_home / "a.txt").write_text("FIRST")
    (user_home / "b.md").write_text("SECOND")
    assert list(global_instructions(repo.root, pytest.fail).values()) == ["@~/a.txt", "FIRST", "@~/b.md"]


def test_the_user_is_told_once_of_a_link_that_is_not_followed(repo, model, start_agent, tmp_path):
    (tmp_path / "team.md").write_text("OUTSIDE")
    (repo.root / "AGENTS.md").symlink_to(tmp_path / "team.md")
    repo.write("a.ts", "let a")
    model.says(call("read_file", path="a.ts"), "Done.")
    agent = start_agent(budget=0)
    agent.ask("go")
    assert sum("AGENTS.md are left out" in event.message for event in agent.of_type("notice")) == 1
    assert "OUTSIDE" not in model.text()
