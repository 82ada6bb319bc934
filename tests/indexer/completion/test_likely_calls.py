"""Which signatures are chosen for a cursor."""

import pytest

from indexer.completion.likely_calls import find_likely_calls
from indexer.protocol import FindLikelyCalls


def shown(index, path, marked, size=3000):
    before, after = marked.split("‸")
    found = find_likely_calls(index.snapshot, FindLikelyCalls(path, before, after, size))
    return {file["path"]: file["text"] for file in found["files"]}


def methods(names):
    return "".join(f"    def {name}(self):\n        pass\n" for name in names)


PROJECT = {
    "base.py": "class Base:\n    def save(\n        self,\n        force=False,\n    ):\n        return 1\n",
    "cart.py": "from base import Base\nclass Cart(Base):\n    def __init__(self, owner):\n        pass\n"
    + methods(["total"]),
    "point.py": "class Point:\n    x: int\n    y: int\n",
    "go.mod": "module shop\n",
    "store/store.go": "package store\ntype Store struct{}\nfunc Open() *Store { return nil }\n",
    "store/put.go": "package store\nfunc (s *Store) Put(key string) error {\n\treturn nil\n}\n",
    "web/index.ts": "export * from './api';\n",
    "web/api.ts": "export class Api {\n  load(id: number) {}\n}\nexport function connect(): Api {}\n",
    "Mailer.php": "<?php\nnamespace App;\nclass Mailer {\n  public function send($to)\n  {}\n}\n",
    "src/lib.rs": "mod bank;\n",
    "src/bank.rs": "pub struct Bank;\nimpl Bank {\n    pub fn pay(&self) {}\n}\n",
    "Till.java": "package shop;\nclass Till {\n  void ring(int cents) {}\n}\n",
}
GO = 'package main\nimport "shop/store"\nfunc main() {\n\ts := store.Open()\n\t'
CURSORS = [
    (
        "a.py",
        "from cart import Cart\ndef f(c: Cart):\n    if g(c.‸\n",
        "base.py",
        "  def save(self, force=False):",
    ),
    ("a.py", "from cart import Cart\nx = ‸", "cart.py", "class Cart(Base):\n  def __init__(self, owner):"),
    ("a.py", "from point import Point\nPoint(1, ‸)", "point.py", "class Point:\n  x: int\n  y: int"),
    ("a.py", "from point import Point\n# Make a ‸", "point.py", "class Point:"),
    ("a.py", "def f(cart):\n    cart.‸", "cart.py", "def total(self):"),
    ("main.go", GO + "if err := s.‸\n}\n", "store/put.go", "func (s *Store) Put(key string) error"),
    ("store/new.go", "package store\nfunc f() {\n\t‸\n}\n", "store/store.go", "func Open() *Store"),
    ("a.ts", "import * as web from './web';\nweb.‸", "web/api.ts", "function connect(): Api"),
    ("a.ts", "import { connect } from './web';\nconnect().‸", "web/api.ts", "load(id: number)"),
    (
        "app/a.php",
        "<?php\nuse App\\Mailer;\nfunction f(Mailer $m) {\n  $m->‸\n}\n",
        "Mailer.php",
        "send($to)",
    ),
    ("src/a.rs", "use crate::bank::Bank;\nfn f(b: Bank) {\n    b.‸\n}\n", "src/bank.rs", "pub fn pay(&self)"),
    (
        "A.java",
        "package shop;\nclass A {\n  void f(Till t) {\n    t.‸\n  }\n}\n",
        "Till.java",
        "ring(int cents)",
    ),
]


def test_a_half_written_line_is_resolved_in_each_language(repo, index):
    for path, text in PROJECT.items():
        repo.write(path, text)
    index.refresh()
    for path, marked, defining, signature in CURSORS:
        assert signature in shown(index, path, marked).get(defining, ""), marked
    assert shown(index, "notes.txt", "Cart.‸") == shown(index, "a.py", "‸", size=0) == {}


@pytest.fixture
def large_class(repo):
    """A type with far more methods than fit."""
    names = [f"step_{number}" for number in range(100)] + ["refund_order", "audit", "wrap_gift"]
    repo.write("big.py", "class Big:\n" + methods(names))
    return "from big import Big\ndef {}(big: Big):\n    big.{}‸\n"


def test_of_too_many_the_likeliest_are_kept(repo, index, large_class):
    repo.write("other.py", "def f(big):\n    big.audit()\n")
    index.refresh()
    plain = shown(index, "a.py", large_class.format("f", ""), 200)["big.py"]
    assert len(plain) <= 200 and "audit" in plain and "refund" not in plain and "wrap" not in plain
    assert "refund_order" in shown(index, "a.py", large_class.format("refund", ""), 200)["big.py"]
    assert "wrap_gift" in shown(index, "a.py", large_class.format("f", "wr"), 200)["big.py"]


def test_the_saved_copy_of_the_buffer_is_ignored(repo, index, large_class):
    buffer = large_class.format("f", "")
    index.refresh()
    unsaved = shown(index, "a.py", buffer, 200)
    repo.write("a.py", buffer.replace("‸", "wrap_gift()") + "def only_on_disk():\n    pass\n")
    index.refresh()
    assert shown(index, "a.py", buffer, 200) == unsaved
    assert "a.py" not in shown(index, "a.py", "‸")


def test_a_long_buffer_keeps_its_distant_imports_and_fields(repo, index):
    for path in ("base.py", "cart.py"):
        repo.write(path, PROJECT[path])
    index.refresh()
    body = "        a = 1\n        {}\n        return a\n"
    filler = "".join(f"    # É\n    def m{number}(self):\n{body.format('b = 2')}" for number in range(60))
    opening = f"import cart\nclass Shop:\n    def __init__(self):\n{body.format('self.held = cart.Cart()')}"
    buffer = f"{opening}{filler}    def pay(self):\n        self.held.‸\n{filler}"
    assert "def save" in shown(index, "a.py", buffer)["base.py"]
