import pytest

from tests.support.model import call


def notices_after(command, repo, model, agent, files, lines):
    """Has the model read some files and run a command. Returns what it is sent next."""
    for number in range(files):
        repo.write(f"part_{number}.py", "".join(f"old_name_{line} = {line}\n" for line in range(lines)))
    reads = [call("read_file", path=f"part_{number}.py") for number in range(files)]
    model.says(reads, call("execute_command", command=command), "Done.")
    assert agent.ask("rename it").stop_reason == "complete"
    return model.results()[-1]


@pytest.mark.parametrize("command", ["sed -i.bak s/old_name/new_name/ part_*.py", "rm part_*.py"])
def test_a_command_that_changes_many_shown_files_gets_one_short_notice(repo, model, start_agent, command):
    agent = start_agent(budget=0, context_window=128_000)
    sent = notices_after(command, repo, model, agent, files=15, lines=20)
    assert sent.count("out of date") == 1 and "15 files" in sent and len(sent) < 600
    assert all(f"part_{number}.py" in sent for number in range(15))


def test_a_long_run_of_changed_lines_is_not_quoted(repo, model, start_agent):
    agent = start_agent(budget=0, context_window=128_000)
    sent = notices_after("sed -i.bak s/old_name/new_name/ part_0.py", repo, model, agent, files=1, lines=400)
    assert "Use read_file for the new lines 1-400" in sent and len(sent) < 600
