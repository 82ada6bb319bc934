from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.common.syntax import SuggestionTrimmer
from indexer.completion.trimming import has_ended, trim

GO = "package a\nfunc f() {\n\t‸\n}\n"


@pytest.mark.parametrize(
    ("language", "buffer", "suggested", "kept"),
    [
        ("python", "def f():\n    ‸\n", "a = 1\n    b = 2\n", "a = 1"),
        ("python", "def f():‸\n", "\n    a()\n    b()\n\ndef g():\n    pass", "\n    a()\n    b()"),
        ("python", "‸", "try:\n    a()\nexcept E:\n    b()\nc()", "try:\n    a()\nexcept E:\n    b()"),
        ("python", "‸", "@cache\ndef f():\n    pass\nf()", "@cache\ndef f():\n    pass"),
        ("python", "x = ‸\n", '"""a\nb\n"""\ny = 1', '"""a\nb\n"""'),
        ("python", "x = ‸\n", "f(\n    1,\n)\ny = 1", "f(\n    1,\n)"),
        ("python", "x = 1‸\n", "\ny = 2\nz = 3", "\ny = 2"),
        ("python", "f(‸)\n", "a, b)", "a, b"),
        ("python", "f(‸)\n", "g(a)", "g(a)"),
        ("python", "f(‸)\n", 'g(")"))\nh()', 'g(")")'),
        ("python", "def f(‸):\n    pass\n", "a, b):\n    return a", "a, b"),
        ("python", 'print("‸")\n', 'hello")', "hello"),
        ("python", "x = ‸ + 1\n", "y + 1", "y"),
        ("python", "def f():\n    ‸\n    return x\n", "return x", ""),
        ("python", "x = ‸\nx\n", "2 * x", "2 * x"),
        ("python", "x = ‸\n", "  \n\n", ""),
        ("go", GO, "if a {\n\t\tb()\n\t}\n\tc()\n}\n\nfunc g() {", "if a {\n\t\tb()\n\t}"),
        (
            "go",
            GO,
            "if a {\n\t\tb()\n\t} else {\n\t\tc()\n\t}\n}",
            "if a {\n\t\tb()\n\t} else {\n\t\tc()\n\t}",
        ),
        ("go", GO, "a()\n\tb()\n}", "a()"),
        ("go", "package a\nfunc f() {‸\n}\n", "\n\ta()\n}\n", "\n\ta()"),
        ("typescript", "const a = ‸;\n", "b\n  .c()\n  .d();\nlet e;", "b\n  .c()\n  .d()"),
        ("typescript", "f(() => {‸});\n", "\n  a();\n});\ng();", "\n  a();"),
        ("ruby", "def f\n  ‸\nend\n", "if a\n    b\n  end\n  c\nend", "if a\n    b\n  end"),
        ("text", "f(‸)\n", "g(a))\nmore", "g(a)"),
        ("text", "‸", "a {\n  b\n}\nc", "a {\n  b\n}"),
    ],
)
def test_a_suggestion_ends_with_its_node_and_repeats_nothing(language, buffer, suggested, kept):
    before, after = buffer.split("‸")
    assert trim(language, before, suggested, after) == kept
    # Stopping the model early must give the same.
    for end in range(len(suggested)):
        if has_ended(language, before, suggested[:end], after):
            assert trim(language, before, suggested[:end], after) == kept


PIECES = st.lists(
    st.sampled_from(["a", "é", " ", "\n", "    ", "(", ")", "{", "}", ":", '"', "if "]), max_size=12
)


@given(
    st.sampled_from(["python", "go", "text"]), PIECES.map("".join), PIECES.map("".join), PIECES.map("".join)
)
def test_trimming_only_shortens(language, before, suggested, after):
    kept = trim(language, before, suggested, after)
    assert suggested.startswith(kept) and kept == kept.rstrip()


@pytest.mark.slow  # It waits for the CPU limit.
def test_a_grammar_that_hangs_falls_back_to_brackets_and_indentation():
    with closing(SuggestionTrimmer()) as trimmer:
        assert trimmer.trim("cobol", "", "x\ny", "") == "x"
