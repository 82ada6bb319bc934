"""The errors that the model is told about after its edits, from the real ty."""

import shlex
import subprocess
import sys

import pytest

from agent.checks.language_servers import diagnostics
from tests.support.language_servers import TY, edit, errors_in, notices, write_script
from tests.support.model import call, count_tokens

pytestmark = pytest.mark.usefixtures("shop")

BREAK = edit("fees.py", "days: int", "days: str")
FIX = edit("fees.py", "days: str", "days: int")


def run(command):
    return call("execute_command", command=command)


def test_new_errors_come_once_with_the_last_edit_of_a_step(model, start_agent):
    tax = call("write_file", path="tax.py", content="rate = missing\n")
    model.says([BREAK, tax, run("true")], edit("fees.py", "def fee", "# Moved.\ndef fee"), "See bill.py:3.")
    agent = start_agent()
    done = agent.ask("go")
    assert list(map(errors_in, model.results())) == [[], ["fees.py:2", "tax.py:1", "bill.py:3"], [], []]
    assert "tax.py:1: Name `missing` used when not defined\n    rate = missing\n" in model.results()[1]
    assert notices(agent) == ["ty finds 3 new errors in fees.py, tax.py, bill.py."]
    assert done.citations[0]["verified"]


@pytest.mark.parametrize("fix", [FIX, run("perl -pi -e s/str/bool/ fees.py; echo > bill.py")])
def test_what_a_later_call_of_the_step_fixes_is_not_reported(model, start_agent, fix):
    model.says([BREAK, fix], "Done.")
    start_agent().ask("go")
    assert "After your edits" not in model.text()


def test_an_error_that_is_made_again_is_reported_again(model, start_agent):
    model.says(BREAK, FIX, BREAK, "Done.")
    start_agent().ask("go")
    assert [len(errors_in(result)) for result in model.results()] == [2, 0, 2]


def test_a_user_is_found_through_a_re_export_and_an_importer_of_a_constant_too(shop, model, start_agent):
    shop.write("front.py", "from fees import fee as fee\n")
    shop.write("far.py", "from front import fee\n\nfee(2)\n")
    shop.write("limits.py", "MOST = 1\n")
    shop.write("near.py", "import limits\n\nprint(limits.MOST)\n")
    model.says([BREAK, edit("limits.py", "MOST = 1", "")], "Done.")
    start_agent().ask("go")
    assert {"far.py:3", "near.py:3"} <= set(errors_in(model.results()[-1]))


def test_what_a_command_changed_is_known_to_the_server(shop, model, start_agent):
    shop.write("rates.py", "LOW = 1\n")
    model.says(
        edit("bill.py", "total", "from rates import LOW\ntotal"),
        run("echo 'HIGH = 2' >> rates.py"),
        edit("bill.py", "total", "from rates import HIGH\nfrom rates import NONE\ntotal"),
        "Done.",
    )
    start_agent().ask("go")
    assert list(map(errors_in, model.results())) == [[], [], ["bill.py:5"]]


def test_a_package_that_was_just_installed_is_found(shop, model, start_agent, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", shop.root / ".venv"], check=True)
    shop.write(".gitignore", ".venv\n")
    (packages,) = shop.root.glob(".venv/lib/*/site-packages")
    model.says(
        edit("bill.py", "total", "import vat\ntotal"),
        run(f"touch {shlex.quote(str(packages))}/vat.py"),
        edit("fees.py", "def fee", "import vat\ndef fee"),
        "Done.",
    )
    start_agent().ask("go")
    assert list(map(errors_in, model.results())) == [["bill.py:3"], [], []]


def test_odd_names_line_endings_and_encodings(shop, model, start_agent):
    path = "größe #1/a b%20.py"
    shop.write(path, '\ufeffold: int = "😀"\r\n\x0c\r\nsize = 1\r\n')
    model.says(edit(path, "size = 1", "size = größe"), "Done.")
    start_agent().ask("go")
    assert errors_in(model.results()[0]) == [f"{path}:3"]


def test_a_password_in_a_type_stays_hidden(shop, model, start_agent):
    shop.write("conf.py", 'DB_PASSWORD = "zq81-Kd02_xx7P"\n')
    uses = 'import conf\nfee(conf.DB_PASSWORD)\nfee("monday")'
    model.says(edit("bill.py", "total = fee(1)", uses), "Done.")
    start_agent().ask("go")
    assert 'Literal["..."]' in model.text() and 'Literal["monday"]' in model.text()
    assert "zq81" not in model.text()


def test_a_flood_of_errors_fits_a_small_window(model, start_agent):
    flood = "".join(f"undefined_{number}\n" for number in range(150))
    model.says(call("write_file", path="flood.py", content=flood), "Done.")
    assert start_agent(context_window=4000).ask("go").stop_reason == "complete"
    reported = len(errors_in(model.results()[0]))
    assert 0 < reported < 10 and model.results()[0].endswith(f"And {150 - reported} more.")
    assert count_tokens(model.requests[-1]) < 4000


class TestLateErrors:
    """The server does not start until the gate is there."""

    @pytest.fixture(autouse=True)
    def gate(self, shop, programs, monkeypatch):
        monkeypatch.setattr(diagnostics, "FIRST_EDIT_TIMEOUT", 0)
        write_script(programs / "ty", f'until [ -e gate ]; do sleep 0.05; done; exec {TY} "$@"')

    def test_follow_with_a_later_request(self, model, start_agent):
        def wait_or_end(request):
            if "After your edits" in model.text():
                return "Done."
            model.says(wait_or_end)
            return run(f"sleep 0.2; echo {len(model.requests)}")

        model.says(BREAK, run("touch gate"), wait_or_end)
        assert start_agent(max_steps=500).ask("go").stop_reason == "complete"
        assert errors_in(model.results()[0]) == []
        assert errors_in(model.results()[-1]) == ["fees.py:2", "bill.py:3"]

    def test_send_the_model_back_before_the_turn_ends(self, shop, model, start_agent):
        model.says(BREAK, lambda _: shop.write("gate", "") and "Done.", FIX, "Fixed.")
        assert start_agent().ask("go").answer == "Fixed."
        assert errors_in(model.requests[2]["messages"][-1]["content"]) == ["fees.py:2", "bill.py:3"]

    @pytest.mark.parametrize("fix", [FIX, run("perl -pi -e s/str/int/ fees.py")])
    def test_are_dropped_once_fixed(self, shop, model, start_agent, monkeypatch, fix):
        monkeypatch.setattr(diagnostics, "EDIT_TIMEOUT", 0)
        model.says(BREAK, fix, lambda _: shop.write("gate", "") and "Done.")
        assert start_agent().ask("go").stop_reason == "complete"
        assert "After your edits" not in model.text()


def test_the_errors_that_a_command_s_edits_cause_are_reported(model, start_agent):
    model.says(run("perl -pi -e 's/days: int/days: str/' fees.py"), "Done.")
    start_agent().ask("go")
    assert errors_in(model.results()[0]) == ["fees.py:2", "bill.py:3"]
