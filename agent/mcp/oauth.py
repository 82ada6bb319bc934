"""Signs in to a remote MCP server by OAuth, and keeps its tokens in the system keyring.

Only the user starts a sign-in. A request uses and refreshes stored tokens, and never opens a browser.
"""

import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
from mcp.client import oauth

from agent.mcp.config import McpServerConfig
from agent.tasks import run_in_daemon_thread
from agent.workspace.secrets import Secrets
from indexer.common.errors import McError
from indexer.common.filesystem import update_lock
from indexer.common.folders import app_folder
from indexer.common.network import http_client_options
from indexer.common.text import digest

_KEYRING_SERVICE = "mini-cursor"
_USE_HEADERS = "Give the server a token in its `headers` instead."


class KeyringStore(oauth.InMemoryOAuthStore):
    """Keeps tokens in the keyring, and the state of an unfinished sign-in in memory.

    An empty file marks each entry, so that other servers never open the keyring, which may ask for a password.
    """

    def __init__(self, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets

    async def get(self, key: oauth.StoreKey) -> str | None:
        if key.kind != "tokens":
            return await super().get(key)
        return await run_in_daemon_thread(self._read, _marker(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.kind != "tokens":
            return await super().compare_and_set(key, expected, value, ttl)
        return await run_in_daemon_thread(self._replace, _marker(key), expected, value)

    def _read(self, marker: Path) -> str | None:
        if not marker.exists():
            return None
        import keyring  # Slow to import.

        value = keyring.get_password(_KEYRING_SERVICE, marker.name)
        if value and (tokens := oauth.StoredTokens.model_validate_json(value).tokens):
            for token in filter(None, (tokens.access_token, tokens.refresh_token)):
                self._secrets.add_key(token)
        return value

    def _replace(self, marker: Path, expected: str | None, value: str | None) -> bool:
        import keyring

        # A refresh token may work only once, so two processes must not both use it.
        with update_lock(marker):
            if self._read(marker) != expected:
                return False
            if value is None:
                keyring.delete_password(_KEYRING_SERVICE, marker.name)
                marker.unlink()
            else:
                keyring.set_password(_KEYRING_SERVICE, marker.name, value)
                marker.touch()
            self._read(marker)  # Masks the new tokens.
        return True


def _marker(key: oauth.StoreKey) -> Path:
    return app_folder("data") / "sign-ins" / f"mcp-{digest(str(key).encode())}"


class SignIn:
    """The user's OAuth tokens for one server's URL."""

    def __init__(self, server: McpServerConfig, secrets: Secrets) -> None:
        self._server = server
        self._app = oauth.OAuthApp(
            "mini-cursor",
            store=KeyringStore(secrets),
            http_client_factory=lambda: httpx2.AsyncClient(**http_client_options(server.url)),
        )
        self._challenge: oauth.Challenge | None = None  # It names the scopes that the server wants.
        self.is_needed = False

    @property
    def auth(self) -> oauth.UserAuth | None:
        """What adds the tokens to a request. None if the server's config has credentials of its own."""
        url = self._server.url
        if not url or httpx2.URL(url).userinfo or "authorization" in map(str.lower, self._server.headers):
            return None
        return self._app.auth(url, user_id="local")

    def explain(self, error: oauth.OAuthError) -> str:
        """Say what to do about an error, and note whether signing in would help."""
        if isinstance(error, oauth.AuthorizationRequiredError):
            self.is_needed, self._challenge = True, error.challenge
            status = f"It answered HTTP {error.response.status_code}. " if error.response else ""
            return (
                f"{status}It needs a sign-in: run `/mcp login {self._server.name}` in `mc chat`, "
                "or give it a valid token in `headers`."
            )
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return f"Only registered programs can sign in to it. {_USE_HEADERS}"
        if error.reason == "store_failed":
            return (
                f"Its tokens are kept in the system keyring, which does not answer. Unlock it. {_USE_HEADERS}"
            )
        return f"{error}."

    async def start(self, show_url: Callable[[str], None]) -> None:
        """Open the browser, and wait until the user has signed in there."""

        async def open_url(url: str) -> None:
            show_url(url)
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # It may block.

        with self._explaining_errors():
            auth = self._require_auth()
            if not await run_in_daemon_thread(_has_keyring):
                raise McError(f"There is no system keyring here to keep its tokens in. {_USE_HEADERS}")
            await oauth.authorize_in_browser(auth, self._challenge, open_url=open_url)

    async def end(self) -> None:
        """Delete the tokens, and ask the server to revoke them."""
        with self._explaining_errors():
            await self._require_auth().delete_tokens()

    def _require_auth(self) -> oauth.UserAuth:
        if auth := self.auth:
            return auth
        raise McError(f"`{self._server.name}` has no sign-in, as it is local or its config has credentials.")

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except oauth.OAuthError as error:
            raise McError(f"The MCP server `{self._server.name}`: {self.explain(error)}") from None


def _has_keyring() -> bool:
    import keyring

    return keyring.get_keyring().priority >= 1  # Below that there is none, or it stores plain text.
