"""Several calls in one reply, as in edit, edit, test."""

from tests.support.model import assert_calls_are_paired, call


def edit(path, old_text):
    return call("edit_file", path=path, old_text=old_text, new_text="new")


def test_the_command_sees_the_edits_before_it(repo, model, start_agent):
    repo.write("a.txt", "old\n")
    repo.write("b.txt", "old\n")
    model.says(
        [edit("a.txt", "old"), edit("b.txt", "old"), call("execute_command", command="cat ?.txt")], "Done."
    )
    start_agent().ask("go")
    assert "new\nnew\nExit code 0." in model.results()[2]


def test_a_failed_edit_skips_the_commands_after_it_and_nothing_else(repo, model, start_agent):
    repo.write("a.txt", "old\n")
    repo.write("b.txt", "old\n")
    calls = [
        call("execute_command", command="touch before; false"),
        edit("a.txt", "absent"),
        edit("b.txt", "old"),
        call("execute_command", command="touch after"),
        call("read_file", path="a.txt"),
    ]
    model.says(calls, call("execute_command", command="touch later"), "Done.")
    start_agent().ask("go")
    assert [(repo.root / name).exists() for name in ("before", "after", "later")] == [True, False, True]
    assert repo.read("b.txt") == "new\n"
    assert model.results()[3].startswith("Not run, because an edit before it failed.")
    assert "1\told" in model.results()[4]
    assert_calls_are_paired(model.requests[-1])


def test_a_skipped_command_is_no_repeated_failure(repo, model, start_agent):
    repo.write("a.txt", "old\n")
    model.says(
        *([edit("a.txt", f"try {at}"), call("execute_command", command="true")] for at in range(5)), "No."
    )
    assert start_agent().ask("go").stop_reason == "complete"
    assert "failed before" not in model.text()
