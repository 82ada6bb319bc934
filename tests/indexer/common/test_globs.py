import unicodedata

import pytest
from wcmatch import glob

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
        # Where nothing has that name, the segment is a pattern.
        ("lib/[id]/*", "lib/d/a.ts"),
        ("app/[a-z]", "app/i/page.ts"),
        ("{a,lib}/*.py", "a/c.py lib/b.py"),
        ("b.*", "lib/b.py"),
        ("lib/**/b.py", "lib/b.py"),
        ("li", ""),
        ("app/[", ""),
    ],
)
def test_a_segment_that_names_an_existing_path_is_literal(pattern, expected):
    assert matching_paths(PATHS, pattern) == set(expected.split())


@pytest.mark.parametrize("pattern", ["app/[id]/*.ts", "{app/[id],a}/*", "{a,b}/*.py"])
def test_wcmatch_cannot_treat_existing_names_as_literal(pattern):
    """This is why mc expands braces and escapes segments itself, and leaves only matching to `fnmatch`."""
    assert set(glob.globfilter(PATHS, pattern, flags=glob.BRACE)) != matching_paths(PATHS, pattern)


def test_a_name_matches_however_its_accents_are_stored():
    assert matches_path(unicodedata.normalize("NFD", "über/a.py"), "über/*.py")


def test_too_many_brace_expansions_are_refused():
    with pytest.raises(UsageError, match="choices"):
        matching_paths(PATHS, "{x,y}" * 40)
