import pytest

from indexer.common.secrets.credential_files import is_credential_file

CREDENTIAL_FILES = """
    .env .env.production .env-local .env_prod .env~ .envrc.local api/prod.env .dev.vars .npmrc web/.npmrc.bak
    _netrc .pgpass .my.cnf .git/config .git/modules/lib/config .aws/credentials home/.kube/config
    .docker/config.json .cargo/credentials.toml .streamlit/secrets.toml config/master.key .ssh/id_work id_rsa.old
    credentials.json client_secret_12.apps.json service-account.json terraform.tfstate.backup secrets.tfvars
"""
ORDINARY_FILES = """
    .env.example .env-sample .env.local.template .environment env.py .envoy.yaml config .git/HEAD .gitconfig
    .github/config credentials.py secrets.py docs/credentials .cargo/config.toml locales/en/auth.json config.json
    templates/secrets.yaml .ssh/id_work.pub npmrc.md main.tfvars keys.ts .bak
"""


@pytest.mark.parametrize("change_case", [str, str.upper, str.title])
def test_credential_files_are_recognised_in_any_letter_case_and_similar_names_are_not(change_case):
    assert [path for path in CREDENTIAL_FILES.split() if not is_credential_file(change_case(path))] == []
    assert [path for path in ORDINARY_FILES.split() if is_credential_file(change_case(path))] == []
