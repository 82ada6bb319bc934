"""Small projects, each written as one text, for the tests of the reference graph."""

import re
import shutil
import textwrap

from indexer.graph.impact import find_impact
from indexer.graph.references import find_references
from indexer.protocol import FindImpact, FindReferences
from tests.support.repo import Repo

_EXPECTED_REFERENCE = re.compile(r" +<- (\w+)(\??)$", re.M)


class Project(Repo):
    """A folder with its index in this process. Tests share one, as workers are slow to start."""

    index = None

    def clear(self):
        shutil.rmtree(self.root)
        self.root.mkdir()

    def write_files(self, text):
        """Write a file for each `== PATH`. Return the lines marked `<- KIND`, or `<- KIND?` if not certain."""
        marked = []
        _, *parts = re.split(r"^== (.+)\n", textwrap.dedent(text), flags=re.M)
        for path, content in zip(parts[::2], parts[1::2], strict=True):
            self.write(path, _EXPECTED_REFERENCE.sub("", content))
            for number, line in enumerate(content.split("\n"), 1):
                if mark := _EXPECTED_REFERENCE.search(line):
                    marked.append((path, number, mark[1], not mark[2]))
        return sorted(marked)

    def refs(self, name, **options):
        self.index.refresh()
        return find_references(self.index, FindReferences(name, limit=None, **options))

    def impact(self, base=""):
        self.index.refresh()
        return find_impact(self.index, FindImpact(base))

    def check(self, name, text, **options):
        """Assert that the references of a name are exactly the marked lines."""
        marked = self.write_files(text)
        page = self.refs(name, **options)
        found = lines_of(page["references"])
        assert page["definitions"], page
        assert found == marked, f"missed {set(marked) - set(found)}, wrong {set(found) - set(marked)}"


def lines_of(references):
    return sorted((row["path"], row["line"], row["kind"], row["certain"]) for row in references)
