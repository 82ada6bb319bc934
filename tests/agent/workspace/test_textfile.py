from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agent.workspace.masked_text import MaskedText
from agent.workspace.matching import find_splices
from agent.workspace.textfile import TextFile
from indexer.common.secrets.masking import Masker

LINES = st.lists(st.tuples(st.text("ab é\t", max_size=6), st.sampled_from(["\n", "\r\n"])), max_size=6)


@settings(max_examples=300)
@given(
    LINES,
    LINES,
    st.text("cd é\n", max_size=12),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_an_edit_changes_only_its_span(tmp_path, head, tail, new, encoding, crlf):
    head, tail = ("".join(map("".join, lines)) for lines in (head, tail))
    data = (head + ("OLD\r\nTEXT" if crlf else "OLD\nTEXT") + tail).encode(encoding)
    file = TextFile(tmp_path / "a", data)
    assume("OLD" in file.text)
    splices = find_splices({0: MaskedText(file.text, Masker())}, "OLD\nTEXT", new, False)
    edited = file.spliced(splices[0]).decode(encoding)
    assert edited == head + new.replace("\n", "\r\n" if crlf else "\n") + tail
