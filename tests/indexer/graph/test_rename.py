"""In these projects, `«old|new»` is text that the rename changes, and `<- use?` marks a line that it lists."""

import re

import pytest

from indexer.common.errors import UsageError
from indexer.graph.rename import plan_rename
from indexer.protocol import PlanRename

CHANGE = re.compile(r"«(.*?)\|(.*?)»")


def plan(project, text, *request):
    marked = project.write_files(CHANGE.sub(r"\1", text))
    project.index.refresh()
    return plan_rename(project.index, PlanRename(*request)), [mark[:2] for mark in marked]


def renamed(line):
    text = line["text"]
    for start, end, new in reversed(line["replacements"]):
        text = text[:start] + new + text[end:]
    return text.strip()


RENAMES = {
    "python imports, aliases and __all__": (
        "total",
        """
        == shop/sums.py
        def «total|amount»(): ...
        == shop/__init__.py
        from .sums import «total|amount» as «total|amount»
        __all__ = ["«total|amount»"]
        == bill.py
        import shop
        from shop import «total|amount» as add
        print("é€😀", add(), shop.«total|amount»(), shop.sums.«total|amount»())
        def other(total): return total
        patch("shop.total")  <- use?
        thing().total()  <- use?
        == README.md
        Call `total`.  <- use?
        It returns the total.
        """,
    ),
    "overrides, their base and its other overrides": (
        "Gift.total",
        """
        == cart.py
        class Cart:
            def «total|amount»(self): ...
        class Gift(Cart):
            def «total|amount»(self): return super().«total|amount»()
        class Sale(Cart):
            def «total|amount»(self): ...
        class Order:
            def total(self): ...
        def ring(cart: Cart, order: Order): return cart.«total|amount»() + order.total()
        """,
    ),
    "a field that is assigned twice": (
        "Cart.total",
        """
        == cart.py
        class Cart:
            def __init__(self, total): self.«total|amount» = total
            def clear(self): self.«total|amount» = 0
        Cart(total=1)  <- use?
        """,
    ),
    "the keywords of a generated constructor": (
        "Cart.total",
        """
        == cart.py
        @dataclass
        class Cart:
            «total|amount»: int
        class Order(BaseModel):
            total: int
        Cart(«total|amount»=Order(total=1).total)
        rows.filter(cart__total__gt=1)  <- use?
        load().get_total_display()  <- use?
        """,
    ),
    "a fixture": (
        "total",
        """
        == conftest.py
        def «total|amount»(): ...
        == test_cart.py
        def test_cart(total):  <- use?
            assert total  <- use?
        """,
    ),
    "re-exports and shorthand values": (
        "total",
        """
        == sums.ts
        export function «total|amount»(a: string): number
        export function «total|amount»(a: any) { return 1 }
        export default «total|amount»
        == index.ts
        export { «total|amount», «total|amount» as add } from './sums'
        == bill.ts
        import { «total|amount», add } from '.'
        import plus from './sums'
        export const api = { «total|total: amount», add, plus }
        api.total()
        == old.js
        const { «total|amount» } = require('./sums')
        «total|amount»()
        """,
    ),
    "shorthand keys": (
        "Cart.total",
        """
        == cart.ts
        interface Cart { «total|amount»: number }
        function copy(cart: Cart) {
          const { «total|amount: total» } = cart
          const same: Cart = { «total|amount: total» }
          show({ total })  <- use?
        }
        class Gift implements Cart { «total|amount» = 1 }
        """,
    ),
    "props": (
        "Props.total",
        """
        == Cart.tsx
        type Props = { «total|amount»: number }
        const Cart = ({ «total|amount: total» }: Props) => <b>{total}</b>
        const page = <Cart «total|amount»={1} />
        const other = <Chart total={1} />  <- use?
        """,
    ),
    "a local function": (
        "total",
        """
        == cart.js
        function ring() { const «total|amount» = () => 1; «total|amount»() }
        == other.js
        thing.total("total")
        == page.html
        {{ total }}
        """,
    ),
    "markup": (
        "sumUp",
        """
        == sums.js
        export function «sumUp|amount»() {}
        == A.vue
        <template><Row :«sum-up|sum-up="amount"» :sum-up="«sumUp|amount»(1)">{{ «sumUp|amount»(2) }}</Row></template>
        <script setup>import { «sumUp|amount» } from './sums'</script>
        == B.vue
        <template><b @click="«sumUp|amount»" /></template>
        <script>
        import { «sumUp|amount» } from './sums'
        export default { methods: { «sumUp|amount», go() { this.«sumUp|amount»() } } }
        </script>
        == C.svelte
        <script>import { «sumUp|amount» } from './sums'</script>
        <b class:«sumUp|sumUp={amount}»>{«$sumUp|$amount»}</b>
        <Row {sumUp} />  <- use?
        == page.html
        <b onclick="sumUp()">  <- use?
        """,
    ),
    "a watcher": (
        "A.vue:3",
        """
        == A.vue
        <script>
        export default {
          computed: { «total|amount»() {} },
          watch: { «total|amount»() { this.«total|amount» } },
        }
        </script>
        """,
    ),
    "go interfaces": (
        "Cart.total",
        """
        == a.go
        package a
        type Summer interface { «total|amount»() int }
        type Cart struct{}
        func (c *Cart) «total|amount»() int { return 1 }
        type Order struct{}
        func (o Order) «total|amount»() int { return 2 }
        func ring(s Summer) int { return s.«total|amount»() }
        """,
    ),
    "go files for several platforms": (
        "total",
        """
        == a_linux.go
        package a
        func «total|amount»() {}
        == a_windows.go
        package a
        func «total|amount»() {}
        == b.go
        package a
        func ring() { «total|amount»() }
        """,
    ),
    "constructors": (
        "total",
        """
        == A.java
        class «total|amount» { «total|amount»() {} «total|amount»(int a) {}
          static «total|amount» make() { return new «total|amount»(); } }
        """,
    ),
    "generated accessors": (
        "Cart.total",
        """
        == Cart.java
        @Data class Cart { int «total|amount»; }
        class Shop { void ring(Cart cart) { cart.«setTotal|setAmount»(cart.«getTotal|getAmount»()); } }
        """,
    ),
    "ruby attributes": (
        "Cart.total",
        """
        == cart.rb
        class Cart
          attr_reader «:total|:amount»
          def clear; «@total|@amount» = 0; end
        end
        Cart.new.«total|amount»
        """,
    ),
    "rust shorthands": (
        "total",
        """
        == lib.rs
        const «total|amount»: u8 = 1;
        fn make() -> Cart { Cart { «total|total: amount» } }
        """,
    ),
    "prototypes": (
        "Cart.total",
        """
        == cart.h
        class Cart { int «total|amount»(); };
        == cart.cpp
        int Cart::«total|amount»() { return 1; }
        int ring(Cart &cart) { return cart.«total|amount»(); }
        """,
    ),
}


