"""Requests in plain words: search terms, follow-ups, named definitions and passages that answer."""

import pytest

from indexer.context.builder import search_for_model
from indexer.passages import empty_context, render_context
from indexer.protocol import HasFirmEvidence, Scope, Search
from indexer.search.evidence import has_firm_evidence
from tests.support.repo import functions

EARLIER = "how is the late fee worked out?\n`late_fee` in fees.py charges three for each overdue day."


@pytest.fixture
def app(repo):
    repo.write("fees.py", "def late_fee(days):\n    # It is wrong to be sure of that.\n    return days * 3\n")
    repo.write("bill.py", "from fees import late_fee\n\n\ndef close(bill):\n    return late_fee(bill.days)\n")
    repo.write("throttle.py", "def throttle_login(attempts):\n    raise Denied('too many tries for today')\n")
    repo.write("refunds.py", "def issue_refund(payment):\n    return payment.reverse()\n")
    repo.write("docs/fees.md", "# Fees\n\nThe late fee is charged for each overdue day.\n")
    repo.write("dialog.py", "def confirm_file():\n    return ask('Are you sure? It is wrong to undo.')\n")
    repo.write("docs/setup.md", "# Setup\n\nInstall it.\n")
    return repo


def files(context):
    return list(dict.fromkeys(passage["path"] for passage in context["passages"]))


@pytest.mark.parametrize("question", ["what stops people guessing passwords?", "如何防止猜密码"])
@pytest.mark.parametrize(
    "terms", ["throttle login attempts", "Sure! Terms:\n- `throttle` (login\ud800 " + "x " * 500]
)
def test_terms_find_code_that_shares_no_word_with_the_request(app, pack, question, terms):
    assert "throttle.py" not in files(pack(question))
    assert files(pack(question, terms=terms))[0] == "throttle.py"


def test_unrelated_terms_do_not_push_out_what_the_request_matches(app, pack):
    assert files(pack("how is a refund issued?", terms="throttle login attempts"))[0] == "refunds.py"


def test_terms_decide_a_follow_up(app, pack):
    assert files(pack("and the other one?", terms="issue refund", earlier_text=EARLIER))[0] == "refunds.py"


@pytest.mark.parametrize(
    "question",
    [
        "no, that's wrong",
        "Are you sure?",
        "why?",
        "which file was that in?",
        "explain this",
        "hmm, that seems overly complicated",
        "don't use that",
        "but the late fee is charged each day",
        "run the tests",
    ],
)
def test_a_follow_up_that_leans_on_the_conversation_gets_no_code(app, pack, question):
    assert pack(question, earlier_text=EARLIER) == empty_context()


@pytest.mark.parametrize(
    "question", ["and how are refunds issued?", "now look at issue_refund", "see refunds.py"]
)
def test_a_follow_up_that_stands_on_its_own_gets_its_code(app, pack, question):
    assert files(pack(question, earlier_text=EARLIER))[0] == "refunds.py"


@pytest.mark.parametrize("question", ["say so in the docs", "update the documentation"])
def test_a_follow_up_about_the_docs_gets_only_new_docs(app, pack, question):
    assert files(pack(question, earlier_text=EARLIER)) == ["docs/fees.md"]
    assert not files(pack(question, earlier_text=EARLIER, held=[("docs/fees.md", 0, 1, 3)]))


def test_a_pronoun_means_the_name_that_the_conversation_is_about(app, pack):
    assert "bill.py" in files(pack("and who calls it?", earlier_text=EARLIER))


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("what does late_fee return?", True),
        ("explain `close`", True),
        ("tidy up bill.py", True),
        ("I get Denied: too many tries for today", True),
        ('It fails\n  File "/srv/fees.py", line 3', True),
        ("how do I close a bill?", False),
        ("what does early_fee return on an iPhone, e.g. today?", False),
    ],
)
def test_firm_evidence_is_a_defined_name_a_path_or_a_message(app, index, question, expected):
    index.refresh()
    assert has_firm_evidence(index, HasFirmEvidence(question)) == expected


@pytest.mark.parametrize(
    "question",
    [
        "what breaks if I change the signature of Context.Next",
        "I'd like Context.Next to take a deadline",
        "qui appelle (*Context).Next ?",
    ],
)
def test_a_named_definition_comes_with_its_callers_whatever_the_sentence(repo, pack, question):
    repo.write("go.mod", "module example.org/web\n")
    repo.write(
        "context.go", "package web\n\ntype Context struct{}\n\nfunc (c *Context) Next() {\n\tstep()\n}\n"
    )
    repo.write("rows.go", "package web\n\ntype Rows struct{}\n\nfunc (r *Rows) Next() {}\n")
    repo.write("logger.go", "package web\n\nfunc Logger(c *Context) {\n\tc.Next()\n}\n")
    context = pack(question)
    assert files(context)[0] == "context.go" and "c.Next()" in render_context(context)
    assert "every reference" in context["notice"]


@pytest.mark.parametrize("question", ["Rename PriceList to Tariff", "who uses PriceList?"])
def test_hundreds_of_references_become_counts_by_file(repo, pack, question):
    repo.write("prices.py", "class PriceList:\n    pass\n")
    for number in range(20):
        repo.write(f"user_{number}.py", "from prices import PriceList\n" + "PriceList()\nstep()\n" * 21)
    context = pack(question, 6000)
    assert "440 lines with `PriceList` in 20 files" in context["notice"]
    assert all(f"user_{number}.py (22)" in context["notice"] for number in range(20))
    assert context["tokens"] < 300


