"""Judges undo by its three rules. It sees only the disk and what undo reports, and imports nothing of mc.

Every line that anyone writes is unique. A fact is that a line stands in a file, so each action adds and
removes facts, and the oracle remembers who last did so for each.
"""

import os
from collections import defaultdict
from typing import NamedTuple

USER = "the user"


class Broken(AssertionError):
    def __init__(self, rule, detail):
        super().__init__(f"Rule {rule} is broken: {detail}")
        self.rule = rule


class Act(NamedTuple):
    author: str  # A turn's request, or USER.
    by_command: bool = False
    blurred_with: frozenset = frozenset()  # The turns whose commands ran meanwhile, and cannot tell it apart.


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
        self._acts = {}  # For each fact, the acts that flipped it on this branch and are not undone.
        self._committed = {"main": {}}  # The same, as of each branch's last commit.
        self._undone = defaultdict(dict)  # The facts that a turn's undo has flipped, each with its act.
        self._answered = defaultdict(set)  # The facts of a turn that undo has taken back, or given up aloud.
        self._copies = set()

    def note(self, act, before, after):
        for fact in flipped(before, after):
            earlier = self._acts.get(fact, ())
            if earlier and earlier[-1].author in act.blurred_with:  # Its command ended with no trace of it.
                self._answered[earlier[-1].author].add(fact)
            self._acts[fact] = (*earlier, act)

    def commit(self, branch):
        self._committed[branch] = dict(self._acts)

    def branch(self, new, old):
        self._committed[new] = self._committed[old]

    def switch(self, branch, unrecorded):
        """What the commands of `unrecorded` turns did goes into a commit before mc has seen it."""
        for turn in unrecorded:
            self._answered[turn].update(fact for fact, act in self._standing(turn) if act.by_command)
        ignored = {fact: acts for fact, acts in self._acts.items() if self._is_ignored(fact[0])}
        tracked = {
            fact: acts for fact, acts in self._committed[branch].items() if not self._is_ignored(fact[0])
        }
        self._acts = tracked | ignored

    def check_nothing_is_lost(self, before, after, copies):
        """Rule 1: each version of a file that undo displaced is still in the tree, or among the copies."""
        self._copies |= {data for path, data in before.items() if ".mc-" not in path} - set(after.values())
        if lost := self._copies - set(copies.values()):
            raise Broken(1, f"no copy is left of {lost}")

    def check_undo(self, turn, before, after):
        """Rule 2: undo flips a fact only if this turn was the last to, or cannot tell that it was not."""
        for fact in sorted(flipped(before, after)):
            *earlier, act = self._acts.get(fact) or [Act("nobody")]
            while turn not in {act.author, *act.blurred_with} and self._is_round_trip(fact, (*earlier, act)):
                *earlier, act, _ = earlier
            if turn != act.author and turn not in act.blurred_with:
                raise Broken(2, f"the undo of {turn} took back {fact}, which is the work of {act.author}")
            self._acts[fact] = tuple(earlier)
            self._undone[turn][fact] = act
            self._answered[act.author].add(fact)

    def check_redo(self, turn, before, after):
        """Rule 2: redo flips only what undo flipped."""
        for fact in sorted(flipped(before, after)):
            if fact not in self._undone[turn]:
                raise Broken(2, f"the redo of {turn} changed {fact}, which its undo had not")
            act = self._undone[turn].pop(fact)
            self._acts[fact] = (
                *self._acts.get(fact, ()),
                act._replace(blurred_with=act.blurred_with | {turn}),
            )

    def check_report(self, report, before, after):
        """Whatever undo displaces, it names. What it names as beyond help is answered for."""
        displaced = {path for path, _ in flipped(before, after) if path in before}
        if unnamed := displaced - {*report.restored, *report.removed}:
            raise Broken(2, f"{unnamed} changed, and the report is silent")
        given_up = {path for path in [*report.ignored, *report.conflicts] if self._is_ignored(path)}
        for fact, acts in self._acts.items():  # Also those that a later turn hides for now.
            if fact[0] in given_up and any(act.author == report.request for act in acts):
                self._answered[report.request].add(fact)

    def check_none_skipped(self, report, later_turns):
        """Rule 3: undo names each turn that it goes past."""
        for turn in later_turns:
            if self._is_owed(turn) and not (report and turn in report.passed_over):
                raise Broken(3, f"{turn} was skipped in silence")

    def check_list(self, turns, listed):
        """Rule 3: a turn whose work is still in the files is on the list."""
        for turn in turns:
            if self._is_owed(turn) and turn not in listed:
                raise Broken(3, f"{turn} is off the list, yet {self._is_owed(turn)} is as it left it")

    def _is_round_trip(self, fact, acts):
        """Commands took an ignored file away and brought it back. Its lines are still their authors'."""
        return self._is_ignored(fact[0]) and len(acts) > 2 and all(act.by_command for act in acts[-2:])

    def _is_owed(self, turn):
        return {fact for fact, _ in self._standing(turn)} - self._answered[turn]

    def _standing(self, turn):
        """The facts that a turn was the last to flip, unless that only reversed what it takes for its own."""
        for fact, acts in self._acts.items():
            own = [act for act in acts if turn == act.author or turn in act.blurred_with]
            if len(own) % 2 and acts[-1].author == turn:
                yield fact, acts[-1]
