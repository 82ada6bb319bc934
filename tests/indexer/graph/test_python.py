def test_imports_aliases_and_re_exports(project):
    project.check(
        "fees.total",
        """
        == src/shop/fees.py
        def total(): ...
        == src/shop/__init__.py
        from .fees import total as grand  <- import
        __all__ = ["grand"]  <- use
        == src/shop/deep/a.py
        from ..fees import total  <- import
        from .. import fees, other
        total()  <- call
        handler = fees.total  <- use
        other.total()
        == src/shop/other.py
        def total(): ...
        total()
        == app.py
        import shop.fees
        import shop.fees as money
        from shop import grand as whole  <- import
        shop.fees.total()  <- call
        money.total()  <- call
        whole()  <- call
        shop.grand()  <- call
        == star.py
        from shop.fees import *
        total()  <- call
        == foreign.py
        import numpy
        from decimal import total
        total()
        numpy.total()
        == pasted.py
        total()  <- call?
        """,
    )


def test_scopes_comments_and_strings(project):
    project.check(
        "a.py:1",
        """
        == a.py
        def total():
            "Calls total()."
            return total()  <- call
        # total()
        text = "total()"
        shown = f"{total()}"  <- call
        def parameter(total):
            return total()
        def default(
            total=total,  <- use
        ):
            return total
        def local():
            total = 1
            return lambda: total
        def nested():
            def total(): ...
            total()
        [total for total in text]
        print(total=1)
        class Cart:
            def total(self):
                return total()  <- call
        @total  <- call
        def decorated(): ...
        """,
    )


def test_receivers(project):
    project.check(
        "Cart.total",
        """
        == cart.py
        class Cart:
            def total(self): ...
            def twice(self):
                return self.total()  <- call
            @classmethod
            def empty(cls):
                return cls()
        class Order:
            def total(self):
                return self.total()
        def load() -> "Cart": ...
        == use.py
        from typing import Optional
        from cart import Cart as Basket, Order, load
        def declared(a: Basket, b: Order, c: Optional["Basket"], d: Basket | None, e: list[Basket], f):
            a.total()  <- call
            b.total()
            c.total()  <- call
            d.total()  <- call
            for item in e:
                item.total()  <- call
            f.total()  <- call?
        def constructed():
            a = Basket()
            b = Order()
            a.total()  <- call
            b.total()
            load().total()  <- call
            Basket.empty().total()  <- call
            with Basket() as c:
                c.total()  <- call
        def either(flag):
            a = Basket()
            if flag:
                a = Order()
            a.total()  <- call?
        class Till:
            kept: Basket
            def __init__(self, order: Order):
                self.cart = Basket()
                self.order = order
            def ring(self):
                self.cart.total()  <- call
                self.kept.total()  <- call
                self.order.total()
        """,
    )


def test_overrides(project):
    project.check(
        "Cart.total",
        """
        == a.py
        class Base:
            def total(self): ...  <- inherit?
        class Cart(Base):
            def total(self): ...
        class Gift(Cart):
            def total(self):  <- inherit
                return super().total()  <- call
        class Plain(Cart): ...
        class Order(Base):
            def total(self): ...
        def use(base: Base):
            base.total()  <- call?
            Plain().total()  <- call
            Order().total()
        """,
    )


def test_a_class_and_its_constructor(project):
    project.check(
        "Cart",
        """
        == a.py
        class Cart:
            def __init__(self): ...
        class Gift(Cart): ...  <- inherit
        def make() -> Cart:  <- use
            return Cart()  <- call
        def later(carts: "list[Cart]"): ...  <- use
        """,
    )
    assert [row["line"] for row in project.refs("Cart.__init__")["references"]] == [5]


def test_definitions_that_lead_to_themselves(project):
    project.check(
        "Cart.total",
        """
        == a.py
        from b import loop, Other
        class Cart(Other):
            def total(self): ...
        x = x.next
        x.total()  <- call?
        loop.total()  <- call?
        == b.py
        from a import loop, Cart
        class Other(Cart): ...
        """
        + "        v0 = 1\n"
        + "".join(f"        v{n + 1} = v{n}.next()\n" for n in range(2000))
        + "        v2000.total()  <- call?\n",
    )
