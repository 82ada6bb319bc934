"""Quoted text in a locale file brings the code that uses its key."""

import pytest

PHRASE = "Ihr Korb hat 3 Äpfel"
FORMATS = {
    "locales/de.json": ('{\n "cart": {\n  "size": "Ihr Korb hat {{n}} \\u00c4pfel"\n }\n}', 't("cart.size")'),
    "locales/de/cart.json": ('{"a":"b","size_other":"Ihr Korb hat {n} Äpfel"}', 't("cart:size")'),
    "i18n/de.json": (
        '{\n "cart.size": [\n  "Ein Apfel",\n  "Ihr Korb hat %d Äpfel"\n ]\n}',
        'plural("cart.size")',
    ),
    "messages/de.json": (
        '{\n "Cart": {\n  "size": "Ihr Korb hat {n} Äpfel"\n }\n}',
        'use("Cart"); t("size")',
    ),
    "config/locales/de.yml": (
        "de:\n  cart:\n    size:\n      other: Ihr Korb hat %{count} Äpfel",
        't("cart.size")',
    ),
    "locales/de.yaml": ("cart:\n  size: >-\n    Ihr Korb hat\n    {n} Äpfel", 't("cart.size")'),
    "lang/de/cart.php": (
        "<?php return [\n  'size' => 'Ein Apfel|Ihr Korb hat :n Äpfel',\n];",
        '__("cart.size")',
    ),
    "po/de.po": ('msgid "You have %s"\nmsgstr ""\n"Ihr Korb "\n"hat %s Äpfel"', '_("You have %s")'),
    "res/messages_de.properties": ("cart.size=Ihr Korb hat {0} \\u00c4pfel", 'get("cart.size")'),
    "App.de.resx": (
        '<data name="CartSize">\n <value>Ihr Korb hat {0} &#196;pfel</value>\n</data>',
        "App.CartSize",
    ),
    "app_de.arb": ('{\n "cartSize": "{n, plural, other {Ihr Korb hat # Äpfel}}"\n}', "l10n.cartSize(3)"),
    "de.lproj/A.strings": ('"cart_size" = "Ihr Korb hat %@ Äpfel";', 'text("cart_size")'),
    "res/values-de/strings.xml": (
        '<string name="cart_size">Ihr Korb hat %1$d Äpfel</string>',
        "R.string.cart_size",
    ),
}


@pytest.mark.parametrize("path", FORMATS)
def test_each_format_leads_to_the_use_of_its_key(repo, find, path):
    entry, use = FORMATS[path]
    repo.write(path, entry + "\n")
    repo.write("src/view.js", f"let a = 1;\n{use};\n")
    repo.write("src/korb.js", "function korb(hat) { return hat.size + t('cart.size_limit'); }\n")
    first = find(f"warum steht da „{PHRASE}“?")[0]
    assert (first["path"], first["line"]) == ("src/view.js", 2)


@pytest.fixture
def labels(repo):
    repo.write("intl/en.json", '{\n "label": {\n  "wipe-all": "Reset website"\n }\n}\n')
    repo.write("intl/zh.json", '{\n "label": {\n  "wipe-all": "重置统计数据"\n }\n}\n')
    repo.write("src/keys.js", "export const labels = {\n  wipeAll: 'label.wipe-all',\n};\n")
    repo.write("src/form.js", "export function form() {\n  return t(labels.wipeAll);\n}\n")
    repo.write("src/reset.js", "export function resetWebsite(website) {}\n")


@pytest.mark.parametrize("query", ["the 'Reset website' button is dead", "Reset website", "重置统计数据"])
def test_a_key_is_followed_through_a_table_of_names(labels, find, pack, query):
    assert find(query)[0]["path"] == "src/form.js"
    assert pack(query)["passages"][0]["reason"] == "shows that text"


@pytest.mark.parametrize("query", ["reset website", "how do I reset website data", 'log("Reset website")'])
def test_words_that_are_not_quoted_are_no_label(labels, find, query):
    assert all("translation" not in hit["signals"] for hit in find(query, explain=True))


@pytest.mark.parametrize("query", ["reset website", "how do I reset website data", "resetWebsite"])
def test_a_query_without_a_label_or_a_url_prepares_neither_locale_files_nor_routes(
    labels, index, find, pack, query
):
    def prepared():
        return {compute.__module__ for compute in index.cache} & {
            "indexer.search.translations",
            "indexer.routes.finder",
        }

    for ask in (find, pack):
        ask(query)
        assert not prepared()
    find('GET /reset says "Reset website"')
    assert len(prepared()) == 2
