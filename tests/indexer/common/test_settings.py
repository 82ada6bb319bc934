import pytest

from indexer.common.errors import McError
from indexer.common.settings import load_settings


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("budget", " 0 ", 0),
        ("effort", "High ", "high"),
        ("allow_commands", "make, ls ,", ("make", "ls")),
        ("check", " 12 ", "12"),
        ("check", "caf\udce9", "caf\udce9"),
    ],
)
def test_a_variable_is_converted_to_its_settings_type(home, monkeypatch, name, text, value):
    monkeypatch.setenv(f"MC_{name.upper()}", text)
    assert getattr(load_settings(), name) == value


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("max_steps = 0", "a whole number from 1 up"),
        ("budget = -1", "a whole number from 0 up"),
        ("budget = true", "a whole number"),
        ("budget = 1.5", "a whole number"),
        ('budget = "many"', "a whole number"),
        ("model = 5", "a quoted string"),
        ("prices = [1]", "a list of strings"),
        ('effort = "max"', "one of none, low, medium, high"),
    ],
)
def test_an_invalid_value_is_reported_with_its_file_and_the_expected_type(home, line, expected):
    (home / "config").mkdir(parents=True)
    (home / "config/config.toml").write_text(line)
    with pytest.raises(McError, match=f"config.toml: `{line.split()[0]}` must be {expected}"):
        load_settings()


@pytest.mark.parametrize("name", ["MC_BUDGET", "MC_EFFORT"])
def test_a_variable_that_is_not_utf_8_is_reported(home, monkeypatch, name):
    monkeypatch.setenv(name, "\udce9")
    with pytest.raises(McError, match=name):
        load_settings()
