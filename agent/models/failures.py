"""Sorts a failed request: shrink and retry, wait and retry, or stop with one clear line."""

import json
import re
from typing import Any

from agent.models.presets import Endpoint
from indexer.base.errors import McError

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|exceeds the context window|maximum context length"
    r"|prompt is too long|input token count.*exceeds|than the context length|Trying to keep the first"
    r"|exceeds the (available )?context (size|length)",
    re.I,
)
_WINDOW = re.compile(
    r'"n_ctx": (\d+)|maximum context length is (\d+)|> (\d+) maximum|tokens allowed \((\d+)\)'
    r"|context length of only (\d+)"
)
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|enforced_spend_limit|limit: 0\b|PerDay|per day|daily", re.I)
_WILL_NOT_PASS = re.compile(
    r"Failed to parse tool call|requires --jinja|invalid_request_error|invalid_prompt"
)
_DELAY = re.compile(r'(?:retry in |try again in |"retryDelay": ")([\d.]+)s')


class Overflow(McError):
    def __init__(self, message: str, window: int) -> None:
        super().__init__(message)
        self.window = window  # 0 where the server does not say.


class Transient(McError):
    def __init__(self, message: str, delay: float = 0) -> None:
        super().__init__(message)
        self.delay = delay


def classify(error: Exception, endpoint: Endpoint) -> McError:
    import openai

    where, body = endpoint.address, getattr(error, "body", None)
    if isinstance(error, openai.APITimeoutError):
        return McError(f"{where} did not answer in time. Check the server, then try again.")
    if isinstance(error, openai.APIConnectionError):
        cause = str(error.__cause__ or "").rpartition("] ")[2]
        if re.search("disconnected|reset|closed", cause):
            return Transient(f"{where} dropped the connection.")
        return McError(
            f"Cannot reach {where} ({cause or 'no answer'}). Check the URL and that the server runs."
        )
    everything, said = json.dumps(body, default=str), _message(body) or str(error)
    said = " ".join(said.split())[:300].rstrip(".")
    code = body.get("code") if isinstance(body, dict) else None
    status = getattr(error, "status_code", None) or (code if isinstance(code, int) else None)
    header = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    if _OVERFLOW.search(everything):
        size = _WINDOW.search(everything)
        return Overflow(f"{endpoint.label}: {said}.", int(size[size.lastindex or 0]) if size else 0)
    if status == 401 or (status in (400, 403) and re.search(r"API.key", everything, re.I)):
        variable = endpoint.provider.key_variable
        other = f", or run `mc auth {endpoint.provider.name}`" if endpoint.may_use_keyring else ""
        return McError(f"{where} refused the key ({status}). Check {variable}{other}.")
    if status == 404 and "model" in everything.lower():
        return McError(f"{where} has no model `{endpoint.model}` ({said}). Check --model or MC_MODEL.")
    if status in (404, 405):
        return McError(f"{where} is not a model API ({status}). Check the URL, which usually ends in /v1.")
    if (status == 402 and not header) or (status in (429, None) and _OUT_OF_CREDIT.search(everything)):
        return McError(f"{endpoint.label} is out of credit or quota: {said}.")
    passing = status is None or status in (402, 408, 409, 429) or status >= 500
    if passing and (status == 429 or not _WILL_NOT_PASS.search(everything)):
        asked = re.fullmatch(r"(\d+\.?\d*)", header) or _DELAY.search(everything)
        return Transient(
            f"{where} failed{f' ({status})' if status else ''}: {said}.", float(asked[1]) if asked else 0
        )
    return McError(f"{where} refused the request{f' ({status})' if status else ''}: {said}.")


def _message(body: Any) -> str:
    """An error may be a string, an object, or either inside an array or an `error` key."""
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        return _message(body.get("message") or body.get("error") or body.get("detail"))
    return body if isinstance(body, str) else ""
