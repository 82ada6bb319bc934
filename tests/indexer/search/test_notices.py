"""A search says when its hits are guesses."""

import pytest

from indexer.passages import render_context
from indexer.protocol import Search
from indexer.search.search import search


@pytest.fixture
def notice(repo, index):
    repo.write("haversine.py", "def parse_config(user):\n    return check_password(user)\n")
    index.refresh()
    return lambda query: search(index, Search(query)).get("notice", "")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("zzqqxx", "`zzqqxx`"),
        ("prase_config", "Did you mean `parse_config`?"),
        ("where is prase_config called by the user", "Did you mean `parse_config`?"),
        ("¿dónde se valida la contraseña del usuario?", "language"),
        ("在哪里检查密码", "language"),
        ("deploy a helm chart as this user", "`helm`"),
    ],
)
def test_words_that_no_file_has_are_named(notice, query, said):
    assert notice(query).startswith("Nothing matched well.") and said in notice(query)


@pytest.mark.parametrize("query", ["parse_config", "haversine", "how is a user's password checked exactly?"])
def test_a_good_match_has_no_notice(notice, query):
    assert not notice(query)


def test_a_name_that_was_deleted_is_no_longer_in_the_code(repo, index, notice):
    repo.write("haversine.py", "def parse_configs_again(): ...\n")
    index.refresh()
    assert notice("check_password")


def test_the_context_tells_the_model_of_a_question_in_another_language(repo, pack):
    repo.write("a.py", "def check_password(user): ...\n")
    assert "the code's own words and language" in render_context(pack("¿dónde se valida la contraseña?"))
    for question in ("where is the password checked?", "thanks", "what does this project do?"):
        assert "notice" not in pack(question)
