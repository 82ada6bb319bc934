"""A small shop with a change to review, and the replies of a reviewing model."""

import json

CART = "def tax(amount):\n    return amount * 0.2\n\n\ndef total(amount):\n    return amount + tax(amount)\n"
API = "from shop.cart import tax\n\n\ndef quote(amount):\n    return tax(amount)\n"
TEST = "from shop.api import quote\n\n\ndef test_quote():\n    assert quote(10) == 2\n"
NONE = '{"findings": []}'


def change_shop(repo):
    """`tax` gains a parameter. `total` follows, and `quote` does not."""
    repo.write("shop/cart.py", CART)
    repo.write("shop/api.py", API)
    repo.write("tests/test_api.py", TEST)
    repo.commit()
    changed = CART.replace("tax(amount):", "tax(amount, rate):").replace("0.2", "rate")
    repo.write("shop/cart.py", changed.replace("+ tax(amount)", "+ tax(amount, 0.2)"))


def finding(path, line, severity="high", title="It breaks", **more):
    return {"severity": severity, "path": path, "line": line, "title": title, **more}


def findings(*entries):
    return json.dumps({"findings": entries})
