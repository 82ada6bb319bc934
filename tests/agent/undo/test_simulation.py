"""Random histories judged by undo's three rules, and proof that the oracle notices a broken rule."""

from collections import Counter

import pytest

from agent.undo import attribution, commands, revert
from agent.undo.branches import BranchChecker
from agent.undo.journal import Journal
from agent.undo.merge import stored_content
from agent.undo.records import Direction
from agent.undo.revert import BackupFolder
from tests.support.undo.oracle import RuleViolation
from tests.support.undo.simulation import run_history

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.mark.parametrize("seed", range(2))
def test_a_history_breaks_no_rule(tmp_path, seed):
    assert run_history(seed, tmp_path)["undo"]


@pytest.mark.slow
def test_no_history_breaks_a_rule(tmp_path):
    counts = sum((run_history(seed, tmp_path / str(seed)) for seed in range(40)), Counter())
    accidents = {"saves", "switches", "kills", "undo failed", "undo killed", "edit failed"}
    assert accidents | {"restored", "conflicts", "redo"} <= counts.keys()


RARE_HISTORIES = {
    "a switch that came back": 59,
    "an edit that failed during another command": 199,
    "a later turn that reverted part of a change": 870,
    "two commands that saw one rename": 1641,
    "a redo after an interrupted undo": 2258,
    "an edit that reverted a running command": 4691,
    "work committed on a new branch after a crash, with no reflog": 20052,
    "a deletion on another branch that the user repeated here": 30925,
    "a command that made and deleted a file that another turn edited": 31626,
}


@pytest.mark.parametrize("name", RARE_HISTORIES)
def test_no_rule_is_broken_by(tmp_path, name):
    assert run_history(RARE_HISTORIES[name], tmp_path)["undo"]


def mark_whole_turn_undone(journal, row_ids, is_undone, set_undone=Journal.set_undone):
    for turn in journal.turns(Direction.UNDO)[:1]:
        row_ids = [row for change in journal.changes(turn.id) for row in change.row_ids]
    set_undone(journal, row_ids, is_undone)


def restore_without_merging(journal, change, current):
    return stored_content(journal, change.before)


# Each bug has the rule that it breaks, and the patch that introduces it.
BUGS = {
    "keeps no copies": (1, BackupFolder, "save", lambda *_: None),
    "overwrites later work": (2, revert, "revert_change", restore_without_merging),
    "claims other turns' changes": (
        2,
        attribution,
        "_without_recorded_changes",
        lambda total, recorded: [total],
    ),
    "claims all after a crash": (2, attribution, "_happened_while_running", lambda *_: True),
    "ignores branches": (2, BranchChecker, "_is_another_branch", lambda *_: False),
    "forgets a turn in conflict": (3, Journal, "set_undone", mark_whole_turn_undone),
    "forgets a killed command": (3, Journal, "save_interval", lambda *_: None),
    "skips a turn silently": (3, commands, "replace", lambda report, passed_over: report),
}


@pytest.mark.parametrize(
    "bug", [bug if bug == "keeps no copies" else pytest.param(bug, marks=pytest.mark.slow) for bug in BUGS]
)
def test_the_oracle_catches_a_product_that(tmp_path, monkeypatch, bug):
    rule, *patch = BUGS[bug]
    monkeypatch.setattr(*patch)
    with pytest.raises(RuleViolation, match=f"Rule {rule}"):
        for seed in range(200):
            run_history(seed, tmp_path / str(seed))
