import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.common.secrets.masking import Masker
from indexer.files.content import Section, decode_sections
from indexer.parsing.chunks import chunk_section
from indexer.parsing.splitter import CHUNK_SIZE
from indexer.protocol import Scope, Search
from indexer.search.search import search
from tests.support.repo import FIXTURES, functions


def chunk(text, language="python"):
    lines = text.split("\n")
    chunks = chunk_section("a", Section(0, language, text)).chunks
    return [(item.symbol, "\n".join(lines[item.start - 1 : item.end])) for item in chunks]


def test_a_function_keeps_its_comments_and_decorators():
    first, second = functions(2).split("\n\n\n")
    chunks = chunk(f"{first}\n\n# Why.\n# And how.\n@cache\n{second}")
    assert [symbol for symbol, _ in chunks] == ["step_0", "step_1"]
    assert chunks[1][1].startswith("# Why.\n# And how.\n@cache\ndef step_1")


def test_a_large_class_splits_by_member_and_keeps_its_header():
    body = "".join(f"    {line}\n" for line in functions(3).split("\n"))
    chunks = chunk(f"class Cart(Base):\n{body}")
    assert [text.split("(")[0].strip() for _, text in chunks] == ["class Cart", "def step_1", "def step_2"]
    assert [symbol for symbol, _ in chunks] == ["Cart", "Cart.step_1", "Cart.step_2"]


def test_small_neighbours_merge():
    assert len(chunk(functions(5, lines=1))) == 1


def test_a_very_long_function_is_cut_into_chunks_that_all_know_it():
    chunks = chunk(functions(1, lines=2000))
    assert {symbol for symbol, _ in chunks} == {"step_0"}
    assert max(len(text) for _, text in chunks) <= CHUNK_SIZE
    assert sum(text.count("\n") + 1 for _, text in chunks) == 2001


def test_an_edit_among_small_functions_leaves_distant_chunks_alone():
    before = functions(200, lines=3)
    after = before.replace(
        "def step_3(amount, offset):\n", "def step_3(amount, offset):\n" + "    x = 1\n" * 20
    )
    assert len(set(chunk(after)) - set(chunk(before))) <= 3 < len(chunk(before)) / 4


def test_markdown_splits_by_heading_but_not_inside_a_fence():
    text = "# Guide\n\nIntro.\n\n## Install\n\n```sh\n# not a heading\n```\n\nUse\n---\nRun it.\n"
    assert [symbol for symbol, _ in chunk(text, "markdown")] == ["Guide", "Guide > Install", "Guide > Use"]


SOURCES = sorted(file for file in (FIXTURES / "harbour").rglob("*") if file.is_file())
NOISE = st.sampled_from(["", "   ", "}", "<<<<<<< HEAD", '"""', "\x0c", "é = '\u2028'", "x" * 2000, "# 注释"])


@st.composite
def damaged_files(draw):
    """Real source, repeated, with lines dropped and odd ones put in, in any line ending."""
    file = draw(st.sampled_from(SOURCES))
    lines = file.read_text().split("\n") * draw(st.integers(1, 4))
    for at, noise, dropped in draw(
        st.lists(st.tuples(st.integers(0, 400), NOISE, st.integers(0, 3)), max_size=6)
    ):
        lines[at : at + dropped] = [noise]
    return file.name, lines, draw(st.sampled_from(["\n", "\r\n", "\r"])).join(lines).encode()


@settings(max_examples=300)
@given(damaged_files())
def test_chunks_cover_every_non_blank_line_once(sample):
    name, lines, data = sample
    (section,) = decode_sections(name, data, Masker())
    covered = [row for item in chunk_section(name, section).chunks for row in range(item.start, item.end + 1)]
    assert covered == sorted(set(covered))
    assert (
        {row for row, line in enumerate(lines, 1) if line.strip()}
        <= set(covered)
        <= set(range(1, len(lines) + 1))
    )


@pytest.mark.parametrize("examples", [4, pytest.param(25, marks=pytest.mark.slow)])
def test_each_hit_is_the_files_text_at_its_lines(repo, index, examples):
    @settings(max_examples=examples)
    @given(damaged_files())
    def check(sample):
        name, lines, data = sample
        repo.write(f"sample/{name}", data)
        index.refresh()
        request = Search("\n".join(lines), 1000, Scope(paths=(f"sample/{name}",)), mode="keyword")
        hits = search(index, request)["results"]
        assert hits
        for hit in hits:
            assert hit["text"] == "\n".join(lines[hit["start_line"] - 1 : hit["end_line"]])

    check()
