"""What a shell is offered at a Tab."""

import json
import os
import shlex

import pexpect
import pytest

from indexer.common.folders import indexes_folder
from tests.support.repo import MC, Repo


def offered(repo, line):
    """The candidates for the last word of `line`, asked for as bash's script asks."""
    words = ["mc", *line.split(" ")]
    request = {"COMP_WORDS": "\n".join(words), "COMP_CWORD": str(len(words) - 1)}
    done = repo.mc(env={"_MC_COMPLETE": "complete_bash", **request})
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize(
    ("line", "candidates"),
    [
        ("s", ["search", "symbol", "status", "stop", "sources"]),
        ("ask --re", ["--resume", "--read-only"]),
        ("search fee --mode k", ["keyword"]),
        ("config max_", ["max_output_tokens", "max_steps", "max_commits", "max_file_size"]),
        ("config --unset bu", ["budget"]),
        ("config budget ", []),
        ("config model open", ["openai:", "openrouter:"]),
        ("sources ", ["add", "remove"]),
        ("search fee --source co", ["commits", "conversations"]),
        ("auth d", ["deepseek"]),
        ("chat -m ol", ["ollama:", "ollama:NAME"]),
        ("acp --model l", ["llamacpp:", "lmstudio:"]),
        ("-C nope history ", []),
    ],
)
def test_commands_options_settings_and_providers(repo, line, candidates):
    assert offered(repo, line) == candidates
    assert not indexes_folder().exists()


def test_conversations_of_the_folder_that_the_line_names(repo, model, tmp_path):
    model.says("Hello.")
    conversation = json.loads(repo.mc("ask", "--json", "hi").stdout.splitlines()[-1])["conversation"]
    repo.mc("stop")
    for line in ("history ", "history --delete ", "history --delete A ", f"chat --resume {conversation[:2]}"):
        assert offered(repo, line) == [conversation]
    elsewhere = Repo(tmp_path / "elsewhere")
    assert offered(elsewhere, "history ") == []
    assert offered(elsewhere, "-C ../project ask --resume ") == [conversation]
    assert repo.json("status")["pid"] is None


def test_installed_completion_works_in_bash(repo, tmp_path):
    program = tmp_path / "bin/mc"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(MC)} "$@"\n')
    program.chmod(0o755)
    path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"HOME": str(tmp_path), "PATH": path, "TERM": "dumb"}
    with pexpect.spawn("bash", ["--norc"], cwd=repo.root, env=environment, timeout=120) as shell:
        shell.sendline("mc --install-completion && . ~/.bashrc && echo ready $?")
        shell.expect("ready 0")
        shell.send("mc config max_st\t\r")
        shell.expect("max_steps = 30")
