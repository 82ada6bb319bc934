"""Skills: where they are found, and how they reach the model."""

import json
import re

import pytest

from agent.skills.library import SkillLibrary
from indexer.common.secrets.masking import MASK
from tests.support.model import call, count_tokens
from tests.support.secrets import TOKEN


@pytest.fixture(autouse=True)
def no_retrieval(home, monkeypatch):
    monkeypatch.setenv("MC_BUDGET", "0")


def write_skill(folder, description="Does it.", body="Step one.", fields=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\ndescription: {description}\n{fields}---\n{body}\n")
    return folder


def system_prompt(model):
    return model.requests[-1]["messages"][0]["content"]


def results(agent):
    return [event.text for event in agent.of_type("tool_result")]


def test_every_folder_is_read_and_the_users_skill_wins(repo, home, user_home, start_agent, monkeypatch):
    monkeypatch.delenv("MC_SKILL_FOLDERS")
    write_skill(home / "config/skills/a", "config")
    write_skill(user_home / ".agents/skills/b", "user")
    (user_home / ".claude/skills").mkdir(parents=True)
    (user_home / ".claude/skills/c").symlink_to(write_skill(user_home / "dotfiles/c", "linked"))
    write_skill(repo.root / ".agents/skills/b", "repository")
    write_skill(repo.root / ".agents/skills/group/d", "grouped")
    write_skill(repo.root / ".claude/skills/folder", "named", fields="name: e\n")
    (repo.root / ".claude/skills/d").symlink_to("../../.agents/skills/group/d")
    found = {name: skill.description for name, skill in start_agent().agent.session.skills.items()}
    assert found == {"a": "config", "b": "user", "c": "linked", "d": "grouped", "e": "named"}


@pytest.mark.parametrize(
    ("data", "name", "description"),
    [
        ("\ufeff--- \r\nname: pdf\r\ndescription: Reads.\r\n---\r\nBody".encode(), "pdf", "Reads."),
        ("---\ndescription: Café\n---\nBody".encode("utf-16"), "my-skill", "Café"),
        (
            b"---\ndescription: Use when: asked\nargument-hint: [a] [b]\n---\nBody",
            "my-skill",
            "Use when: asked",
        ),
        (b"---\ndescription: >\n  Two\n  lines.\nmetadata:\n  a: b\n---\nBody", "my-skill", "Two lines."),
        (b'---\nname: "a b\\e"\ndescription: "\\e]0;x\\a\\ud800"\n---\nBody', "a-b", "]0;x"),
        (b"---\n---\n# Title\nBody", "my-skill", "Title"),
        (b"Body", "my-skill", "Body"),
    ],
)
def test_a_skill_as_people_save_it(repo, data, name, description):
    repo.write(".claude/skills/my skill/SKILL.md", data)
    (skill,) = SkillLibrary(repo.root, ()).values()
    assert (skill.name, skill.description) == (name, description)
    assert skill.instructions().endswith("Body") and "---" not in skill.instructions()


def test_without_skills_or_servers_nothing_is_said_of_them(model, agent):
    model.says("Done.")
    agent.ask("/tmp/a is missing")
    assert not re.search("skill|mcp|find_tools", json.dumps(model.requests[0]), re.I)


def test_a_skill_is_named_first_and_loaded_on_use_with_its_files(start_agent, model, home, tmp_path):
    folder = write_skill(home / "config/skills/release", "Cuts a release.", f"Read notes/steps.md. {TOKEN}")
    (folder / "notes").mkdir()
    (folder / "notes/steps.md").write_text("Tag it.")
    (folder / ".env").write_text("A=private")
    (tmp_path / "outside").write_text("private")
    (folder / "link").symlink_to(tmp_path / "outside")
    files = ("", "notes/steps.md", ".env", "link", "../../../../outside", "gone", "a\0")
    model.says(
        [call("use_skill", name="release", file=file) for file in files], call("use_skill", name="x"), "Done."
    )
    agent = start_agent()
    agent.ask("ship it")
    assert "- release: Cuts a release." in system_prompt(model) and "steps.md" not in model.text(0)
    loaded, steps, *refused = results(agent)
    assert loaded.endswith(f"Read notes/steps.md. {MASK}") and "notes/steps.md." in loaded.partition("\n")[0]
    assert steps == "Tag it." and all(text.startswith("Error: ") for text in refused)
    assert "private" not in model.text()


def test_a_repositorys_link_cannot_send_a_file_from_elsewhere(repo, start_agent, model, tmp_path):
    (repo.root / ".claude/skills").mkdir(parents=True)
    (repo.root / ".claude/skills/a").symlink_to(write_skill(tmp_path / "elsewhere", "private"))
    repo.write(".env", "private")
    (repo.root / ".claude/skills/b").mkdir()
    (repo.root / ".claude/skills/b/SKILL.md").symlink_to(repo.root / ".env")
    model.says("Done.")
    agent = start_agent()
    agent.ask("/a go")
    assert "private" not in model.text()
    assert len([event for event in agent.of_type("notice") if "A skill is left out" in event.message]) == 2


def test_a_slash_runs_a_skill_and_the_request_stays_the_users_words(repo, model):
    body = "Deploy $ARGUMENTS[0] ($ARGUMENTS). Keep $1. !`touch ran`"
    write_skill(repo.root / ".claude/skills/deploy", "By hand.", body, "disable-model-invocation: true\n")
    write_skill(repo.root / ".claude/skills/lore", "Background.", "Old lore.", "user-invocable: false\n")
    model.says("Done.", "Done.")
    repo.mc("ask", "/deploy web \\1 now")
    assert "Deploy web (web \\1 now). Keep $1." in model.text() and model.text().endswith(
        "/deploy web \\1 now"
    )
    assert "By hand" not in system_prompt(model) and "- lore: Background." in system_prompt(model)
    assert not (repo.root / "ran").exists() and "Deploy web" not in repo.mc("history").stdout
    repo.mc("ask", "--continue", "/lore")
    assert "Deploy web" in model.text() and "Old lore" not in model.text()


def test_many_skills_and_a_long_one_fit_a_small_window(repo, start_agent, model):
    for number in range(200):
        write_skill(repo.root / f".agents/skills/skill-{number}", "Says a lot. " * 50)
    steps = [f"Step {number} for $ARGUMENTS." for number in range(300)]
    write_skill(repo.root / ".agents/skills/long", body="\n".join(steps))

    def read_on(request):
        more = re.search(r"offset=(\d+)", request["messages"][-1]["content"])
        return call("use_skill", name="long", offset=int(more[1])) if more else "Done."

    model.default = lambda request: read_on(request) if request.get("tools") else "A summary."
    agent = start_agent(context_window=4000)
    assert agent.ask("/long me").stop_reason == "complete"
    read = re.findall(r"Step (\d+) for", "\n".join([model.text(0), *results(agent)]))
    assert read == [str(number) for number in range(300)]
    assert "Of 201 in all" in model.text(0)
    assert all(count_tokens(request) < 4000 for request in model.requests)


def test_the_list_is_fixed_for_a_conversation_and_a_new_one_reads_it_again(repo, model, agent):
    write_skill(repo.root / ".agents/skills/first")
    model.default = "Done."
    agent.ask("one")
    write_skill(repo.root / ".agents/skills/second")
    agent.switch_model("scripted")
    agent.ask("two")
    assert "- second" not in system_prompt(model)
    agent.start_over()
    agent.ask("three")
    assert "- second: Does it." in system_prompt(model)


@pytest.mark.parametrize(
    "fields",
    [
        "disable-model-invocation: yes",
        "Disable_Model_Invocation: 'On'  # By hand.",
        "disable-model-invocation:\ttrue\t",
        "disable-model-invocation:true",
        '"disable-model-invocation": true\nargument-hint: [a] [b]',
        "# disable-model-invocation: false\ndisable-model-invocation: true",
        "name: a\n\tdisable-model-invocation: true",
        "description: Use when: asked,\n  and then: more\ndisable-model-invocation: true",
        "description: One line\nthat wraps\ndisable-model-invocation: 1",
        'description: "Never closed\ndisable-model-invocation: true',
    ],
)
def test_a_hidden_skill_stays_hidden_however_that_is_written(repo, fields):
    repo.write(".claude/skills/a/SKILL.md", f"---\n{fields}\n---\nBody")
    skills = SkillLibrary(repo.root, ())
    assert (list(skills), skills.model_invocable(), skills.take_warnings()) == (["a"], [], [])


@pytest.mark.parametrize(
    "fields",
    [
        "disable-model-invocation: ture",
        "disable-model-invocation:",
        "disable-model-invocation = true",
        "description: A\n  disable-model-invocation: true",
        "disable-model-invocation: true\ndisable-model-invocation: false",
        "user-invocable: [a, b]",
        "metadata: {disable-model-invocation: true}",
        "metadata:\n  'disable-model-invocation': true",
    ],
)
def test_a_skill_whose_restriction_is_unclear_is_left_out_with_a_notice(repo, fields):
    file = repo.write(".claude/skills/a/SKILL.md", f"---\n{fields}\n---\nBody")
    skills = SkillLibrary(repo.root, ())
    assert not skills.all_skills and str(file) in skills.take_warnings()[0]


def test_a_skill_whose_restriction_is_not_at_the_top_is_left_out_with_a_notice(repo):
    repo.write(".claude/skills/a/SKILL.md", "<!-- MIT -->\n---\ndisable-model-invocation: true\n---\nBody")
    skills = SkillLibrary(repo.root, ())
    assert not skills.all_skills and "start the file" in skills.take_warnings()[0]


def test_unclosed_front_matter_and_codexs_policy_hide_a_skill_too(repo):
    repo.write(".agents/skills/a/SKILL.md", "---\ndisable-model-invocation: true\nname: a\n\nBody")
    for name, value in (("b", "false"), ("c", "true")):
        write_skill(repo.root / ".agents/skills" / name)
        repo.write(
            f".agents/skills/{name}/agents/openai.yaml", f"policy:\n  allow_implicit_invocation: {value}"
        )
    assert [skill.name for skill in SkillLibrary(repo.root, ()).model_invocable()] == ["c"]


def test_the_model_cannot_load_a_hidden_skill_by_guessing_its_name(repo, model, agent):
    write_skill(
        repo.root / ".claude/skills/deploy", body="Push it.", fields="disable-model-invocation: true\n"
    )
    model.says(call("use_skill", name="deploy"), "Done.")
    agent.ask("deploy")
    assert "There is no skill" in results(agent)[0] and "Push it" not in model.text()
    model.says(call("use_skill", name="deploy"), "Done.")
    agent.ask("/deploy now")
    assert results(agent)[0].endswith("Push it.")
