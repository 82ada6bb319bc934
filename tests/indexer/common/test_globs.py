import unicodedata

import pytest

from indexer.common.errors import UsageError
from indexer.common.globs import matches_path, matching_paths

PATHS = [
    "app/[id]/page.ts",
    "app/i/page.ts",
    "app/[...all].ts",
    "lib/d/a.ts",
    "lib/b.py",
    "{a,b}/c.py",
    "a/c.py",
]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("app/[id]", "app/[id]/page.ts"),
        ("app/[id]/*.ts", "app/[id]/page.ts"),
        ("**/[id]/**", "app/[id]/page.ts"),
        ("*/[id]/page.{ts,js}", "app/[id]/page.ts"),
        ("{app/[id],a}/*", "app/[id]/page.ts a/c.py"),
        ("app/[...all].{ts,js}", "app/[...all].ts"),
        ("[...all].ts", "app/[...all].ts"),
        ("{a,b}/*.py", "{a,b}/c.py"),
        # Where nothing has that name, the part is a pattern.
        ("lib/[id]/*", "lib/d/a.ts"),
        ("app/[a-z]", "app/i/page.ts"),
        ("{a,lib}/*.py", "a/c.py lib/b.py"),
        ("b.*", "lib/b.py"),
        ("lib/**/b.py", "lib/b.py"),
        ("li", ""),
        ("app/[", ""),
    ],
)
def test_a_part_that_exists_is_taken_as_it_stands(pattern, expected):
    assert matching_paths(PATHS, pattern) == set(expected.split())


def test_a_name_matches_however_its_accents_are_stored():
    assert matches_path(unicodedata.normalize("NFD", "über/a.py"), "über/*.py")


def test_endless_choices_are_refused():
    with pytest.raises(UsageError, match="choices"):
        matching_paths(PATHS, "{x,y}" * 40)
