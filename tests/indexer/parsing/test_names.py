import pytest

from indexer.parsing.names import is_owned_by, join_signature, split_qualified_name


@pytest.mark.parametrize(
    "text", ["Cart.total", " Cart::total() ", "Cart#total", "Cart->total", r"\Cart\total", "(*Cart).total"]
)
def test_each_languages_spelling_of_a_method(text):
    assert split_qualified_name(text) == ["Cart", "total"]


@pytest.mark.parametrize(
    "text",
    [
        "(*Cart[T]).total",
        "(*Cart[...]).total",
        "(c *Cart[K, V]) total",
        "Cart::<Vec<T>>::total",
        "<Cart<T> as shop::Priced>::total",
        "Cart<T>.total<U>(java.util.List<U>, int[])",
        "Cart.prototype.total",
    ],
)
def test_type_arguments_parameters_and_traits_are_not_part_of_a_name(text):
    assert split_qualified_name(text) == ["Cart", "total"]


@pytest.mark.parametrize(
    "name", ["*out*", "operator*", "save!", "operator[]", "<=>", "<init>", "text/html", "xlink:href"]
)
def test_punctuation_that_belongs_to_a_name_is_kept(name):
    assert split_qualified_name(name) == [name]


@pytest.mark.parametrize("text", ["", " ", ".", "()", "::"])
def test_text_without_a_name(text):
    assert split_qualified_name(text) == []


@pytest.mark.parametrize(
    ("owners", "directly", "with_gaps"),
    [
        ("", True, True),
        ("Cart", True, True),
        ("shop models cart Cart", True, True),
        ("models Cart", True, True),
        ("shop Cart", False, True),
        ("Cart shop", False, False),
        ("Bag", False, False),
    ],
)
def test_owners_are_modules_and_then_types(owners, directly, with_gaps):
    arguments = (owners.split(), "Cart.total", "shop/models/cart.py")
    assert is_owned_by(*arguments) == directly
    assert is_owned_by(*arguments, allow_gaps=True) == with_gaps


def test_a_signature_ends_with_its_parameter_list():
    lines = ["def total(", "    self,", "    tax=(0, 1),", ") -> int:", "    return f(tax)"]
    assert join_signature(lines) == "def total(self, tax=(0, 1)) -> int:"
