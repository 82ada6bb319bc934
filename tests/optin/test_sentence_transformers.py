import pytest

pytestmark = [pytest.mark.optin, pytest.mark.timeout(900)]

NAME = "sentence-transformers/all-MiniLM-L6-v2"
GREETING = "greet a new customer by mail"


def test_a_model_by_name_replaces_one_of_equal_dimension_and_stays(repo):
    repo.write("mail.py", "def send_welcome_email(user): ...\n")
    repo.write("tax.py", "def value_added_tax(price): ...\n")
    repo.mc("index")
    done = repo.mc("index", "--embedding-model", NAME)
    assert "the embedding model changed" in done.stderr and "2 embedded" in done.stdout
    assert "unchanged" in repo.mc("index", "--embedding-model", repo.root, status=1).stderr
    repo.mc("clean", ".")
    assert repo.json("index").items() >= {"embedded": 0, "embedding_model": NAME}.items()
    assert repo.found(GREETING, mode="vector") == ["mail.py", "tax.py"]


def test_a_folders_prompts_are_honoured(tmp_path):
    from sentence_transformers import SentenceTransformer

    from indexer.common.settings import Settings
    from indexer.embeddings.worker import load_model

    plain = load_model(NAME, Settings())
    SentenceTransformer(NAME, prompts={"query": "find: ", "document": "code: "}).save(str(tmp_path))
    prompted = load_model(str(tmp_path), Settings())
    assert prompted.identity != plain.identity
    assert prompted.embed_queries(["tax"]) == pytest.approx(plain.embed_queries(["find: tax"]), abs=1e-5)
    assert prompted.embed_cards(["tax"]) == pytest.approx(plain.embed_cards(["code: tax"]), abs=1e-5)
