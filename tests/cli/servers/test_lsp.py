"""`mc lsp`, as an editor uses it."""

import os
import signal
import threading
import time
from contextlib import ExitStack, closing

import pytest

from indexer import transport
from tests.support.completion import Editor, Infill, text_event
from tests.support.model import Events
from tests.support.repo import wait_until

CART = "class Cart:\n    def total(self, tax):\n        return 0\n\n\ndef empty():\n    return Cart()\n"
CANCELLED = -32800


@pytest.fixture
def infill(model, monkeypatch):
    monkeypatch.setenv("MC_COMPLETION_MODEL", "coder")
    return Infill(model)


@pytest.fixture
def start(repo, tmp_path):
    log = tmp_path / "lsp.log"
    with ExitStack() as stack:
        stream = stack.enter_context(log.open("wb"))
        yield lambda **options: stack.enter_context(closing(Editor(repo, stream, **options)))
    assert "Traceback" not in log.read_text()


def test_a_suggestion_from_an_unsaved_buffer_and_the_graph(repo, infill, start):
    repo.write("cart.py", CART)
    repo.write("my shop.py", "saved = 1\n")
    editor = start()
    assert "inlineCompletionProvider" in editor.capabilities
    infill.reply = "total(0.2))\nprint('more')\n"
    buffer = "from cart import empty\r\n\x0c\r\nprint('😀', empty().‸)\r\ndone = True\r\n"
    editor.complete_until(lambda: "def total" in infill.sent, "my shop.py", buffer)
    request = infill.requests[-1]
    assert request["prompt"].startswith("# cart.py\n# class Cart:\n#   def total(self, tax):\n")
    assert request["prompt"].endswith("# my shop.py\nfrom cart import empty\n\x0c\nprint('😀', empty().")
    assert request["suffix"].startswith(")\ndone = True\n") and "saved" not in infill.sent
    assert editor.complete("my shop.py", buffer) == "total(0.2)"

    for uri in ("untitled:Untitled-1", "file://"):
        infill.requests.clear()
        editor.complete_until(lambda: "def total" in infill.sent, uri, "import cart\ncart.empty().‸")
    infill.requests.clear()
    assert editor.complete(f"git:{repo.root}/cart.py", "x = ‸") == "" and not infill.requests
    assert not editor.messages

    editor.ask("shutdown")
    editor.send(method="exit")
    assert editor.process.wait(60) == 0 and editor.process.stdout.read() == b""


def test_an_outdated_request_is_cancelled_and_its_connection_closed(repo, infill, start):
    def endless(hung_up):
        try:
            while True:
                yield text_event("")
                time.sleep(0.01)
        finally:
            hung_up.set()

    def hang_up_by(outdate):
        hung_up = threading.Event()
        infill.requests.clear()
        infill.reply = Events(endless(hung_up))
        number = editor.begin_completion("a.py", "x = ‸\n")
        wait_until(lambda: infill.requests)
        time.sleep(0.05)
        infill.reply = "2"
        outdate(number)
        assert editor.answer(number)["error"]["code"] == CANCELLED
        assert hung_up.wait(60)

    repo.write("a.py", "")
    editor = start()
    hang_up_by(lambda _: editor.show("a.py", "x = 1‸\n"))
    hang_up_by(lambda number: editor.send(method="$/cancelRequest", params={"id": number}))
    assert editor.complete("a.py", "y = ‸\n") == "2" and not editor.messages
    editor.process.terminate()  # Its input is still open.
    assert editor.process.wait(60) == 143


def test_an_index_that_does_not_answer_delays_no_suggestion(repo, infill, start):
    repo.write("cart.py", CART)
    repo.search("cart")
    service = transport.lock_owner(repo.client.folder)
    editor = start()
    os.kill(service, signal.SIGSTOP)
    try:
        assert editor.complete("new.py", "import cart\ncart.‸") == "pass"
        assert editor.complete("new.py", "import cart\nx = cart.‸") == "pass"
        assert "def empty" not in infill.sent and transport.lock_owner(repo.client.folder) == service
    finally:
        os.kill(service, signal.SIGCONT)
    editor.complete_until(lambda: "def empty" in infill.sent, "new.py", "import cart\ncart.‸")


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 18), ("utf-8", 20)])
def test_navigation_follows_unsaved_lines_and_needs_no_model(repo, start, encoding, column):
    def places(found):
        return [
            (
                item["uri"].rpartition("/")[2],
                item["range"]["start"]["line"],
                item["range"]["start"]["character"],
            )
            for item in found
        ]

    def definition(name, marked):
        return places(editor.ask("textDocument/definition", **editor.show(name, marked)))

    shop = "from cart import Cart as Bag\r\ndef buy(bag: Bag):\r\n  print('😀', bag.to‸tal(1))\r\n"
    repo.write("cart.py", CART)
    repo.write("bill.py", "class Bill:\n    def total(self):\n        return 1\n")
    repo.write("shop.py", shop.replace("‸", ""))
    repo.write("shop.sol", "contract Order {}\ncontract List is Order {}\n")
    editor = start(encodings=(encoding,))
    editor.show("cart.py", "# Unsaved.\n" + CART)

    assert definition("shop.py", "# One.\r\n# Two.\r\n" + shop) == [("cart.py", 2, 8)]
    unmarked = shop.replace("‸", "")
    assert definition("shop.py", unmarked.replace(": Bag", ": ‸Bag")) == [("cart.py", 1, 6)]
    assert definition("shop.py", unmarked.replace("print", "pri‸nt")) == []
    assert definition("shop.py", unmarked + "‸empty()") == [("cart.py", 6, 4)]  # By name, as it is not saved.
    assert definition("shop.sol", "contract Order {}\ncontract List is ‸Order {}\n") == [("shop.sol", 0, 9)]

    place = editor.show("cart.py", "# Unsaved.\n" + CART.replace("total", "‸total"))
    uses = editor.ask("textDocument/references", **place, context={"includeDeclaration": False})
    assert places(uses) == [("shop.py", 2, column)] and uses[0]["range"]["end"]["character"] == column + 5
    everything = editor.ask("textDocument/references", **place, context={"includeDeclaration": True})
    assert places(everything) == [("cart.py", 2, 8), ("shop.py", 2, column)]

    symbols = editor.ask("workspace/symbol", query="ttl")
    assert {(item["name"], item["containerName"]) for item in symbols} == {
        ("total", "Cart"),
        ("total", "Bill"),
    }
    assert editor.ask("workspace/symbol", query="") and not editor.messages


def test_every_reference_in_a_long_table_is_listed_and_a_skipped_file_is_named(repo, start):
    rows = "    {\n        'v': fee(),\n    },\n" * 2500
    repo.write("table.py", f"def fee(): ...\nROWS = [\n{rows}]\n")
    repo.write("big.py", "fee()\n" * 200_000)
    editor = start()
    position = editor.show("table.py", f"# New.\ndef f‸ee(): ...\nROWS = [\n{rows}]\n# New.\n")
    found = editor.ask("textDocument/references", **position, context={"includeDeclaration": False})
    assert [location["range"]["start"]["line"] for location in found] == list(range(4, 7502, 3))
    assert "big.py" in str(editor.messages)
