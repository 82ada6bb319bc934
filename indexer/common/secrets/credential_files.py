"""Recognise credential files by path. They are never indexed, read by a tool or attached to a request."""

import re

# Credential files by their parent folder. Such a folder is often ignored, so its content is never listed.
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

_ENV_FILE = re.compile(r"\.env([._ -].+|rc(\..+)?)?|.+\.env|\.dev\.vars(\..+)?|\.secrets")
_ENV_TEMPLATE = re.compile(r".*[._-](example|sample|template|dist|defaults?)(\.env)?")
_KEY_FILE = re.compile(r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(pem|p8|p12|pfx|ppk|jks|keystore|kdbx)")
_CONFIG_WITH_SECRETS = re.compile(
    r"""
    \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|s3cfg|boto|dockercfg|terraformrc|vault-token)
    | [._]netrc | pgpass\.conf | .*\.key | (.*\.)?kubeconfig | \.?secrets\.toml | secrets?(\.auto)?\.tfvars
    | (application_default_|\.)?credentials(\.tfrc)?\.json | client_secrets?(_.*)?\.json
    | service[_-]?account([_-]?key)?\.json | .*\.tfstate
    """,
    re.VERBOSE,
)
# These are mostly ordinary settings, so they can be read and edited. Their secret values are masked.
_SETTINGS_WITH_SECRETS = re.compile(
    r"(.*[._-])?(secrets?|credentials)\.(ya?ml|json|ini|conf|properties)|.*\.tfvars(\.json)?|\.(\w+env|yarnrc\.yml)"
)
_CREDENTIAL_PATH = re.compile(
    r"(^|/)(\.git/(.+/)?config(\.worktree)?|\.ssh/id_[^/.]+|\.config/gh/hosts\.yml)$"
)
_BACKUP_SUFFIX = re.compile(r"(?<=.)(~|\.(bak|backup|old|orig|save))$")


def is_credential_file(path: str) -> bool:
    """Return whether a path names a credential file or a backup of one, in any letter case."""
    path = _normalize(path)
    return _is_credential_config(path) or bool(_KEY_FILE.fullmatch(path.rpartition("/")[2]))


def has_secret_values(path: str) -> bool:
    """Return whether the masker learns values from a file. A private key is detected by its format instead."""
    path = _normalize(path)
    return _is_credential_config(path) or bool(_SETTINGS_WITH_SECRETS.fullmatch(path.rpartition("/")[2]))


def _is_credential_config(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return (
        name in NESTED_CREDENTIAL_FILES.get(folder.rpartition("/")[2], ())
        or bool(_CONFIG_WITH_SECRETS.fullmatch(name) or _CREDENTIAL_PATH.search(path))
        or is_env_file(name)
    )


def is_env_file(name: str) -> bool:
    """Return whether a name is that of a `.env` file, other than a template such as `.env.example`."""
    name = _normalize(name)
    return bool(_ENV_FILE.fullmatch(name)) and not _ENV_TEMPLATE.fullmatch(name)


def _normalize(path: str) -> str:
    return _BACKUP_SUFFIX.sub("", path.lower())
