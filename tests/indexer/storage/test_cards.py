from indexer.embeddings.backlog import Backlog
from indexer.storage.catalog import CardReader


def test_source_is_embedded_before_tests_and_docs_and_a_save_before_all(repo, index):
    for path in ("a.json", "docs/guide.md", "lib/cart.py", "tests/test_cart.py", "web/app.py"):
        repo.write(path, "text\n")
    index.refresh()
    cards = CardReader(index.live.catalog.path)
    backlog = Backlog()
    backlog.set_wanted(cards.ids())
    order = [text.split()[0].rstrip(":") for text in cards.texts(backlog.newest_missing(9)).values()]
    assert (set(order[:2]), set(order[2:4]), order[4:]) == ({"lib", "web"}, {"docs", "tests"}, ["a"])
    backlog.update(["saved"], set())
    assert backlog.newest_missing(1) == ["saved"]
