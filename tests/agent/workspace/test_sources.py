"""The tools' `source`, and the hints that lead to one."""

import sys

import pytest

from agent.context.dependency_hints import traceback_hint
from indexer.common.folders import sources_folder
from indexer.common.secrets.masking import MASK
from indexer.common.source_names import add_source
from tests.support.model import call, count_tokens
from tests.support.packages import SITE, install_node, install_web_stack
from tests.support.repo import Repo
from tests.support.secrets import PASSWORD


def test_a_small_model_finds_reads_and_cites_a_dependency(repo, model, start_agent):
    install_web_stack(repo)
    repo.write(".cursor/rules/python.mdc", "---\nglobs: *.py\n---\nUse tabs.\n")
    model.says(call("read_file", symbol="Router.redirect_slashes", source="dependencies"))
    model.says(call("search_code", query="frame too large", path="dependencies:wire", limit=1))
    model.says(
        "dependencies:webkit/routing.py:2-3, wire/framing.py:5, but not dependencies:webkit/routing.py:1."
    )
    done = start_agent(context_window=4000, budget=0).ask("how are slashes handled?")
    read, found = model.results()
    assert read.startswith("dependencies:webkit/routing.py:2-3 Router.redirect_slashes\n2\t")
    assert found.startswith("dependencies:wire/framing.py:1-5")
    assert [(cited["source"], cited["path"], cited["verified"]) for cited in done.citations] == [
        ("dependencies", "webkit/routing.py", True),
        ("dependencies", "wire/framing.py", True),
        ("dependencies", "webkit/routing.py", False),
    ]
    assert done.citations[0]["file"] == str(repo.root / SITE / "webkit/routing.py")
    assert "Use tabs" not in model.text() and max(map(count_tokens, model.requests)) < 4000


def test_a_name_or_a_traceback_says_where_to_look_and_stores_nothing(repo, agent):
    install_web_stack(repo)
    hint = 'dependencies:webkit/routing.py:1 (webkit 1.2). Call again with source="dependencies".'
    assert hint in agent.use("find_symbol", name="Router").text
    assert hint in agent.use("read_file", symbol="Router").text
    assert "dependency" not in agent.use("find_symbol", name="router").text
    failed = agent.run(f"PYTHONPATH={SITE} {sys.executable} -c 'import wire.framing as f; f.split_frames(1)'")
    assert "This failed inside wire 2.0, at dependencies:wire/framing.py:5." in failed.text
    assert "frame too large" in agent.use("read_file", path="dependencies:wire/framing.py").text
    assert not sources_folder().exists()


def test_a_pasted_traceback_of_another_machine_leads_to_the_installed_file(repo, model, start_agent):
    install_web_stack(repo)
    model.says("Done.")
    frame = '  File "/usr/local/lib/python3.12/site-packages/wire/framing.py", line 5, in split_frames'
    start_agent(budget=0).ask("why?", attached=f'  File "/srv/app.py", line 3\n{frame}\nValueError')
    assert "at dependencies:wire/framing.py:5" in model.text()


@pytest.mark.parametrize(
    ("output", "place"),
    [
        (
            "Error\n    at parse (/app/node_modules/kit/index.js:7:3)\n    at main (/app/app.js:2:1)",
            "kit/index.js:7",
        ),
        ("Error\n    at test (/app/app.js:2:1)\n    at run (/app/node_modules/kit/index.js:7:3)", None),
        (f"{SITE}/wire/framing.py:5: in run\napp.py:3: AssertionError", None),
        (f"app.py:3: AssertionError\n{SITE}/wire/framing.py:1: DeprecationWarning: old", None),
        (f"app.py:3: in test\n{SITE}/wire/framing.py:5: ValueError", "wire/framing.py:5"),
    ],
)
def test_only_the_innermost_frame_gives_a_hint(repo, agent, output, place):
    install_web_stack(repo)
    install_node(repo, "kit", "1.0.0", {"index.js": ""})
    hint = traceback_hint(output, agent.agent.session.workspace.files.sources)
    assert f"dependencies:{place}" in hint if place else not hint


def test_another_repository_is_read_masked_followed_and_never_written(repo, tmp_path, model, start_agent):
    other = Repo(tmp_path / "billing")
    other.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    other.write("db.py", f"LOGIN = '{PASSWORD}'\nPOOL = 1\n")
    (other.root / "link.py").symlink_to(".env")
    repo.write("db.py", "OWN = 1\n")
    (repo.root / "billing:db.py").symlink_to(other.root / ".env")
    add_source(repo.root, other.root)

    def change(_):
        other.write("db.py", f"LOGIN = '{PASSWORD}'\nPOOL = 2\n")
        return [
            call("read_file", path=".env", source="billing"),
            call("read_file", path="billing:link.py"),
            call("read_file", path="../project/db.py", source="billing"),
            call("read_file", path="db.py", source="bank"),
            call("write_file", path="billing:new.py", content="x"),
            call("edit_file", path="billing:db.py", old_text="POOL", new_text="x"),
            call("edit_file", path="db.py", source="billing", old_text="POOL", new_text="x"),
        ]

    model.says(call("read_file", path="db.py", source="billing"), change, "See billing:db.py:2 and db.py:1.")
    done = start_agent(budget=0).ask("how large is the pool?")
    read, *refusals = model.results()
    assert read == f"1\tLOGIN = '{MASK}'\n2\tPOOL = 1" and PASSWORD not in model.text()
    reasons = [
        "access is blocked",
        "access is blocked",
        "outside",
        "no source `bank`",
        *["can only be searched"] * 2,
        "unknown argument",
    ]
    assert all(reason in refusal for reason, refusal in zip(reasons, refusals, strict=True))
    assert "billing:db.py changed on disk" in model.text() and "as source: billing." in model.text()
    assert [citation["verified"] for citation in done.citations] == [True, False] and not done.changed
