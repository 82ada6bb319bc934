"""What the built-in model is trained on."""

import pytest

from benchmarks.training.licenses import permissive_licenses
from benchmarks.training.pairs import mine_pairs

MIT = "Permission is hereby granted,\r\nfree of charge, to any person"
GPL = "GNU GENERAL PUBLIC LICENSE\nVersion 2"


@pytest.mark.parametrize(
    ("files", "licenses"),
    [
        ({"LICENSE-MIT": MIT, "licence.txt": "Apache License\n Version 2.0"}, ["Apache-2.0", "MIT"]),
        ({"COPYING": GPL, "LICENSE.bundled": MIT}, []),
        ({"LICENSE": f"{GPL}\n{MIT}"}, []),
        ({"LICENSE": "All rights reserved", "lib/LICENSE": MIT}, []),
    ],
)
def test_only_a_license_that_is_known_to_be_permissive_counts(repo, files, licenses):
    for path, text in files.items():
        repo.write(path, text)
    repo.commit()
    assert permissive_licenses(repo.root) == licenses


def test_descriptions_are_paired_with_code_that_lacks_them(repo):
    python = 'def total(cart):\n    """Add up the prices. Tax is left out."""\n    return sum(cart)\n'
    for path in ("cart.py", "tests/test_cart.py", "pkg/_vendor/cart.py"):
        repo.write(path, python)
    repo.write(
        "Mail.java", "class Mail {\n/** Greets a new user.\n * @param a b */\n@Override\nvoid send() {}}\n"
    )
    repo.commit()
    repo.write("Mail.java", repo.read("Mail.java").replace("{}", "{ retry(); }"))
    repo.git("commit", "-qam", "Retry after a timeout (#12)\n\nSigned-off-by: A <a@example.invalid>")
    pairs = {pair.description: pair for pair in mine_pairs(repo.root, seed=0)}
    assert pairs.keys() == {
        "Add up the prices\nTax is left out.",
        "Greets a new user.\n",
        "Retry after a timeout\n",
    }
    assert pairs["Add up the prices\nTax is left out."][1:] == (
        "cart.py",
        "total",
        "def total(cart):\n    return sum(cart)",
    )
    assert "void send() {}" in pairs["Retry after a timeout\n"].code
    assert "retry" not in pairs["Retry after a timeout\n"].code
