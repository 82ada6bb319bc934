"""API keys: the provider's own variable, else the system keyring. Never a file of mc's."""

import os

from agent.models.presets import PROVIDERS, Endpoint, Provider
from indexer.common.errors import McError

_SERVICE = "mini-cursor"
KEY_VARIABLES = {
    *(provider.key_variable for provider in PROVIDERS.values()),
    "OPENAI_ADMIN_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "MC_CHROMA_TOKEN",
    "MC_EMBEDDING_API_KEY",
}


def find_key(endpoint: Endpoint) -> str:
    provider = endpoint.provider
    key = os.environ.get(provider.key_variable, "").strip()
    if not key and endpoint.may_use_keyring:
        key = _stored_key(provider)
    if not key and provider.needs_key:
        raise McError(
            f"{endpoint.label} needs a key. Run `mc auth {provider.name}`, or set {provider.key_variable}."
        )
    if not (key.isascii() and key.isprintable()):
        raise McError(f"The key for {endpoint.label} holds a character that no key has. Paste it again.")
    return key


def key_source(provider: Provider) -> str | None:
    """Where the provider's key is: the name of its variable, "keyring", or nowhere."""
    if os.environ.get(provider.key_variable):
        return provider.key_variable
    return "keyring" if _stored_key(provider) else None


def _stored_key(provider: Provider) -> str:
    import keyring

    try:
        return keyring.get_password(_SERVICE, provider.name) or ""
    except keyring.errors.KeyringError:
        return ""


def require_keyring(provider: Provider) -> None:
    import keyring

    if keyring.get_keyring().priority < 1:  # Absent, or one that stores plain text.
        raise McError(_no_keyring(provider))


def store_key(provider: Provider, key: str | None) -> None:
    """Keep a provider's key in the keyring. None deletes the stored key."""
    import keyring

    try:
        if key is None:
            keyring.delete_password(_SERVICE, provider.name)
        else:
            keyring.set_password(_SERVICE, provider.name, key)
    except keyring.errors.PasswordDeleteError:
        raise McError(f"No key is stored for {provider.name}.") from None
    except keyring.errors.KeyringError:
        raise McError(_no_keyring(provider)) from None


def _no_keyring(provider: Provider) -> str:
    return f"No system keyring can be used here. Set {provider.key_variable} in your environment instead."
