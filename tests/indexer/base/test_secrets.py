import json

import pytest

from indexer.base.secrets import Masker, env_secrets, secret_variables
from tests.support.secrets import KEY, PASSWORD, TOKEN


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


def test_variables_are_secret_by_their_name_or_their_form():
    secret = {
        "AWS_SECRET_ACCESS_KEY": "/k3Jd8+Qm1" * 4,
        "PGPASSWORD": "shop",
        "MYSQL_PWD": "sunshine",
        "npm_config__authToken": PASSWORD,
        "SECRET_KEY_BASE": "0f3a" * 16,
        "STRIPE_KEY": "q8Zr2LmX0vTb",
        "DATABASE_URL": f"postgres://app:{PASSWORD}@db/app",
        "https_proxy": f"http://me:{PASSWORD}@proxy:3128",
        "DEPLOY": TOKEN,
        "IDENTITY": KEY,
    }
    ordinary = {
        "PATH": f"/usr/bin:/opt/{TOKEN}/bin",
        "PWD": "/home/me/x9Fq2Lm7",
        "OLDPWD": "/home/me",
        "SSH_AUTH_SOCK": "/tmp/ssh-x9Fq2Lm7Zr/agent.41",
        "GIT_ASKPASS": "helper",
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/keys/ci.json",
        "GIT_CONFIG_KEY_0": "url.git@host:.insteadOf",
        "GITHUB_SHA": "5db10f538b683fe88d699dfd11be31d193db011c",
        "TOKENIZERS_PARALLELISM": "false",
        "MAX_TOKENS": "4096",
        "USE_AUTH": "true",
        "SORT_KEY": "created_at",
        "LOOKUP_KEY": "addressLine2",
        "REDIS_URL": "redis://localhost:6379/0",
        "EMPTY_TOKEN": "",
    }
    assert secret_variables(secret | ordinary) == secret