def test_a_class_with_a_one_word_name_is_renamed_without_other_code(repo, pack):
    repo.write("invoice.py", "class Invoice:\n    pass\n")
    repo.write("user.py", "from invoice import Invoice\n" + "Invoice()\n" * 60)
    context = pack("rename Invoice to Bill")
    assert files(context) == ["invoice.py"] and "user.py (61)" in context["notice"]


@pytest.mark.parametrize("locale", ["public/intl/messages/en-US.json", "lang/de/stats.php", "po/fr.po"])
def test_translations_do_not_stand_in_for_code(repo, pack, find, locale):
    repo.write(locale, '{"bounce-rate": "Bounce rate", "help": "How the bounce rate is calculated"}\n')
    repo.write(
        "src/app/stats.ts", "export function bounceRate(bounces, visits) {\n  return bounces / visits;\n}\n"
    )
    assert files(pack("how is bounce rate calculated?")) == ["src/app/stats.ts"]
    assert find("translations of the bounce rate")[0]["path"] == locale


def search_code(index, query, **options):
    index.refresh()
    return search_for_model(index, Search(query, for_model=True, **{"limit": 6, **options}))


def test_a_match_on_a_small_files_docstring_brings_the_file(repo, index):
    repo.write(
        "berths.py", f'"""Assigns each vessel a berth by its draught."""\n\n\n{functions(5, lines=11)}'
    )
    (passage,) = search_code(index, "vessel berth draught")["results"]
    assert passage["text"] == repo.read("berths.py").rstrip()


def test_a_match_on_a_large_files_docstring_brings_the_code_below_it(repo, index):
    docstring = "Assigns each vessel a berth by its draught.\n" * 30
    repo.write("berths.py", f'"""{docstring}"""\n\n\n{functions(9)}')
    assert "def step_0" in search_code(index, "vessel berth draught")["results"][0]["text"]


def test_a_function_comes_with_the_short_helpers_and_constants_that_it_uses(repo, index):
    helper = "def _cap(value):\n    return min(value, 99)\n"
    user = "def late_fee(days):\n    return _cap(days * DAILY)\n"
    repo.write("a.py", f"DAILY = 3\n\n\n{functions(3)}\n\n{helper}\n\n{functions(3, 'other')}\n\n{user}")
    text = "\n".join(passage["text"] for passage in search_code(index, "late fee days")["results"])
    assert all(part in text for part in ("DAILY = 3", helper.rstrip(), user.rstrip()))
    assert "def other_1" not in text


def test_a_models_search_keeps_its_limit_and_scope_and_lists_the_next_likeliest(repo, index):
    for number in range(6):
        repo.write(f"pkg/part_{number}.py", f"def charge_{number}(fee):\n    return fee * {number}\n")
    repo.write("outside.py", "def charge_fee(fee): ...\n")
    result = search_code(index, "charge fee", limit=2, scope=Scope(paths=("pkg",)))
    assert len(result["results"]) == 2
    assert len({item["path"] for item in result["results"] + result["pointers"]} - {"outside.py"}) == 6


def test_the_model_is_told_of_a_weak_match(repo, pack):
    for number in range(20):
        repo.write(f"part_{number}.py", functions(3, f"step_{number}", lines=number + 4))
    assert "weak match" in pack("where is the amount stored?")["notice"]
    assert "weak match" not in pack("what does step_3_1 add?").get("notice", "")


def test_the_caller_of_the_best_function_is_found_without_a_shared_word(repo, pack):
    repo.write("debts.py", "def simplify_debts(balances):\n    return sorted(balances)\n")
    repo.write("views.py", "import debts\n\n\ndef refresh(group):\n    return run(debts.simplify_debts)\n")
    for number in range(25):
        repo.write(f"debts_{number}.py", f"# Debts and balances.\nRATE_{number} = 1\n")
    assert "def refresh" in render_context(pack("where are balances simplified?"))


def test_a_definition_is_listed_once(repo, pack):
    repo.write("a.py", functions(12, lines=100))
    symbols = [pointer["symbol"] for pointer in pack("where is the amount offset?")["pointers"]]
    assert len(symbols) == len(set(symbols)) > 3


def test_a_change_gets_the_test_of_its_code_or_none(repo, pack):
    repo.write("api/cleanup/route.ts", "export function expireUnpaidBookings() {\n  return minutes(15);\n}\n")
    repo.write("ui/Slot.test.ts", "test('unpaid bookings expire', () => { expect(minutes(15)); });\n")
    request = "unpaid bookings should expire after 10 minutes"
    assert files(pack(request)) == ["api/cleanup/route.ts"]
    for folder in ("archive", "cleanup", "users"):
        repo.write(f"api/{folder}/route.test.ts", "test('runs', () => { expect(run()); });\n")
    assert files(pack(request)) == ["api/cleanup/route.ts", "api/cleanup/route.test.ts"]


@pytest.mark.parametrize("question", ["who calls tax_rate?", "rename tax_rate to vat_rate"])
def test_references_are_not_called_complete_while_a_code_file_is_skipped(repo, pack, question):
    repo.write("cart.py", "def tax_rate():\n    return 1\n")
    repo.write("big.py", "from cart import tax_rate\n" + "tax_rate()\n" * 120_000)
    notice = pack(question)["notice"]
    assert "big.py" in notice and "every" not in notice


@pytest.mark.parametrize(
    ("path", "line"),
    [("page.html", '<a onclick="showPrice(1)">Buy</a>'), ("Page.svelte", "<p>{showPrice(3)}</p>")],
)
def test_a_use_in_markup_counts_as_a_possible_reference(repo, pack, path, line):
    repo.write("price.js", "export function showPrice(cents) {\n  return cents;\n}\n")
    repo.write(path, f"{line}\n")
    assert line in render_context(pack("who calls showPrice?"))
