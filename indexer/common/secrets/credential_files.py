"""The files that hold credentials. No index, tool, pin or mention opens them."""

import re

# Credential files in a folder of their own. Such a folder is often ignored, and then never listed.
NESTED_CREDENTIAL_FILES = {
    ".aws": ("credentials",),
    ".bundle": ("config",),
    ".cargo": ("credentials", "credentials.toml"),
    ".composer": ("auth.json",),
    ".docker": ("config.json",),
    ".gem": ("credentials",),
    ".kube": ("config",),
    ".streamlit": ("secrets.toml",),
}
GIT_CONFIG = ".git/config"

_ENV = re.compile(r"\.env([._ -].+|rc(\..+)?)?|.+\.env|\.dev\.vars(\..+)?|\.secrets")
_TEMPLATE = re.compile(r".*[._-](example|sample|template|dist|defaults?)(\.env)?")
_KEY = re.compile(r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(pem|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate)")
_SETTINGS = re.compile(
    r"""
    \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|s3cfg|boto|dockercfg|terraformrc|vault-token)
    | [._]netrc | pgpass\.conf | .*\.key | (.*\.)?kubeconfig | \.?secrets\.toml | secrets?(\.auto)?\.tfvars
    | (application_default_|\.)?credentials(\.tfrc)?\.json | client_secrets?(_.*)?\.json
    | service[_-]?account([_-]?key)?\.json
    """,
    re.VERBOSE,
)
_BY_PATH = re.compile(r"(^|/)(\.git/(.+/)?config(\.worktree)?|\.ssh/id_[^/.]+|\.config/gh/hosts\.yml)$")
_BACKUP = re.compile(r"(?<=.)(~|\.(bak|backup|old|orig|save))$")


def is_credential_file(path: str) -> bool:
    """Whether a path names a credential file or its backup, in any letter case."""
    path = _plain(path)
    above, _, name = path.rpartition("/")
    is_nested = name in NESTED_CREDENTIAL_FILES.get(above.rpartition("/")[2], ())
    return is_nested or has_secret_values(name) or bool(_KEY.fullmatch(name) or _BY_PATH.search(path))


def has_secret_values(name: str) -> bool:
    """Whether a closed file has values to learn. A private key is known by its form instead."""
    return is_env_file(name) or bool(_SETTINGS.fullmatch(_plain(name)))


def is_env_file(name: str) -> bool:
    name = _plain(name)
    return bool(_ENV.fullmatch(name)) and not _TEMPLATE.fullmatch(name)


def _plain(path: str) -> str:
    return _BACKUP.sub("", path.lower())
