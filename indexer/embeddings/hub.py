"""Configures downloads from the Hugging Face Hub."""

from huggingface_hub import constants, get_session, set_client_factory

from indexer.common.network import extra_ca_bundles, ssl_context


def trust_extra_ca_bundles() -> None:
    """Trust the same certificates as a request to a model does. The library reads only SSL_CERT_FILE."""
    if extra_ca_bundles():
        default = get_session()
        client_type = type(default)  # Its HTTP library depends on its version.
        hooks = default.event_hooks
        set_client_factory(
            lambda: client_type(verify=ssl_context(), event_hooks=hooks, follow_redirects=True, timeout=None)
        )
        constants.HF_HUB_DISABLE_XET = True  # That protocol has a client of its own.
