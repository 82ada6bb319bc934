"""The adapter for the Chat Completions API, which most providers and local servers offer."""

import re
from collections.abc import Iterator

from agent.conversation.messages import (
    CallPart,
    InputMessage,
    Message,
    ModelMessage,
    OutputPart,
    ReasoningPart,
    TextPart,
    ToolMessage,
)
from agent.events import Usage
from agent.models.api import (
    ReplyParser,
    add_cache_markers,
    arguments_json,
    as_content_parts,
    cache_key_field,
    data_url,
    parse_finish_reason,
)
from agent.models.options import RequestOptions
from agent.models.providers import Endpoint, Provider
from agent.models.types import Delta, Json, ModelRequest
from indexer.common.lenient_json import LenientJson
from indexer.common.text import is_json

# Gemini accepts this on a tool call that it has not signed.
_PLACEHOLDER_SIGNATURE = {
    "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
}
_OPENAI_MODEL = re.compile(r"gpt-\d|(^|/)o\d", re.I)
_RESULT_IMAGES_HEADING = "[mc] The images that the calls above returned:"


class ChatParser(ReplyParser):
    """Replaces the SDK's accumulator, which fails on tool calls that have no index."""

    def __init__(self) -> None:
        super().__init__()
        self.may_pause = True  # This API does not announce hidden reasoning.
        self._text = ""
        self._reasoning: Json = {}
        self._calls: list[CallPart] = []
        self._calls_by_index: dict[str, CallPart] = {}

    def feed(self, event: LenientJson) -> Iterator[Delta]:
        if event["usage"]:
            self.usage = _parse_usage(event["usage"])
        for choice in event["choices"]:
            delta = choice["delta"] or choice["message"]
            yield from self._add_reasoning(delta)
            yield from self._add_content(delta["content"] or delta["refusal"])
            for fragment in delta["tool_calls"]:
                yield from self._add_call_fragment(fragment)
            if delta["function_call"]:  # The legacy form, from before parallel calls.
                yield from self._add_call_fragment(LenientJson({"function": delta["function_call"].value}))
            reason = choice["finish_reason"].text
            if reason.lower() not in ("", "null", "none"):
                self.finish_reason = parse_finish_reason(reason, choice["error"], has_calls=bool(self._calls))

    def parts(self) -> list[OutputPart]:
        reasoning = [ReasoningPart(self._reasoning)] if self._reasoning else []
        text = [TextPart(self._text)] if self._text else []
        return [*reasoning, *text, *self._calls]

    def _add_content(self, content: LenientJson) -> Iterator[Delta]:
        """Add content, which is a string or a list of typed parts."""
        for part in list(content) or [content]:
            if re.search("think|reason", part["type"].text):
                yield Delta("reasoning", _content_text(part["thinking"]) or _content_text(part))
            elif text := _content_text(part):
                self._text += text
                self.may_pause = False
                yield Delta("text", text)

    def _add_call_fragment(self, fragment: LenientJson) -> Iterator[Delta]:
        function = fragment["function"]
        if not (fragment["id"].text or function or fragment["extra_content"]):
            return
        call = self._find_continued_call(fragment)
        if call is None:
            call = CallPart(id="", name="", arguments="")
            self._calls.append(call)
            self.may_pause = True
        self._calls_by_index[fragment["index"].text] = call
        arguments = arguments_json(function["arguments"])
        call.id = call.id or fragment["id"].text
        call.name = call.name or function["name"].text
        call.arguments += arguments
        if fragment["extra_content"]:
            call.vendor_fields["extra_content"] = fragment["extra_content"].value
        if arguments:
            yield Delta("call", arguments)

    def _find_continued_call(self, fragment: LenientJson) -> CallPart | None:
        """Return the call that a fragment belongs to, or None if it starts a new one.

        The index may be missing or always 0, so a new id or a second complete call also starts a new one.
        """
        index = fragment["index"].text
        call = self._calls_by_index.get(index) if index else next(reversed(self._calls), None)
        if call is None:
            return None
        call_id = fragment["id"].text
        if call_id and call.id and call_id != call.id:
            call = next((earlier for earlier in self._calls if earlier.id == call_id), None)
        function = fragment["function"]
        is_whole_call = function["name"] and function["arguments"]
        if call and is_whole_call and call.name and is_json(call.arguments):
            return None
        return call

    def _add_reasoning(self, delta: LenientJson) -> Iterator[Delta]:
        text = ""
        for name in ("reasoning_content", "reasoning"):
            if delta[name].text:
                text = delta[name].text
                self._reasoning[name] = self._reasoning.get(name, "") + text
        for fragment in delta["reasoning_details"]:
            _merge_reasoning_detail(self._reasoning.setdefault("reasoning_details", []), fragment)
        if text or delta["reasoning_details"]:
            yield Delta("reasoning", text)