@pytest.mark.parametrize("case", RENAMES)
def test_what_is_certain_is_renamed_and_the_rest_is_listed(project, case):
    name, text = RENAMES[case]
    result, marked = plan(project, text, name, "amount")
    expected = [CHANGE.sub(r"\2", line).strip() for line in text.split("\n") if "«" in line]
    assert sorted(map(renamed, result["lines"])) == sorted(expected)
    assert sorted((line["path"], line["line"]) for line in result["uncertain"]) == marked


SHOP = """
    == cart.py
    from library import Model
    def total(rows): return len(rows)
    def fee():
        rate = 1
        return total([]) + rate
    class Cart(Model):
        def __init__(self): ...
        def add(self): ...
        def save(self): super().save()
    class Gift(Cart):
        def wrap(self): ...
    == bill.py
    import json
    from cart import total
    total([])
    == order.py
    def fee(): ...
    == go.mod
    module shop
    == sums/a.go
    package sums
    func Sum() {}
    type File struct{}
    func (f File) Flush() {}
    == vendor/log/a.go
    package log
    type Sink interface { Flush() }
    == main.go
    package main
    import "shop/sums"
    func main() { sums.Sum() }
    == Card.vue
    <template />
    == schema.prisma
    model Site {
    }
    """


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("fee", "cost"), r"2 definitions have this name: fee \(cart.py:3\), fee \(order.py:1\). Give path"),
        (("total", "cost", "order.py"), "not defined in order.py"),
        (("totl", "cost"), "Did you mean `total`"),
        (("cart.py:4", "cost"), "local variable"),
        (("cart.py:2:11", "cost"), "a parameter"),
        (("total", "2nd"), "not a valid name"),
        (("total", "a b"), "not a valid name"),
        (("total", ""), "not a valid name"),
        (("total", "class"), "reserved word"),
        (("total", "total"), "already has that name"),
        (("total", "fee"), "already declared at cart.py:3"),
        (("total", "rate"), "already declared at cart.py:4"),
        (("total", "json"), "already declared at bill.py:1"),
        (("total", "len"), "cart.py:2 already uses `len`"),
        (("add", "save"), "already declared at cart.py:9"),
        (("add", "wrap"), "already declared at cart.py:11"),
        (("wrap", "add"), "already declared at cart.py:8"),
        (("save", "store"), "overrides a member of a library"),
        (("Cart.__init__", "make"), "rename its type"),
        (("Sum", "sum"), "main.go:3 is in another package"),
        (("File.Flush", "Sync"), "member of a library, in vendor/log/a.go"),
        (("Card", "Tile"), "Move that file"),
        (("Site", "Page"), "Edit what find_references lists"),
    ],
)
def test_a_rename_that_is_unclear_or_would_break_the_code_is_refused(project, arguments, error):
    with pytest.raises(UsageError, match=error):
        plan(project, SHOP, *arguments)


@pytest.mark.parametrize("arguments", [("fee", "cost", "order.py"), ("order.py:1", "cost")])
def test_a_path_or_a_line_chooses_among_definitions(project, arguments):
    result, _ = plan(project, SHOP, *arguments)
    assert list(map(renamed, result["lines"])) == ["def cost(): ..."]
