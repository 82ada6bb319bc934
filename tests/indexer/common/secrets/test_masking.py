import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.common.secrets.masking import (
    MASK,
    Masker,
    environment_secrets,
    read_file_secrets,
    secret_variables,
)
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
    assert Masker.from_secrets(read_file_secrets([tmp_path / ".env"])).mask(code) == code


def test_variables_are_secret_by_their_name_or_their_format():
    secret = {
        "AWS_SECRET_ACCESS_KEY": "/k3Jd8+Qm1" * 4,
        "PGPASSWORD": "shop",
        "MYSQL_PWD": "sunshine",
        "npm_config__authToken": PASSWORD,
        "SECRET_KEY_BASE": "0f3a" * 16,
        "MAPS_KEY": PASSWORD,
        "DBPASS": "sunshine",
        "PASSWORD_FOR_REPORTS": "Summer2024",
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


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at"),
        ("PARTITION_KEY", "tenantId"),
        ("LOOKUP_KEY", "address_line1"),
        ("IDEMPOTENCY_KEY", "order_id_v2"),
        ("TOKEN_ENCODING", "cl100k_base"),
        ("S3_KEY", "uploads/2024/report.csv"),
        ("REDIS_KEY", "shop:orders:pending"),
        ("TOKEN_COLUMN", "password_reset_token"),
        ("PASSWORD_FIELD", "user.password"),
        ("MAX_TOKENS", "10000000"),
        ("BYPASS", "health_check"),
        ("DATABASE_URL", "postgres://shop:shop@db"),
        ("DATABASE_URL", "postgres://shop_user1:shop_user1@db"),
        ("VIEW", "OrderConfirmationPageV2Controller"),
        ("password", "password"),
    ],
)
def test_an_ordinary_setting_is_masked_nowhere(name, value, tmp_path):
    (tmp_path / ".env").write_text(f"{name}={value}\n")
    masker = Masker.from_secrets(
        [*read_file_secrets([tmp_path / ".env"]), *environment_secrets({name: value})]
    )
    text = f"{name}={value}\nWhy does shop sort by {value}?\nrows.get('{value}')"
    assert masker.mask(text) == text


@pytest.mark.parametrize(
    "value", ["postgres", "shop_admin", "orderTotal", "authenticity_token", "password1", "12345678"]
)
def test_a_password_that_is_a_word_or_an_identifier_is_masked_only_where_it_is_assigned(value):
    masker = Masker.from_secrets(environment_secrets({"PASSWORD": value, "URL": f"redis://app:{value}@db"}))
    code = f"use({value})\nconnect(PASSWORD={value}, port=1)\nPASSWORD={value}_of(user)\n"
    assert masker.mask(f"{code}PASSWORD={value}\n") == f"{code}PASSWORD={MASK}\n"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('URL = "postgres://app:{}@db/app"', PASSWORD),
        ("redis://:{}@cache:6379", "sunshine"),
        ("origin\thttps://me@corp.test:{}@git.test/a.git (fetch)", "p@ss%21w#rd"),
        ("https://{}:x-oauth-basic@git.test/a.git", "0f3a9c" * 6),
        ("https://{}@git.test/a.git", "0f3a9c" * 6),
        ("jdbc:mysql://db/app?user=app&password={}&ssl=true", "q8Zr2LmX0vTb"),
        ("postgres://db/app?password={}", PASSWORD),
        ("Server=db;Password={};", "q8Zr2LmX0vTb"),
        ("//npm.test/:_authToken={}", "3f2a9c1e-77b0-4c1d-9e8f-0a1b2c3d4e5f"),
        ("aws_secret_access_key = {}", "k3Jd8+Qm1/" * 4),
    ],
)
def test_a_secret_is_recognised_by_its_context(text, secret):
    assert Masker().mask(text.format(secret)) == text.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://user:password@localhost/db",
        "postgres://app:${DB_PASSWORD}@db and https://ci:$CI_JOB_TOKEN@git.test",
        'f"postgres://{user}:{quote(secret)}@{host}"',
        "mysql://app:<your-password>@db and amqp://%s:%s@%s and ftp://me:*****@host",
        "http://localhost:8080?to=me@corp.test and ssh://git@git.test:2222/a.git",
        "http://%HOST:%PORT?to=me@corp.test and http://$HOST:${PORT}#a@b",
        "/login?password=%PASSWORD%&token=oauth2_token&secret=********",
        "https://cdn.test/npm/left-pad@1.3.0 and /login?token=access_token&password=${password}",
    ],
)
def test_a_url_with_no_real_password_is_left_alone(text):
    assert Masker().mask(text) == text


ASSIGNMENTS = [
    "export DB_PASSWORD={}",
    '  "clientSecret": "{}",',
    "  api-key: {} # Rotated yearly.",
    "'password' => '{}',",
    'const TOKEN: &str = "{}";',
    'config["auth_token"] := `{}`',
    "os.getenv('SECRET_KEY', '{}')",
    "<password>{}</password>",
    '<add key="ApiKey" value="{}"/>',
    "- name: DB_PASSWORD\n  value: {}",
    '#define WIFI_PASS "{}"',
    "curl -H 'Authorization: Bearer {}' --verbose",
    "mysql --password={} shop",
    '"{{\\"token\\":\\"{}\\"}}"',
    "İ = 1; STRIPE_KEY = '{}'",
    'var apiKey string = "{}"',
    'const API_KEY: &\'static str = "{}";',
    'password: Optional[str] = "{}"',
    'readonly apiKey?: string = "{}";',
    'val apiKey: String? = "{}"',
    'char api_key[] = "{}";',
    'const stripeKey =\r\n  "{}";',
    'API_KEY = (\n    "{}"\n)',
    "password: >-\n  {}",
    "<key>API_KEY</key>\n<string>{}</string>",
    'const token = process.env.API_TOKEN || "{}";',
    'const token = process.env.STRIPE ?? "{}";',
    'os.getenv("API_TOKEN") or "{}"',
    'TOKEN="${{API_TOKEN:-{}}}"',
    "API_TOKEN ?= {}",
    'secret = []byte("{}")',
    'token = SecretStr("{}")',
    'source.setPassword("{}");',
    'SECRET_KEY = """{}"""',
    '{{"api_keys": ["{0}", "{0}"]}}',
    "ENV API_TOKEN {}",
    "mysql --password {} shop",
    "requirepass {}",
    'api_key <- "{}"',
    "curl -u admin:{} localhost",
]