def _content_text(content: LenientJson) -> str:
    return content.text or "".join(part.text or part["text"].text or part["refusal"].text for part in content)


def _merge_reasoning_detail(details: list[Json], fragment: LenientJson) -> None:
    """Join the fragments of a reasoning detail, because its signature covers the whole text."""
    last = details[-1] if details else {}
    continues = details and all(last.get(key) == fragment[key].value for key in ("type", "index"))
    if not continues or fragment["type"].text == "reasoning.encrypted":
        details.append(dict(fragment.fields))
        return
    for key, value in fragment.fields.items():
        if value and key in ("text", "summary"):
            last[key] = LenientJson(last)[key].text + fragment[key].text
        elif value:
            last[key] = value


def _parse_usage(reported: LenientJson) -> Usage:
    details = reported["prompt_tokens_details"]
    input_tokens = reported["prompt_tokens"].count
    # Gemini bills reasoning as output, yet counts it only in the total.
    output_tokens = max(reported["completion_tokens"].count, reported["total_tokens"].count - input_tokens)
    cost = reported["cost"].number
    # With the user's own upstream key, OpenRouter's cost excludes what that provider bills.
    if cost is not None and reported["is_byok"].value is not False:
        cost += reported["cost_details"]["upstream_inference_cost"].number or 0
    return Usage(
        input_tokens=input_tokens,
        cached_tokens=details["cached_tokens"].count or reported["prompt_cache_hit_tokens"].count,
        cache_write_tokens=details["cache_write_tokens"].count,
        output_tokens=output_tokens,
        cost=cost,
    )


def build_body(endpoint: Endpoint, request: ModelRequest, options: RequestOptions) -> Json:
    provider = endpoint.provider
    messages: list[Json] = [{"role": "system", "content": request.system}]
    for message in _encode_messages(request.messages, provider):
        is_user_after_result = (messages[-1]["role"], message["role"]) == ("tool", "user")
        if is_user_after_result and not options.try_option("user_after_result"):
            messages.append({"role": "assistant", "content": "I have the results."})
        messages.append(message)
    body: Json = {"model": endpoint.model, "messages": messages}
    if _OPENAI_MODEL.search(endpoint.model):
        body |= cache_key_field(request, options)
    elif re.search(provider.cache_marker_models, endpoint.model, re.I) and not request.is_one_off:
        add_cache_markers(body, options)
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    if options.try_option("stream_options"):
        body["stream_options"] = {"include_usage": True}
    if limit_field := options.choose_output_limit_field("max_tokens", "max_completion_tokens"):
        body[limit_field] = options.output_limit
    effort = options.choose_effort()
    if effort == "none" and provider.no_thinking_fields:
        body |= provider.no_thinking_fields
    elif effort:
        body |= {"reasoning": {"effort": effort}} if provider.nests_effort else {"reasoning_effort": effort}
    return body


def _encode_messages(messages: list[Message], provider: Provider) -> Iterator[Json]:
    inputs: list[InputMessage] = []
    for message in messages:
        if isinstance(message, ModelMessage):
            yield from _encode_inputs(inputs)
            yield _encode_reply(message, provider)
            inputs = []
        else:
            inputs.append(message)
    yield from _encode_inputs(inputs)


def _encode_reply(message: ModelMessage, provider: Provider) -> Json:
    encoded: Json = {"role": "assistant", "content": message.content}
    if provider.requires_reasoning_content:
        encoded["reasoning_content"] = ""
    for reasoning in message.reasoning:
        if "type" not in reasoning.data:  # Typed blocks belong to another API.
            encoded |= reasoning.data
    if message.calls:
        encoded["content"] = message.content or None
        is_signed = any(call.vendor_fields for call in message.calls)  # Gemini signs only the first call.
        extra = _PLACEHOLDER_SIGNATURE if provider.requires_thought_signature and not is_signed else {}
        encoded["tool_calls"] = [_encode_call(call) | extra for call in message.calls]
    return encoded


def _encode_call(call: CallPart) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **call.vendor_fields}


def _encode_inputs(messages: list[InputMessage]) -> Iterator[Json]:
    """Encode the messages between two replies as tool results followed by a single user message.

    Some chat templates reject two user messages in a row. A tool result can hold only text, so its images
    go in the user message.
    """
    results = [message for message in messages if isinstance(message, ToolMessage)]
    for result in results:
        yield {"role": "tool", "content": result.content, "tool_call_id": result.call_id}
    texts = [message.content for message in messages if not isinstance(message, ToolMessage)]
    if any(result.images for result in results):
        texts.insert(0, _RESULT_IMAGES_HEADING)
    if texts:
        text = "\n\n".join(texts)
        urls = [data_url(image) for message in messages for image in message.images]
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        yield {"role": "user", "content": [*images, *as_content_parts(text)] if images else text}
