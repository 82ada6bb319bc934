"""A URL leads to its handler in a search, a context and a symbol lookup, and other paths do not."""

import random

import pytest

from indexer.protocol import FindSymbol, Scope
from indexer.routes.finder import find_routes
from indexer.routes.urls import find_urls
from indexer.search.symbols import find_symbol

URLS = """from shop import views
urlpatterns = [path("orders/<int:id>/refund", views.give_back), path("login", views.enter), path("<slug>", views.page)]
"""


@pytest.fixture(autouse=True)
def shop(repo):
    repo.write("shop/urls.py", URLS)
    repo.write("shop/views.py", "def enter(): ...\n\n\ndef give_back():\n    return 1\n\n\ndef page(): ...\n")
    repo.write("orders/refund.py", "def refund_orders(orders):\n    return 'orders refund'\n")


@pytest.mark.parametrize(
    "query",
    [
        "/orders/12/refund",
        "orders/12/refund",
        "/Orders/{id}/refund/",
        "post /orders/12/refund",
        "https://shop.acme.com/orders/12/refund?a=/login#top",
        "localhost:8000/orders/12/refund",
        "GET /shop/orders/12/refund",
        '1.2.3.4 - - [12/Mar/2026:09:14:02] "POST /orders/12/refund HTTP/1.1" 500 "https://acme.com/login"',
        '{"method":"POST","url":"/orders/12/refund","status":500}',
        "why does (/orders/12/refund) fail?",
        "为什么/orders/12/refund 很慢",
        "It fails.\r\nInternal Server Error: /orders/12/refund.\r\n" + "and so on " * 20,
    ],
)
def test_the_handler_comes_first_and_its_route_next(find, pack, query):
    assert [(hit["path"], hit["line"]) for hit in find(query)[:2]] == [
        ("shop/views.py", 4),
        ("shop/urls.py", 2),
    ]
    assert "def give_back" in pack(query)["passages"][0]["text"]


@pytest.mark.parametrize(
    "text",
    [
        "https://github.com/login",
        "https://docs.acme.org/orders/12/refund",
        "https://acme.org/blog/login",
        "/home/ann/shop/login",
        "/usr/bin/login",
        "/srv/site/old/login",
        'File "/app/orders/12/refund.py", line 3',
        "shop/login.py",
        "/orders",
        "either/or, and / or <b>a</login>",
    ],
)
def test_a_file_or_another_site_is_no_route(index, text):
    index.refresh()
    assert find_routes(index, text) == []


def test_a_url_is_a_symbol(index):
    index.refresh()
    page = find_symbol(index, FindSymbol("POST /orders/1/refund"))
    assert [item["symbol"] for item in page["definitions"]] == ["give_back", "/orders/<int:id>/refund"]
    assert find_symbol(index, FindSymbol("/login", Scope(paths=("shop/urls.py",))))["total"] == 1


def test_a_url_alone_is_enough_for_a_follow_up(pack):
    assert "def enter" in pack("and /login?", earlier_text="the login page is slow")["passages"][0]["text"]


def test_an_edited_route_is_found_at_once(repo, find):
    assert find("/login")[0]["symbol"] == "enter"
    repo.write("shop/urls.py", URLS.replace("views.enter", "views.page"))
    assert find("/login")[0]["symbol"] == "page"


def test_no_pattern_or_url_is_an_error(repo, index):
    pieces = [*"/(){}[]<>*?+:.\\^$|%#", "a", "/a", "/:a", "(?P<a>", "[[...a]]", "é", "%ff"]
    choose = random.Random(1).choices
    routes = (f"app.get('/a/{''.join(choose(pieces, k=6))} ', () => 1);" for _ in range(150))
    repo.write("app.js", "\n".join([*routes, "app.use('/a', app); app.use(require('')); app.get('/b', $);"]))
    index.refresh()
    for _ in range(20):
        text = f"GET /a/{''.join(choose(pieces, k=4))}"
        assert find_urls(text)
        assert all(path == "app.js" or path.startswith("shop/") for path, _ in find_routes(index, text))