@pytest.mark.parametrize("template", ASSIGNMENTS)
def test_a_random_value_that_is_assigned_to_a_secrets_name_is_masked(template):
    generator = random.Random(template)
    for alphabet in ("0123456789abcdef", string.ascii_letters + string.digits + "+/-_"):
        for length in (32, 64):
            masked = Masker().mask(template.format("".join(generator.choices(alphabet, k=length))))
            assert masked == template.format(MASK) == Masker().mask(masked)


@pytest.mark.parametrize(
    "code",
    [
        "token = tokens[0]; password = sha256(raw1); key = Ed25519PrivateKey",
        "password: process.env.TEST_USER2_PASSWORD",
        "token = this.$parent.whatsapp360Token; $key = $x509Cert2048",
        'login(password="hunter22", new_password="NewPass@456", token="test-token-abc123")',
        'headers = {"Authorization": f"Bearer {user1.token2}"}',
        '"password": "パスワードは6文字以上", "token": "Kanalzugriffstoken"',
        'TOKEN = r"[a-z0-9]{32}"; SECRET_KEY=your-secret-key-of-32-chars',
        '<li key="a1b2c3d4e5f6"> cache_key = "5db10f538b683fe88d699dfd11be31d1"',
        '"KeyId": "F7383A0ED7CD960EF473FD2851803938", "author": "x9Fq2Lm7Zr4Tb8"',
        "mock('password')->times(2)->andReturn('x')",
        'hasKey("5db10f538b683fe88d699dfd11be31d1"); the key 5db10f538b683fe88d699dfd11be31d1',
        "token:\n  5db10f538b683fe88d699dfd11be31d1: seen",
        "'privateKey' => env('SAML2_SP_x509_KEY'), # Pass `--cxxopt=-std=c++17`",
        "docker run -u 1000:1000 app; curl -u admin:$PASSWORD2",
    ],
)
def test_an_ordinary_value_of_a_secrets_name_is_left_alone(code):
    assert Masker().mask(code) == code


PIECES = [TOKEN, PASSWORD, MASK, KEY, "://", "me", ":", "@", "\n", " ", "PASS=", "orchard", "?token=", "é"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_masking_keeps_the_lines_and_leaves_no_known_value(text):
    masked = Masker.from_secrets(environment_secrets({"PASS": "orchard", "API_KEY": PASSWORD})).mask(text)
    assert masked.count("\n") == text.count("\n")
    assert PASSWORD not in masked
    assert masked.count("mc:") == masked.count("masked]") == masked.count(MASK)


FILES = [
    (".env-local", "MODE=development\nexport DB_PASSWORD='{}' # Not for production.\n"),
    (".env", "# OLD_TOKEN={}\nbroken '\n"),
    (".npmrc", "registry=https://npm.test/\n//localhost:4873/:_authToken={}\nalways-auth=true\n"),
    (".pypirc", "[pypi]\nusername = __token__\npassword = {}\n"),
    (".netrc", "machine git.test login me password {}\n"),
    (".pgpass", "db:5432:shop:app:{}\n"),
    (".git-credentials", "https://me:{}@git.test\n"),
    ("config", '[http "https://git.test"]\n\textraheader = AUTHORIZATION: {}\n'),
    ("config", "users:\n- name: admin\n  user:\n    client-key-data: {}\n"),
    ("config.json", '{{"auths":{{"hub.test":{{"auth":"{}","email":"me@corp.test"}}}}}}'),
    ("secrets.toml", '[db]\nport = 5432\napiKey = "{}"\n'),
]


@pytest.mark.parametrize(("name", "template"), FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_only_the_secret_of_a_credential_file_is_masked(tmp_path, name, template, encoding, newline):
    def masker_for(value):
        (tmp_path / name).write_text(template.format(value), encoding, newline=newline)
        return Masker.from_secrets(read_file_secrets([tmp_path / name]))

    assert (
        masker_for(PASSWORD).mask(f"{PASSWORD} {template.format(PASSWORD)}")
        == f"{MASK} {template.format(MASK)}"
    )
    assert (
        masker_for("orchard").mask(f"orchard {template.format('orchard')}")
        == f"orchard {template.format(MASK)}"
    )


def test_a_file_may_be_one_secret_or_not_be_there(tmp_path):
    (tmp_path / "master.key").write_text("0f3a" * 8 + "\n")
    (tmp_path / "slides.key").write_bytes(b"PK\0\1\xff")
    (tmp_path / ".env").mkdir()
    files = [tmp_path / name for name in ("master.key", "slides.key", ".env", ".npmrc", "master.key/config")]
    assert Masker.from_secrets(read_file_secrets(files)).mask("0f3a" * 8) == MASK
