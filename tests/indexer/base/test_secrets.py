import json

import pytest

from indexer.base.secrets import Masker, env_secrets
from tests.support.secrets import KEY


@pytest.mark.parametrize(
    "text",
    [
        KEY,
        KEY.partition("-----END")[0] + "...",
        json.dumps({"private_key": KEY}),
        "  " + KEY.replace("\n", "\n  "),
    ],
)
def test_a_private_key_is_masked_and_lines_keep_their_numbers(text):
    masked = Masker().mask(f"before\n{text}\nafter_a_long_identifierWithManyLetters")
    assert "Ab3x" not in masked
    assert masked.count("\n") == text.count("\n") + 2
    assert masked.endswith("after_a_long_identifierWithManyLetters")


@pytest.mark.parametrize(
    "code",
    [
        "password = os.environ['DB_PASSWORD']",
        "run('task-scheduler-with-a-long-name-Aa11Bb22')",
        '<div class="sk-toggleable__label-arrow-container">',
        "commit = '5db10f538b683fe88d699dfd11be31d193db011c'",
        'if line.startswith("-----BEGIN PRIVATE KEY-----"):\n    return parseEncodedPrivateKeyMaterial(line)',
        "import firebase_auth; class PasswordReset: url = 'http://localhost:8080'",
        "host = 'postgres'; mode = 'development'",
    ],
)
def test_ordinary_code_is_left_alone(code, tmp_path):
    (tmp_path / ".env").write_text(
        "DB_PASSWORD=postgres\nNODE_ENV=development\nKEY_FILE=os.environ\n"
        "AUTH_PROVIDER=firebase_auth\nKEYCLOAK_URL=http://localhost:8080\nADMIN_PASSWORD=Password\nbroken line '\n"
    )
    assert Masker.of(env_secrets([tmp_path / ".env"])).mask(code) == code
