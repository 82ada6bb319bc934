"""Takes one turn's changes out of the files. A redo does the same with the inverse of what was undone."""

import os
import stat
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent.undo import git
from agent.undo.changes import ABSENT, FOLDER, Change, Head, Origin, by_path, find_renames
from agent.undo.disk import Version, holds, put, read_version
from agent.undo.journal import Journal
from agent.undo.merge import Conflict, require_untouched, without
from agent.undo.records import Direction, TurnRecord
from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import make_private_folder


class Whereabouts:
    def __init__(self, root: Path, changes: list[Change]) -> None:
        self.head = git.read_head(root)
        self._root = root
        self._changes = changes
        self._carried: dict[Head, set[str]] = {}

    def why_elsewhere(self, change: Change) -> str | None:
        """Why a change must not be taken out of the files that are checked out, if so."""
        made = change.head
        if not self._is_another_branch(made):
            return None
        if made not in self._carried:
            self._carried[made] = self._carried_here(made)
        return None if change.path in self._carried[made] else _go_back(made)

    def why_set_aside(self, change: Change) -> str | None:
        """Where git may have put a change that is not in its file. None if the user has reverted it."""
        if self._is_another_branch(change.head):
            return _go_back(change.head)
        if self.head.stash and change.head.branch and self.head.stash != change.head.stash:
            return "the change is not in it now, and may be in git's stash"
        if change.head.branch and (branch := git.branch_that_changed(self._root, change.path, change.began)):
            return f"the change is not in it now, and may be on the branch {branch}"
        return None

    def _is_another_branch(self, made: Head) -> bool:
        return bool(made.branch and self.head.branch) and made.branch != self.head.branch

    def _carried_here(self, made: Head) -> set[str]:
        """The paths whose changes came along from that branch, if this one grew from it."""
        if not (made.commit and git.is_ancestor(self._root, made.commit, self.head.commit)):
            return set()
        paths = {change.path for change in self._changes}
        tip = git.tip_of(self._root, made)
        if tip == made.commit == self.head.commit:  # Nothing was committed, so a switch carried everything.
            return paths
        has_parted = not git.is_ancestor(self._root, tip, self.head.commit)
        left_there = git.committed_blobs(self._root, tip) if has_parted else {}
        carried = set()
        for change in self._changes:
            state, data = read_version(self._root / change.path)
            is_here = change.head == made and state == change.after
            if is_here and data is not None and not git.is_checkout_of(data, left_there.get(change.path, "")):
                if not has_parted:  # That branch kept nothing back, so one file speaks for all.
                    return paths
                carried.add(change.path)
        return carried


def _go_back(made: Head) -> str:
    if made.branch == "HEAD":
        return "it was changed on a detached HEAD. Check that commit out first"
    return f"it was changed on the branch {made.branch}. Switch to that first"


class Copies:
    def __init__(self, parent: Path, turn: TurnRecord) -> None:
        """Each undo or redo of a turn has its own folder. One that was cut short goes on in the same."""
        suffix = f".{turn.reversals + 1}" if turn.reversals else ""
        self._folder = parent / f"turn-{turn.id}{suffix}"

    @property
    def location(self) -> str | None:
        return str(self._folder) if self._folder.exists() else None

    def has(self, path: str) -> bool:
        return read_version(self._folder / path).data is not None

    def keep(self, path: str, version: Version) -> None:
        """Write a version under its path, for the user's eyes alone. A name that is taken gets `.before`."""
        *folders, name = path.split("/")
        place = make_private_folder(self._folder)
        for folder in folders:
            while (place / folder).is_symlink() or (place / folder).is_file():
                folder += ".before"
            place = make_private_folder(place / folder)
        while os.path.lexists(place / name) and read_version(place / name).data != version.data:
            name += ".before"
        private = version.state.mode & ~(stat.S_IRWXG | stat.S_IRWXO | stat.S_ISUID | stat.S_ISGID)
        put(place / name, version._replace(state=version.state._replace(mode=private | stat.S_IRUSR)))


_UNKNOWN_ORIGIN = (
    "it changed after a crash, or beside a job or another command, so that may not be this turn's"
)


@dataclass
class RevertReport:
    """What an undo or a redo did. Its fields are the keys of `mc undo --json`."""

    request: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # What was left as it is, and why.
    copies: str | None = None  # The folder with what was removed or replaced, and conflicts' old versions.
    ignored: list[str] = field(default_factory=list)  # Ignored paths that the turn wrote. They stay.
    head: list[str] = field(default_factory=list)  # Where HEAD was before the turn and after it, if it moved.
    staged: list[str] = field(default_factory=list)  # The turn's paths that git still has staged.
    stays: bool = False  # Some of the turn has to wait, so it is still on the list.
    passed_over: list[str] = field(default_factory=list)  # Later requests that were tried, and still wait.


