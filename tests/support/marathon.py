"""A long scripted conversation in a small window, with files changing under it and a kill in the middle.

It checks only the requests that the model receives. Each file holds a line `REVISION_<file> = <n>`.
Wherever a request quotes a revision that is not the one on disk,
a later part of it must say that the file's text is out of date.
"""

import itertools
import json
import os
import random
import re
import subprocess
from dataclasses import dataclass, field

from tests.support.model import assert_calls_are_paired, call, count_tokens
from tests.support.repo import MC

WINDOW = 8000
TASK = "Review how requests are validated, and note what you find"


@dataclass
class Marathon:
    repo: object
    model: object
    paths: list
    steps: int
    taken: int = 0
    marked: int = 0
    unmarked: list = field(default_factory=list)
    revisions: dict = field(default_factory=dict)

    def run(self):
        self._chance = random.Random(0)
        for number, path in enumerate(self.paths):
            self.revisions[number] = 0
            self.repo.write(path, f"REVISION_{number} = 0\n" + self.repo.read(path))
        self.model.default = self._step
        statuses = []
        while self.taken < self.steps:
            arguments = ["ask", "--yes", "--max-steps", "500", *["--continue"] * bool(statuses), TASK]
            self._process = subprocess.Popen(
                [*MC, *arguments],
                cwd=self.repo.root,
                env=os.environ | {"MC_CONTEXT_WINDOW": str(WINDOW)},
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
            )
            statuses.append(self._process.wait())
            assert statuses[-1] in (0, -9), statuses
            self._change_a_file()
        assert statuses.count(-9) == 1
        for request in self.requests:
            assert_calls_are_paired(request)
            assert TASK in json.dumps(request)
        return self

    @property
    def requests(self):
        return [request for request in self.model.requests if "tools" in request]

    @property
    def largest(self):
        return max(map(count_tokens, self.model.requests))

    def repeated_shares(self):
        """For each request, the share of its characters that are a prefix of the one before."""
        texts = [json.dumps([request["tools"], request["messages"]]) for request in self.requests]
        return [len(os.path.commonprefix(pair)) / len(pair[1]) for pair in itertools.pairwise(texts)]

    def _step(self, request):
        if "tools" not in request:
            return "Several files were read and searched. Nothing is wrong so far."
        self._check("\n".join(str(message["content"]) for message in request["messages"]))
        self.taken += 1
        if self.taken == self.steps // 2:
            self._process.kill()
        elif self.taken % (self.steps // 5) == 0 or self.taken >= self.steps:
            return "That part is reviewed."
        if self._chance.random() < 0.4:
            self._change_a_file()
        path = self._chance.choice(self.paths)
        if self._chance.random() < 0.15:
            return self._edit(path)
        return self._chance.choice(
            [
                call("read_file", path=path, end_line=self._chance.choice([20, 50, 120])),
                call("read_file", path=path, end_line=30),
                call(
                    "search_code",
                    query=f"REVISION_{self._chance.choice(list(self.revisions))} validate",
                    limit=2,
                ),
                call("grep", pattern="^REVISION_"),
                call("write_file", path=f"notes/{self.taken}.md", content="Looks right.\n"),
            ]
        )

    def _edit(self, path):
        """An edit of the model's own beside the revision, which must not hide another change to the file."""
        name = f"REVISION_{self.paths.index(path)} ="
        return call("edit_file", path=path, old_text=name, new_text=f"# step {self.taken}\n{name}")

    def _change_a_file(self):
        number = self._chance.choice(list(self.revisions))
        self.revisions[number] += 1
        line = "# moved\n" * self._chance.randrange(2) + f"REVISION_{number} = {self.revisions[number]}"
        self.repo.write(
            self.paths[number], re.sub(r"REVISION_\d+ = \d+", line, self.repo.read(self.paths[number]))
        )

    def _check(self, text):
        for mention in re.finditer(r"REVISION_(\d+) = (\d+)", text):
            number, revision = map(int, mention.groups())
            if revision != self.revisions[number]:
                notice = rf"\[mc\] {re.escape(self.paths[number])} changed on disk\.[^\n]* is out of date"
                marked = re.search(notice, text[mention.end() :])
                self.marked += bool(marked)
                self.unmarked += [] if marked else [(self.taken, mention[0])]
