import pytest

from indexer.common.secrets.masking import MASK, Masker, read_file_secrets
from tests.support.secrets import PASSWORD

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