def chains_to_reverse(journal: Journal, turn: int, direction: Direction) -> dict[str, list[Change]]:
    if direction is Direction.UNDO:
        return by_path(journal.changes(turn))
    return by_path([change.inverse() for change in reversed(journal.changes(turn, are_undone=True))])


class Reversal:
    """It is safe to repeat after a crash, since a file that is already back is left alone."""

    def __init__(self, journal: Journal, turn: TurnRecord, direction: Direction) -> None:
        self.report = RevertReport(turn.request)
        self.settled: list[Change] = []  # Taken out, or reported as beyond help. The others stay on the list.
        self._absent: list[Change] = []  # Settled, but by someone else, so they are forgotten.
        self._journal = journal
        self._root = journal.root
        self._turn = turn
        self._direction = direction
        self._is_undo = direction is Direction.UNDO
        self._chains = chains_to_reverse(journal, turn.id, direction)
        self._changes = [change for chain in self._chains.values() for change in chain]
        self._whereabouts = Whereabouts(journal.root, self._changes)
        self._copies = Copies(journal.folder, turn)
        self._others: dict[str, list[Change]] = defaultdict(list)
        for other in journal.changes_since(min(change.ended for change in self._changes)):
            if other.turn != turn.id:
                self._others[other.path].append(other)

    def run(self) -> None:
        """A failure that will pass, such as a full disk, is raised."""
        chains = dict(self._chains)
        if moves := chains.pop("", None):
            self.settled += moves
            self.report.head = [moves[0].before.digest, moves[-1].after.digest] if self._is_undo else []
        self._rename_back(chains)
        chains = {path: chain for path, chain in chains.items() if chain}
        # What the turn created goes first and deepest first, which clears the way for what it replaced.
        created = [path for path in chains if chains[path][0].before == ABSENT]
        for path in sorted(created, reverse=True) + sorted(chains.keys() - created):
            self._reverse_path(path, chains[path])
        self.report.stays = len(self.settled) < len(self._changes)

    def finish(self) -> RevertReport:
        """Keep the conflicts' old versions among the copies, bring the list up to date, and report."""
        for path in self.report.conflicts.keys() & self._chains.keys():
            chain = self._chains[path]
            before = chain[0].before
            data = self._journal.content(before)
            if data is not None and not all(map(self._whereabouts.why_elsewhere, chain)):
                self._copies.keep(path, Version(before, data))
        self.report.copies = self._copies.location
        self.report.removed.sort()
        self.report.ignored = sorted(set(self.report.ignored))
        if self._is_undo and self._whereabouts.head.commit:
            self.report.staged = sorted(git.staged_paths(self._root) & {one.path for one in self.settled})
        self._update_list()
        return self.report

    def _update_list(self) -> None:
        self._journal.set_undone((row for change in self.settled for row in change.ids), self._is_undo)
        self._journal.remove_changes(row for change in self._absent for row in change.ids)
        undone = time.time() if self._is_undo and self.settled else self._turn.undone
        tried = self._direction if self.report.stays else ""
        reversals = self._turn.reversals + 1
        turn = self._turn._replace(tried=tried, cut_short="", undone=undone, reversals=reversals)
        self._journal.update_turn(turn)

    def _rename_back(self, chains: dict[str, list[Change]]) -> None:
        """What has no copy can still be moved back, as long as it is unchanged."""
        in_turn = sorted(self._changes, key=lambda change: change.ended, reverse=self._is_undo)
        for departure, arrival in find_renames(in_turn):
            for change in (arrival, departure):
                chains[change.path] = [other for other in chains[change.path] if other != change]
            try:
                self._move_back(departure, arrival)
            except Conflict as conflict:
                self.report.conflicts[departure.path] = str(conflict)
            except OSError as error:
                self.report.conflicts[departure.path] = _unwritable(error, self._root / departure.path)

    def _move_back(self, departure: Change, arrival: Change) -> None:
        source, target = self._root / arrival.path, self._root / departure.path
        if holds(target, arrival.after):
            self._absent += [] if self._turn.cut_short else [arrival, departure]
        elif reason := self._whereabouts.why_elsewhere(arrival):
            raise Conflict(reason)
        elif Origin.UNKNOWN in (departure.origin, arrival.origin):
            raise Conflict(_UNKNOWN_ORIGIN)
        elif os.path.lexists(target) or _is_behind_link(target) or not holds(source, arrival.after):
            raise Conflict(f"it was moved to {arrival.path}, and one has changed since")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
        self.report.removed.append(arrival.path)
        self.report.restored.append(departure.path)
        self.settled += [arrival, departure]

    def _reverse_path(self, path: str, chain: list[Change]) -> None:
        file = self._root / path
        current = wanted = read_version(file)
        reversible = []
        absent = []
        try:
            for change in reversed(chain):
                if reason := self._why_left(change, wanted):
                    self._note_conflict(change, reason)
                    continue
                if change.lacks_copy:
                    self._give_up(change, wanted)
                    continue
                is_out = current.state == chain[0].before or change.origin is Origin.UNKNOWN
                less = wanted if is_out else without(self._journal, change, wanted)
                if less == wanted and (reason := self._why_set_aside(change)):
                    self._note_conflict(change, reason)
                    continue
                if less == wanted:
                    absent.append(change)
                reversible.append(change)
                wanted = less
            self._require_no_other_claim(reversible)
            was_begun = self._was_begun(chain, current)
            if wanted != current:
                self._write(path, current, wanted)
            elif was_begun:
                (self.report.removed if wanted.data is None else self.report.restored).append(path)
            self.settled += reversible
            self._absent += [] if was_begun else absent
        except Conflict as conflict:
            self._note_conflict(chain[0], str(conflict))
        except OSError as error:
            self.report.conflicts[path] = _unwritable(error, file)

    def _was_begun(self, chain: list[Change], current: Version) -> bool:
        """Whether a try that was cut short, and so never reported, wrote this path."""
        last = chain[-1]
        is_back = last.after == ABSENT and current.state == chain[0].before and current.data is not None
        return self._copies.has(last.path) or (bool(self._turn.cut_short) and is_back)

    def _why_left(self, change: Change, version: Version) -> str | None:
        if change.lacks_copy:
            return None
        if change.origin is Origin.UNKNOWN and version.state != change.before:
            return _UNKNOWN_ORIGIN
        return self._whereabouts.why_elsewhere(change)

    def _why_set_aside(self, change: Change) -> str | None:
        if change.origin is Origin.UNKNOWN or change.is_of_a_folder:
            return None
        return self._whereabouts.why_set_aside(change)

    def _require_no_other_claim(self, changes: list[Change]) -> None:
        for change in changes:
            if change.is_of_a_folder:
                continue
            others = (other for other in self._others[change.path] if other.ended > change.ended)
            later = [other for other in others if not self._whereabouts.why_elsewhere(other)]
            require_untouched(self._journal, change, later)

    def _note_conflict(self, change: Change, reason: str) -> None:
        if change.is_of_a_folder:  # Its files are reported, and bring it back with them.
            self.settled.append(change)
        else:
            self.report.conflicts.setdefault(change.path, reason)

    def _give_up(self, change: Change, version: Version) -> None:
        """Say once what no later try could take back."""
        self.settled.append(change)
        if not self._is_undo or version.state == change.before:
            return
        if change.before.is_ignored and change.after == ABSENT:
            self.report.conflicts[change.path] = (
                "it was deleted and cannot come back, as ignored files have no copy"
            )
        elif change.is_ignored:
            self.report.ignored.append(change.path)
        else:
            self.report.conflicts[change.path] = (
                "it is very large or special, or git has lost it, and mc keeps no copy"
            )

    def _write(self, path: str, current: Version, wanted: Version) -> None:
        """What stands there now is first kept: it may be a save that the user made while a command ran."""
        file = self._root / path
        if _is_behind_link(file):
            raise Conflict("its folder is now a link")
        if current.state == FOLDER:
            with suppress(OSError):  # Ignored files, or the user's own, may still be in it.
                file.rmdir()
        elif current.state != ABSENT:
            self._copies.keep(path, current)
            if not holds(file, current.state):
                raise Conflict("it is being written to")
            if wanted.data is None:
                file.unlink()
                self.report.removed.append(path)
        if wanted.state != ABSENT:
            put(file, wanted)
        if wanted.data is not None:
            self.report.restored.append(path)


def _is_behind_link(file: Path) -> bool:
    return Path(os.path.realpath(file.parent)) != file.parent


def _unwritable(error: OSError, file: Path) -> str:
    raise_if_transient(error, file)
    return f"it cannot be written: {error.strerror}"
