"""Every line that the release's argparse accepted keeps its meaning."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cli.app import parse
from indexer.common.errors import UsageError
from tests.cli.parsing.release_parser import build_parser
from tests.test_release import FLAGS

RELEASE = build_parser()
RENAMED = {
    "json": "as_json",
    "k": "limit",
    "lang": "language",
    "go_on": "continue_last",
    "file": "files",
    "id": "conversation",
    "all": "everything",
}
NEWER = (
    "--repo",
    "--auto",
    "--plan",
    "--image",
    "--effort",
    "--max-cost",
)  # The release has no reading of them.
WORDS = st.sampled_from(
    ["a", "7", "007", "b c", "keyword", "", "-", "-1", "-.5", "-x y", "--path x", "a=b", "\udcff"]
)
STARTS = st.sampled_from(
    [[], ["-C", "d"], ["-Cd"], ["-C=d"], ["-C", "-1"], ["-C=-h"], ["-C", "a", "-C", "b"]]
)


@st.composite
def options(draw, command):
    name = draw(st.sampled_from([flag for flag in FLAGS[command].split() if flag not in NEWER]))
    value = draw(WORDS)
    spellings = [[name], [name, value], [name, value, draw(WORDS)]]
    if name.startswith("--") or name in ("-k", "-m"):
        spellings += [[f"{name}={value}"], [f"{name}=--json"]]
    if name in ("-k", "-m"):
        spellings += [[f"{name}{value}"]]
    if name == "-m":
        spellings += [["-yc"], ["-ym", value], ["-cymname"]]
    return draw(st.sampled_from(spellings))


@st.composite
def lines(draw, command):
    pieces = draw(st.lists(options(command), max_size=2))
    operands = draw(st.lists(WORDS, max_size=2))
    if operands and draw(st.booleans()):
        pieces.append(["--", *operands])
    else:
        pieces.insert(draw(st.integers(0, len(pieces))), operands)
    return [*draw(STARTS), command, *(word for piece in pieces for word in piece)]


def as_the_release_read(arguments):
    try:
        return vars(RELEASE.parse_args(arguments))
    except SystemExit:
        return None


@pytest.mark.parametrize("command", ["search", "ask", "history", "config", "symbol", "index", "context"])
@settings(max_examples=60)
@given(data=st.data())
def test_a_line_means_what_it_meant(command, data):
    arguments = data.draw(lines(command))
    old = as_the_release_read(arguments)
    assume(old)
    new = parse(arguments)
    assert (new.directory, new.command.__name__) == (old.pop("directory") or "", old.pop("command"))
    del old["module"]
    if command == "search":  # The release kept only the last --path.
        assert old.pop("path") == "".join(new.arguments["paths"][-1:])
    if command == "symbol":  # The default is now applied later, as it depends on the form of the output.
        assert old.pop("limit") == (new.arguments["limit"] or 200)
    for name, value in old.items():
        found = new.arguments[RENAMED.get(name, name)]
        assert found == value or (not found and value in (None, [])), name


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        (["search", "-k=1", "-x marks it", "-1"], {"limit": 1, "query": ["-x marks it", "-1"]}),
        (["search", "--path=-h", "--", "--json"], {"paths": ["-h"], "query": ["--json"], "as_json": False}),
        (["ask", "-ycm", "-1", "go"], {"yes": True, "continue_last": True, "model": "-1"}),
        (["history", "--delete", "A", "B", "--json"], {"delete": ["A", "B"], "as_json": True}),
        (["history", "X", "--delete", "A"], {"delete": ["A"], "conversation": "X"}),
        (["history", "--delete=A", "X"], {"delete": ["A"], "conversation": "X"}),
        (["history", "--delete", "A", "--", "X"], {"delete": ["A"], "conversation": "X"}),
        (["history", "--delete", "A", "--delete", "B"], {"delete": ["B"]}),
        (["config", "check", "--", "npm", "--", "-u"], {"values": ["npm", "--", "-u"]}),
    ],
    ids=str,
)
def test_spellings_that_typer_alone_would_misread(line, meaning):
    assert parse(line).arguments.items() >= meaning.items()


@pytest.mark.parametrize(
    "line",
    [
        "search fee -x",
        "search fee --js",
        "search fee --json=yes",
        "search fee --path --json",
        "search fee --path -- web",
        "ask go -yx",
        "ask go -ym --read-only",
        "history --delete A --nope",
        "--json stop",
        "stop -C web",
        "-C",
    ],
)
def test_an_unknown_option_or_a_missing_value_is_an_error(line):
    assert as_the_release_read(line.split()) is None
    with pytest.raises(UsageError):
        parse(line.split())


@pytest.mark.parametrize("line", ["search --nope -h", "-C nope ask --help", "--version --nope"])
def test_help_and_version_answer_whatever_else_is_wrong(line, capsys):
    with pytest.raises(SystemExit) as ending:
        parse(line.split())
    assert ending.value.code == 0
    assert capsys.readouterr().out.startswith(("Usage: mc ", "mc "))
