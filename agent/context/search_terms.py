"""Asks a model what to search for, when a request is in the user's words rather than the code's."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from agent import prompts
from agent.conversation.history import Conversation
from agent.conversation.inputs import UserPrompt
from agent.conversation.messages import RequestPart, UserMessage
from agent.events import Emit, Event, InfoNotice, Retry, TermsRequested
from agent.index import AsyncIndex
from agent.models.cost import UsageMeter
from agent.models.errors import CostLimitError
from agent.models.types import ModelRequest
from agent.workspace.secrets import Secrets
from indexer.common.errors import McError, describe_error
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder
from indexer.common.settings import Settings
from indexer.common.text import digest, replace_surrogates, truncate_middle
from indexer.protocol import HasFirmEvidence

if TYPE_CHECKING:
    from agent.models.client import ModelClient

TIMEOUT_SECONDS = 5.0
_MAX_TIMEOUTS = 3  # In a row. The model is then asked only once a day.
_SECONDS_PER_DAY = 24 * 3600

# With the instruction, these keep the request under 500 tokens.
_REQUEST_BYTES = 500
_LAST_REQUEST_BYTES = 130
_LAST_ANSWER_BYTES = 250
_MAX_REQUEST_TOKENS = 500
_MAX_REPLY_TOKENS = 500  # A model that cannot stop reasoning needs more than the terms take.
_MAX_TERMS_CHARACTERS = 300

# Text without any of these has no identifier, path, traceback or quotation for the index to look up.
_CODE_SYNTAX = re.compile(r"""[`"“_/\\(\n]|\B'|\w[.:]+\w|[a-z],? ?[A-Z]""")
# `none`, perhaps after a label, and then the end or prose. "None check default" is a list of terms.
_NO_CODE_NEEDED = re.compile(
    r"([^:\n]{1,30}:)?\W*none\W*?(\n|$|[.:;] | [(—-]"
    r"| (is|are|it|this|that|the|no|as|since|because|needed|required|necessary)\b)",
    re.I,
)


class SearchTermsWriter:
    """Sends the request for search terms. Neither it nor its reply becomes part of the conversation."""

    def __init__(self, main_model: "ModelClient", settings: Settings, secrets: Secrets) -> None:
        self._main_model = main_model
        self._name = settings.search_model
        self._is_enabled = settings.budget > 0 and self._name.lower() != "none"
        self._settings = replace(settings, effort="none", max_output_tokens=_MAX_REPLY_TOKENS)
        self._secrets = secrets
        self._model: ModelClient | None = None
        self._label = self._name or main_model.endpoint.label
        key = f"{main_model.endpoint.address} {self._label}".encode(errors="replace")
        # One byte for each timeout in a row. It is a file because each `mc ask` is a new process.
        self._timeouts_file = app_folder("cache") / "models" / f"{digest(key)}.timeouts"

    async def add_terms(
        self, prompt: UserPrompt, conversation: Conversation, index: AsyncIndex, meter: UsageMeter, emit: Emit
    ) -> UserPrompt:
        """Return the prompt with search terms. It is unchanged if it needs none, or if the model fails."""
        if not self._is_enabled or prompt.pins or self._is_too_slow():
            return prompt
        # Asking also starts the index, which then overlaps with the model's reply.
        has_evidence = asyncio.create_task(index.ask(HasFirmEvidence(prompt.query)))
        try:
            if _CODE_SYNTAX.search(prompt.query) and await has_evidence:
                return prompt
            emit(TermsRequested())
            await self._secrets.refresh()
            reply = await self._ask(self._build_request(prompt, conversation), meter, emit)
        finally:
            has_evidence.cancel()
        terms = " ".join(self._secrets.mask(replace_surrogates(reply)).split())[:_MAX_TERMS_CHARACTERS]
        return replace(prompt, terms=None if _NO_CODE_NEEDED.match(reply) else terms)

    async def close(self) -> None:
        if self._name and self._model:  # Otherwise the server belongs to the main model.
            await self._model.close()

    def _build_request(self, prompt: UserPrompt, conversation: Conversation) -> ModelRequest:
        def excerpt(text: str, limit: int) -> str:
            return " ".join(truncate_middle(self._secrets.mask(text), limit).split())

        open_file = prompt.active_file and prompts.ACTIVE_FILE.format(path=prompt.active_file)
        text = excerpt(f"{prompt.question}\n{prompt.attached}\n{open_file}", _REQUEST_BYTES)
        if latest := dict(conversation.utterances()):  # The last text of each role.
            text = prompts.SEARCH_TERMS_FOLLOW_UP.format(
                last_request=excerpt(latest["user"], _LAST_REQUEST_BYTES),
                last_answer=excerpt(latest.get("assistant", ""), _LAST_ANSWER_BYTES),
                request=text,
            )
        message = UserMessage([RequestPart(text)])
        return ModelRequest(prompts.SEARCH_TERMS, [message], [], _MAX_REQUEST_TOKENS, is_one_off=True)

    async def _ask(self, request: ModelRequest, meter: UsageMeter, emit: Emit) -> str:
        """Return the text of the model's reply, or "" if it fails or is late."""
        try:
            model = self._model = self._model or await asyncio.wait_for(self._connect(), TIMEOUT_SECONDS)
            if meter.bill.limit is not None and model.info.price is None:
                raise McError("--max-cost needs its price, which is unknown. Add it to `prices`.")
            reply = await asyncio.wait_for(model.ask(request, _raise_on_retry, meter), TIMEOUT_SECONDS)
        except TimeoutError:
            self._record_timeout(emit)
            return ""
        except (McError, OSError) as error:
            # The turn's first step reports a failure of the main model, and the cost limit.
            if self._name and not isinstance(error, CostLimitError):
                reason = self._secrets.mask(describe_error(error))
                emit(InfoNotice(f"The search_model {self._name} wrote no search terms. {reason}"))
            return ""
        with suppress(OSError):
            self._timeouts_file.unlink()
        return reply.message.content

    async def _connect(self) -> "ModelClient":
        from agent.models.client import ModelClient  # Slow, and not needed without a model.

        if not self._name:
            return ModelClient(self._main_model.server, self._main_model.info, self._settings)
        model = await ModelClient.connect(self._name, self._settings)
        self._secrets.add_key(model.server.key)
        return model

    def _is_too_slow(self) -> bool:
        with suppress(OSError):
            timeouts = self._timeouts_file.stat()
            return timeouts.st_size >= _MAX_TIMEOUTS and time.time() - timeouts.st_mtime < _SECONDS_PER_DAY
        return False

    def _record_timeout(self, emit: Emit) -> None:
        with suppress(OSError):
            make_private_folder(self._timeouts_file.parent)
            with self._timeouts_file.open("ab") as file:
                file.write(b".")
        if self._is_too_slow():
            advice = "To name a faster model, run `mc config search_model PROVIDER:NAME`."
            emit(InfoNotice(f"{self._label} is too slow at search terms, so mc stops asking it. {advice}"))


def _raise_on_retry(event: Event) -> None:
    """Show nothing of the reply, and fail instead of waiting to send the request again."""
    if isinstance(event, Retry):
        raise McError(event.cause)
