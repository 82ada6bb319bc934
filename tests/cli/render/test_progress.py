"""Progress and notices, at a terminal and in a pipe."""

import sys

import pytest

from cli.render import progress
from indexer.protocol import BuildProgress, ServiceNotice

UPDATES = [
    BuildProgress("loading", 0, 0),
    BuildProgress("download", 1_000_000, 9_000_000),
    BuildProgress("download", 2_000_000, 9_000_000),
    ServiceNotice("[bold]a.py\x1b[2J is large"),
    BuildProgress("vectors", 4, 1200, 250),
    BuildProgress("vectors", 5, 1200, 240),
]


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_BAR_DELAY_SECONDS", -1)

    def show():
        view = progress.ProgressView()
        for update in UPDATES:
            view(update)
        view.close()
        return capsys.readouterr().err

    return show


def test_a_pipe_gets_notices_and_one_line_for_each_long_wait(shown):
    assert shown().splitlines() == [
        "Downloading the embedding model. This happens once.",
        "[bold]a.py␛[2J is large",
        "Embedding: 4 min left.",
    ]


def test_a_terminal_gets_a_bar_for_each_stage(shown, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    screen = shown()
    for text in (
        "Downloading the model",
        "done",
        "Embedding chunks",
        "5/1,200, 4 min left",
        "[bold]a.py␛[2J is large",
    ):
        assert text in screen
