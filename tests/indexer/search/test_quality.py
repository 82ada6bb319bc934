"""Floors on retrieval quality, with the real model."""

import json
import shutil
from functools import cache
from statistics import fmean

import pytest

from indexer.protocol import BuildIndex, GetContext, Search
from indexer.search.query import Query
from indexer.storage.terms import terms
from tests.support.repo import FIXTURES, Repo

QUESTIONS = json.loads((FIXTURES / "harbour.json").read_bytes())
RECALL_FLOOR, MRR_FLOOR = 0.92, 0.84


def of_kind(kind):
    found = [question for question in QUESTIONS if question["kind"] == kind]
    assert found
    return found


def answers(passage, question):
    return (
        passage["path"] == question["path"]
        and passage["start_line"] <= question["line"] <= passage["end_line"]
    )


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    repo = Repo(shutil.copytree(FIXTURES / "harbour", tmp_path_factory.mktemp("quality") / "harbour"))
    assert repo.client.ask(BuildIndex())["pending_vectors"] == 0
    yield repo
    repo.client.stop()


@pytest.fixture(scope="module")
def measure(harbour):
    """Recall@5 and MRR, where a hit must hold the labelled line."""
    search = cache(harbour.search)

    def run(mode, questions=QUESTIONS):
        ranks = [
            next(
                (rank for rank, hit in enumerate(search(item["question"], mode), 1) if answers(hit, item)), 0
            )
            for item in questions
        ]
        return fmean(0 < rank <= 5 for rank in ranks), fmean(rank and 1 / rank for rank in ranks)

    return run


def test_hybrid_search_clears_the_floors(measure):
    recall, mrr = measure("hybrid")
    assert recall >= RECALL_FLOOR and mrr >= MRR_FLOOR


@pytest.mark.parametrize("mode", ["keyword", "vector"])
def test_either_half_alone_misses_the_floors(measure, mode):
    recall, mrr = measure(mode)
    assert recall < RECALL_FLOOR and mrr < MRR_FLOOR


def test_questions_that_share_no_word_with_their_answer(measure):
    for item in of_kind("paraphrase"):
        answer = f"{item['path']} {(FIXTURES / 'harbour' / item['path']).read_text()}"
        assert Query(item["question"]).terms.keys().isdisjoint(terms(answer).split()), item
    assert measure("hybrid", of_kind("paraphrase"))[0] >= 0.85
    assert measure("keyword", of_kind("paraphrase"))[0] == 0


def test_exact_strings_come_first(measure):
    assert measure("hybrid", of_kind("exact"))[1] >= 0.9


@pytest.mark.parametrize("item", of_kind("deep"), ids=lambda item: str(item["line"]))
def test_answers_past_character_12000_reach_a_small_context(harbour, item):
    assert len("\n".join(harbour.read(item["path"]).split("\n")[: item["line"] - 1])) > 12_000
    context = harbour.client.ask(GetContext(question=item["question"], budget=1000))
    assert any(answers(passage, item) for passage in context["passages"])
    assert answers(harbour.search(item["question"], "hybrid")[0], item)


def test_only_a_question_that_nothing_answers_is_said_to_match_badly(harbour):
    def matches_badly(query):
        return harbour.client.ask(Search(query)).get("notice", "").startswith("Nothing matched well")

    assert all(map(matches_badly, ["zzqqxx", "train the neural network model", "chess move generation"]))
    assert fmean(matches_badly(item["question"]) for item in QUESTIONS) <= 0.05
