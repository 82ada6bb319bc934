"""Checks undo against its three rules. It sees only the disk and what undo reports, and imports nothing of mc.

Every line that anyone writes is unique. A fact is that a file contains a line, so each action adds and
removes facts, and the oracle remembers who last did so for each.
"""

import os
from collections import defaultdict
from typing import NamedTuple

USER = "the user"


class RuleViolation(AssertionError):
    def __init__(self, rule, detail):
        super().__init__(f"Rule {rule} is broken: {detail}")
        self.rule = rule


class Action(NamedTuple):
    author: str  # A turn's request, or USER.
    by_command: bool = False
    concurrent_turns: frozenset = (
        frozenset()
    )  # The turns whose commands ran meanwhile, and cannot tell it apart.


def read_files(root):
    files = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for name in names:
            with open(f"{folder}/{name}", "rb") as file:
                files[f"{folder}/{name}"[len(str(root)) + 1 :]] = file.read()
    return files


def flipped(before, after):
    """The facts that hold in only one of two trees."""
    old, new = (
        {(path, line) for path, data in tree.items() if ".mc-" not in path for line in data.split()}
        for tree in (before, after)
    )
    return old ^ new


class Oracle:
    def __init__(self, is_ignored):
        self._is_ignored = is_ignored
        self._actions = {}  # For each fact, the actions that flipped it on this branch and are not undone.
        self._committed = {"main": {}}  # The same, as of each branch's last commit.
        self._undone = defaultdict(dict)  # The facts that a turn's undo has flipped, each with its action.
        self._resolved = defaultdict(set)  # The facts of a turn that undo has reverted, or reported as lost.
        self._copies = set()

    def note(self, action, before, after):
        for fact in flipped(before, after):
            earlier = self._actions.get(fact, ())
            if (
                earlier and earlier[-1].author in action.concurrent_turns
            ):  # Its command ended with no trace of it.
                self._resolved[earlier[-1].author].add(fact)
            self._actions[fact] = (*earlier, action)

    def commit(self, branch):
        self._committed[branch] = dict(self._actions)

    def branch(self, new, old):
        self._committed[new] = self._committed[old]

    def switch(self, branch, unrecorded):
        """What the commands of `unrecorded` turns did goes into a commit before mc has seen it."""
        for turn in unrecorded:
            self._resolved[turn].update(
                fact for fact, action in self._last_flipped_by(turn) if action.by_command
            )
        ignored = {fact: actions for fact, actions in self._actions.items() if self._is_ignored(fact[0])}
        tracked = {
            fact: actions
            for fact, actions in self._committed[branch].items()
            if not self._is_ignored(fact[0])
        }
        self._actions = tracked | ignored

    def check_nothing_is_lost(self, before, after, copies):
        """Rule 1: each version of a file that undo displaced is still in the tree, or among the copies."""
        self._copies |= {data for path, data in before.items() if ".mc-" not in path} - set(after.values())
        if lost := self._copies - set(copies.values()):
            raise RuleViolation(1, f"no copy is left of {lost}")

    def check_undo(self, turn, before, after):
        """Rule 2: undo flips a fact only if this turn was the last to, or cannot tell that it was not."""
        for fact in sorted(flipped(before, after)):
            *earlier, action = self._actions.get(fact) or [Action("nobody")]
            while turn not in {action.author, *action.concurrent_turns} and self._is_round_trip(
                fact, (*earlier, action)
            ):
                *earlier, action, _ = earlier
            if turn != action.author and turn not in action.concurrent_turns:
                raise RuleViolation(
                    2, f"the undo of {turn} took back {fact}, which is the work of {action.author}"
                )
            self._actions[fact] = tuple(earlier)
            self._undone[turn][fact] = action
            self._resolved[action.author].add(fact)

    def check_redo(self, turn, before, after):
        """Rule 2: redo flips only what undo flipped."""
        for fact in sorted(flipped(before, after)):
            if fact not in self._undone[turn]:
                raise RuleViolation(2, f"the redo of {turn} changed {fact}, which its undo had not")
            action = self._undone[turn].pop(fact)
            self._actions[fact] = (
                *self._actions.get(fact, ()),
                action._replace(concurrent_turns=action.concurrent_turns | {turn}),
            )

    def check_report(self, report, before, after):
        """Whatever undo displaces, it names. What it reports as lost needs no further undo."""
        displaced = {path for path, _ in flipped(before, after) if path in before}
        if unnamed := displaced - {*report.restored, *report.removed}:
            raise RuleViolation(2, f"{unnamed} changed, and the report is silent")
        given_up = {path for path in [*report.ignored, *report.conflicts] if self._is_ignored(path)}
        for fact, actions in self._actions.items():  # Also those that a later turn hides for now.
            if fact[0] in given_up and any(action.author == report.request for action in actions):
                self._resolved[report.request].add(fact)

    def check_none_skipped(self, report, later_turns):
        """Rule 3: undo names each turn that it skips."""
        for turn in later_turns:
            if self._unresolved_facts(turn) and not (report and turn in report.passed_over):
                raise RuleViolation(3, f"{turn} was skipped silently")

    def check_list(self, turns, listed):
        """Rule 3: a turn whose work is still in the files is on the list."""
        for turn in turns:
            if self._unresolved_facts(turn) and turn not in listed:
                raise RuleViolation(
                    3, f"{turn} is off the list, yet {self._unresolved_facts(turn)} is as it left it"
                )

    def _is_round_trip(self, fact, actions):
        """Commands took an ignored file away and brought it back. Its lines are still their authors'."""
        return (
            self._is_ignored(fact[0])
            and len(actions) > 2
            and all(action.by_command for action in actions[-2:])
        )

    def _unresolved_facts(self, turn):
        return {fact for fact, _ in self._last_flipped_by(turn)} - self._resolved[turn]

    def _last_flipped_by(self, turn):
        """The facts that a turn was the last to flip, unless that only reversed what it takes for its own."""
        for fact, actions in self._actions.items():
            own = [action for action in actions if turn == action.author or turn in action.concurrent_turns]
            if len(own) % 2 and actions[-1].author == turn:
                yield fact, actions[-1]
