"""One seeded history: two conversations, a user, git and accidents, with every undo and redo checked."""

import os
import random
import time
from collections import Counter
from dataclasses import dataclass
from unittest.mock import patch

from agent.undo import snapshots
from agent.undo.commands import list_turns
from agent.undo.records import Direction
from tests.support.undo.oracle import USER, Action, Oracle, RuleViolation, flipped, read_files
from tests.support.undo.processes import FAILED, KILLED, Fault, Process
from tests.support.undo.project import Project, is_ignored

_STEPS = 24


@dataclass
class _Turn:
    request: str
    conversation: str
    process: Process
    began: int  # In steps.
    ended: int | None = None
    runs: str | None = None  # "command" during a call, or "job" after it.
    has_open_interval: bool = False  # Its command or job may have made changes that are not recorded yet.


def run_history(seed, folder):
    """Returns how often each event happened. A failure comes with the history's log."""
    rng = random.Random(seed)
    reference_threshold = rng.choice(
        [1, 120, 120, snapshots.MIN_BYTES_FOR_BLOB_REFERENCES]
    )  # The first files have 130 bytes.
    with (
        patch.dict(os.environ, MC_HOME=str(folder / "home"), GIT_CONFIG_GLOBAL=os.devnull),
        patch.object(snapshots, "MIN_BYTES_FOR_BLOB_REFERENCES", reference_threshold),
    ):
        history = _History(folder, rng)
        try:
            history.run()
        except Exception as error:
            error.add_note("\n".join([f"Seed {seed}:", *history.log]))
            raise
        finally:
            for process in history.processes:
                process.kill()
    return history.counts


