import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.errors import ToolError
from agent.workspace.masked_text import MaskedText
from agent.workspace.textfile import Splice, apply_splices
from indexer.common.secrets.masking import MASK, Masker
from tests.support.secrets import KEY, PASSWORD, TOKEN

OTHER = TOKEN.replace("Zq", "Wk")
TWO_NAMES = 'A = "{a}"\nB = "{b}"\n'
TWO_BLOCKS = "dev:\n  token: {a}\nprod:\n  token: {b}\n"


def real(template):
    return template.format(a=TOKEN, b=OTHER, p=PASSWORD)


def shown(template):
    return template.format(a=MASK, b=MASK, p=MASK)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('URL = "pg://app:{p}@db/a"\n', 'DSN = (\n    "pg://web:{p}@db2/a"\n)\n'),
        (TWO_NAMES, 'B = "{b}"\nA = "{a}"\n'),
        (TWO_NAMES, 'A = environ["A"]\nB = "{b}"\n'),
        (TWO_BLOCKS, f"# Tokens\n{TWO_BLOCKS}"),
        (f"x = 1\n{MASK} {{a}}\n", f"x = 2\n{MASK} {{a}}\n"),
    ],
)
@pytest.mark.parametrize("tool", ["edit_file", "write_file"])
def test_an_edit_keeps_the_secret_behind_each_mask(repo, agent, tool, before, after):
    repo.write("a.txt", real(before).replace("\n", "\r\n"))
    agent.use("read_file", path="a.txt")
    texts = {"old_text": shown(before), "new_text": shown(after)}
    result = agent.use(tool, path="a.txt", **(texts if tool == "edit_file" else {"content": shown(after)}))
    assert repo.read("a.txt") == real(after).replace("\n", "\r\n"), result.text
    assert not any(secret in result.text for secret in (TOKEN, OTHER, PASSWORD))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (TWO_BLOCKS, "prod:\n  token: {b}\ndev:\n  token: {a}\n", "unclear which"),
        (TWO_BLOCKS, "prod:\n  token: {b}\n", "unclear which"),
        (TWO_NAMES, TWO_NAMES + 'C = "{a}"\n', "cannot add one"),
        ('URL = "pg://app:{p}@db"\n', 'PASSWORD = "{p}"\n', "would expose"),
    ],
)
def test_an_edit_that_could_misplace_or_expose_a_secret_is_refused(repo, agent, before, after, expected):
    repo.write("a.txt", real(before))
    assert (
        expected in agent.use("edit_file", path="a.txt", old_text=shown(before), new_text=shown(after)).text
    )
    assert repo.read("a.txt") == real(before)


def test_replace_all_reaches_neither_into_a_secret_nor_into_its_mask(repo, agent):
    repo.write("a.py", f'plum = "pg://app:{PASSWORD}@db"\nmasked = """{KEY}"""\n')
    for old in ("plum", "masked"):
        agent.use("edit_file", path="a.py", old_text=old, new_text=old.upper(), replace_all=True)
    assert repo.read("a.py") == f'PLUM = "pg://app:{PASSWORD}@db"\nMASKED = """{KEY}"""\n'


def test_a_notebooks_cell_keeps_its_secret(repo, agent):
    def notebook(line):
        return json.dumps({"cells": [{"cell_type": "code", "source": [line]}]})

    repo.write("n.ipynb", notebook(f'login("{TOKEN}")'))
    agent.use("edit_file", path="n.ipynb", old_text=f'login("{MASK}")', new_text=f'login("{MASK}", 3)')
    assert repo.read("n.ipynb") == notebook(f'login("{TOKEN}", 3)')


@given(st.lists(st.sampled_from([TOKEN, OTHER, MASK, "a", "\n"]), max_size=8).map(" ".join), st.data())
def test_replacing_a_span_with_its_masked_text_changes_nothing(text, data):
    masked = MaskedText(text, Masker())
    start, end = sorted(data.draw(st.integers(0, len(masked.masked))) for _ in range(2))
    splice = Splice(start, end, masked.masked[start:end])
    if not masked.splits_mask(splice):
        assert apply_splices(text, masked.unmask([splice])) == text
        with pytest.raises(ToolError):
            masked.unmask([splice._replace(replacement=splice.replacement + MASK)])
