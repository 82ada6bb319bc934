"""A short run of the simulation, and proof that its oracle notices a product that breaks a rule."""

from collections import Counter

import pytest

from agent.undo import attribution, commands, revert
from agent.undo.journal import Journal
from agent.undo.merge import stored
from agent.undo.revert import Copies, Whereabouts
from tests.support.undo.history import run_history
from tests.support.undo.oracle import Broken

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_no_history_breaks_a_rule(tmp_path):
    tally = sum((run_history(seed, tmp_path / str(seed)) for seed in range(40)), Counter())
    accidents = {"saves", "switches", "kills", "undo failed", "undo killed", "edit failed"}
    assert accidents | {"restored", "conflicts", "redo"} <= tally.keys()


RARE_HISTORIES = {
    "a switch that came back": 59,
    "an edit that failed during another command": 199,
    "a later turn that took back part of a change": 870,
    "two commands that saw one rename": 1641,
    "a redo after an undo that was cut short": 2258,
    "an edit that reverted a running command": 4691,
}


@pytest.mark.parametrize("name", RARE_HISTORIES)
def test_no_rule_is_broken_by(tmp_path, name):
    assert run_history(RARE_HISTORIES[name], tmp_path)["undo"]


def forgetting_all(journal, ids, is_undone, set_undone=Journal.set_undone):
    for turn in journal.turns(commands.Direction.UNDO)[:1]:
        ids = [row for change in journal.changes(turn.id) for row in change.ids]
    set_undone(journal, ids, is_undone)


FAULTS = {
    "keeps no copies": (1, Copies, "keep", lambda *_: None),
    "overwrites later work": (2, revert, "without", lambda journal, one, _: stored(journal, one.before)),
    "claims other turns' changes": (2, attribution, "_unexplained", lambda whole, recorded: [whole]),
    "claims all after a crash": (2, attribution, "_is_witnessed", lambda *_: True),
    "ignores branches": (2, Whereabouts, "_is_another_branch", lambda *_: False),
    "forgets a turn in conflict": (3, Journal, "set_undone", forgetting_all),
    "forgets a killed command": (3, Journal, "save_watch", lambda *_: None),
    "passes over in silence": (3, commands, "replace", lambda report, passed_over: report),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_oracle_catches_a_product_that(tmp_path, monkeypatch, fault):
    rule, *patch = FAULTS[fault]
    monkeypatch.setattr(*patch)
    with pytest.raises(Broken, match=f"Rule {rule}"):
        for seed in range(200):
            print(seed)
            run_history(seed, tmp_path / str(seed))
