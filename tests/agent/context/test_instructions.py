from tests.support.model import call


def test_instructions_apply_where_they_govern(repo, model, start_agent, home, tmp_path):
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
    start_agent(budget=1).ask("go")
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
    start_agent().ask("remember these")
    assert (home / "data/notes/user.md").read_text() == "- Terse.\n"
    (home / "data/notes/user.md").write_text("- Edited by the user.\n")
    start_agent().ask("anything")
    assert "- Tests use make check." in model.text() and "Edited by the user" in model.text()