class _History:
    def __init__(self, folder, rng):
        self.log = []
        self.counts = Counter()
        self.processes = []
        self._rng = rng
        self._data = folder / "home"
        self._branches = ["main"] if rng.random() < 0.5 else []  # The one that is checked out comes first.
        self._project = Project(folder / "root", rng, bool(self._branches), has_crlf=rng.random() < 0.3)
        self._oracle = Oracle(is_ignored)
        self._turns = []
        self._idle = []

    def run(self):
        for _ in range(_STEPS):
            steps = [self._step_of_a_turn, self._save, self._use_git, self._kill, self._undo_or_redo]
            self._rng.choices(steps, [18, 3, 2, 1, 2])[0]()
        for _ in range(3):
            self._undo_or_redo()
        if left := [path for path in self._project.files() if ".mc-" in path]:
            raise AssertionError(f"{left} is left behind")

    def _step_of_a_turn(self):
        conversation = self._rng.choice("AAB")
        turn = next((turn for turn in self._open_turns() if turn.conversation == conversation), None)
        if turn is None:
            turn = _Turn(f"turn {len(self._turns)}", conversation, self._take_process(), len(self.log))
            self._turns.append(turn)
            turn.process.ask("begin_turn", turn.request, conversation)
        step = self._rng.random()
        if turn.runs and step < 0.3:
            self._change(turn)
        elif turn.runs == "command":
            self._use_git(turn) if step < 0.4 else self._end_command(turn)
        elif step < 0.35:
            self._edit(turn)
        elif step < 0.65 or turn.began == len(self.log):
            if self._ask(turn, "begin_command") is None:
                turn.runs = "command"
                turn.has_open_interval = True
                self._change(turn)
        else:
            self._end_turn(turn)

    def _edit(self, turn):
        before = self._project.files()
        self._ask(turn, "edit", *self._project.plan_edit())
        self._oracle.note(Action(turn.request), before, self._project.files())

    def _change(self, turn):
        before = self._project.files()
        author = turn.request if turn else USER
        self._log_event("command changes" if turn else "saves", f"{author} {self._project.change()}")
        running = frozenset(other.request for other in self._open_turns() if other.runs == "command")
        self._oracle.note(Action(author, bool(turn), running), before, self._project.files())

    def _save(self):
        self._change(None)

    def _end_command(self, turn):
        job_runs_on = self._rng.random() < 0.15
        is_recorded = self._ask(turn, "end_command", job_runs_on) is None
        turn.runs = "job" if is_recorded and job_runs_on else None
        turn.has_open_interval = job_runs_on or not is_recorded

    def _end_turn(self, turn):
        if turn.runs == "command":
            self._end_command(turn)
        if turn.ended is None and self._ask(turn, "end_turn") != KILLED:
            turn.ended = len(self.log)
            self._idle.append(turn.process)

    def _kill(self):
        if turns := self._open_turns():
            turn = self._rng.choice(turns)
            time.sleep(self._rng.choice([0, 0.05]))  # With or without time for a heartbeat.
            self._log_event("kills", f"{turn.request} is killed")
            self._discard(turn.process)
            turn.ended = len(self.log)

    def _use_git(self, turn=None):
        if not self._branches:
            return
        current = self._branches[0]
        target = self._rng.choice(["main", "topic"])
        if target not in self._branches:  # Uncommitted work is carried along.
            self._project.git("switch", "-qc", target)
            self._oracle.branch(target, current)
        elif target != current:
            self._project.commit()
            self._oracle.commit(current)
            self._project.git("switch", "-q", target)
            self._oracle.switch(target, [turn.request for turn in self._turns if turn.has_open_interval])
        else:
            self._project.commit("--amend")
            self._oracle.commit(current)
            if not self._open_turns():
                self._project.git("reflog", "expire", "--expire=now", "--all")
                self._project.git("prune")
        self._branches = list(dict.fromkeys([target, *self._branches]))
        kind = "rewrites" if target == current else "switches"
        self._log_event(kind, f"{turn.request if turn else USER} {kind} {current} to {target}")

    def _undo_or_redo(self):
        for turn in self._open_turns():
            self._end_turn(turn)
        direction = self._rng.choices(list(Direction), [4, 1])[0]
        conversation = self._rng.choice([None, None, "A", "B"])
        before = self._project.files()
        process = self._take_process()
        # A fault is followed by a second try, so that the oracle learns which turn it was.
        report = process.ask(direction, conversation, fault=self._fault(0.3, latest=6))
        if report in (FAILED, KILLED):
            self._log_event(f"{direction} {report}", f"{direction} {report}")
            self._oracle.check_nothing_is_lost(before, self._project.files(), self._copies())
            self._discard(process)
            process = self._take_process()
            report = process.ask(direction, conversation)
        self._idle.append(process)
        self._log_event(direction, f"{direction} in {conversation}: {report}")
        self._check_rules(direction, conversation, report, before, self._project.files())

    def _check_rules(self, direction, conversation, report, before, after):
        oracle = self._oracle
        oracle.check_nothing_is_lost(before, after, self._copies())
        if report:
            check = oracle.check_undo if direction is Direction.UNDO else oracle.check_redo
            check(report.request, before, after)
            oracle.check_report(report, before, after)
            self.counts.update(
                restored=len(report.restored + report.removed), conflicts=len(report.conflicts)
            )
        elif flipped(before, after):
            raise RuleViolation(2, "files changed, and no turn was named")
        if direction is Direction.UNDO:
            ended = next((turn.ended for turn in self._turns if report and turn.request == report.request), 0)
            later = [
                turn
                for turn in self._turns
                if turn.began >= ended and conversation in (None, turn.conversation)
            ]
            oracle.check_none_skipped(report, [turn.request for turn in later])
        listed = [item.turn.request for item in list_turns(self._project.root)]
        oracle.check_list([turn.request for turn in self._turns], listed)

    def _ask(self, turn, method, *arguments):
        result = turn.process.ask(method, *arguments, fault=self._fault(0.08, latest=3))
        self._log_event(
            f"{method} {result}" if result else method, f"{turn.request}: {method} {arguments} {result}"
        )
        if result == KILLED:
            self._discard(turn.process)
            turn.ended = len(self.log)
        return result

    def _fault(self, likelihood, latest):
        fault = Fault(self._rng.choice([FAILED, KILLED]), self._rng.randint(0, latest))
        return fault if self._rng.random() < likelihood else None

    def _copies(self):
        return {path: data for path, data in read_files(self._data).items() if "/turn-" in path}

    def _open_turns(self):
        return [turn for turn in self._turns if turn.ended is None]

    def _take_process(self):
        if not self._idle:
            self.processes.append(Process(self._project.root))
            return self.processes[-1]
        return self._idle.pop()

    def _discard(self, process):
        process.kill()
        self.processes.remove(process)

    def _log_event(self, kind, line):
        self.counts[str(kind)] += 1
        self.log.append(line)
