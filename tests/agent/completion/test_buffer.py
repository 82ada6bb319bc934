from hypothesis import given
from hypothesis import strategies as st

from agent.completion.buffer import EditorBuffer
from indexer.common.secrets.masking import Masker, Secret

SECRETS = ["Zq8vLm2xKp9w4Tn7", "ghp_" + "a1B2c3D4e5" * 4]


@given(st.lists(st.sampled_from([*SECRETS, "x = 1", "é😀", "\n"]), max_size=6), st.data())
def test_no_cursor_position_lets_a_secret_through(parts, data):
    masker = Masker.from_secrets([Secret(SECRETS[0])])
    text = " ".join(parts)
    cursor = data.draw(st.integers(0, len(text)))
    masked = EditorBuffer("a.py", text[:cursor], text[cursor:]).masked(masker)
    word_so_far = text[:cursor].rpartition(" ")[2]
    if word_so_far and any(secret.startswith(word_so_far) for secret in SECRETS):
        assert masked is None
    else:
        assert masked.before + masked.after == masker.mask(text) and masked.before == masker.mask(
            text[:cursor]
        )
