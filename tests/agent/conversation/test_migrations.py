"""`conversation_1` was written by the release that had format 1, beside what it then sent to two models."""

import asyncio
import json
import re
from collections import Counter

import pytest

from agent.conversation.storage import find_conversation, load_conversation, save_conversation
from agent.models.client import ModelClient
from agent.models.cost import UsageMeter
from agent.models.types import ModelRequest
from indexer.common.errors import McError
from indexer.common.settings import Settings
from tests.support.repo import FIXTURES

FORMAT_1 = FIXTURES / "conversation_1"
SAVED = json.loads((FORMAT_1 / "saved.json").read_text())


def send(model_name, conversation):
    async def ask():
        client = await ModelClient.connect(model_name, Settings())
        await client.ask(ModelRequest("system", conversation.messages, []), lambda event: None, UsageMeter())

    asyncio.run(ask())


def lines_of(name):
    return [json.loads(line) for line in (FORMAT_1 / name).read_text().splitlines()]


def unfenced(messages):
    """The release did not set a result apart from the notices after it."""
    fence = r"\[mc\] The call's result:\\n```\\n(.*?)\\n```\\n\[mc\] End of the call's result\."
    return json.loads(re.sub(fence, r"\1", json.dumps(messages)))


def opened(tmp_path, saved):
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    return load_conversation(tmp_path / "saved.json")


def test_each_model_is_sent_what_the_release_sent_it(model):
    conversation = load_conversation(FORMAT_1 / "saved.json")
    model.says("Ok.", "Ok.")
    send("thinker", conversation)
    send("openai:gpt", conversation)
    assert unfenced(model.requests[0]["messages"][1:]) == lines_of("sent_to_thinker.jsonl")
    sent_to_gpt = lines_of("sent_to_gpt.jsonl")
    for item in sent_to_gpt:
        if item.get("role") == "assistant":  # The SDK's types allow a list only in a message with an id.
            (item["content"],) = (part["text"] for part in item["content"])
    assert unfenced(model.requests[1]["input"]) == sent_to_gpt


def test_every_part_gets_its_kind_and_nothing_is_lost_in_the_next_save(home):
    conversation = load_conversation(FORMAT_1 / "saved.json")
    kinds = Counter(type(part).__name__ for message in conversation.transcript() for part in message.parts)
    assert kinds == {
        "RequestPart": 3,
        "AttachmentPart": 1,
        "RetrievedPart": 3,
        "SummaryPart": 1,
        "NoticePart": 4,
        "ReasoningPart": 2,
        "TextPart": 5,
        "CallPart": 24,
        "ResultPart": 24,
    }
    assert conversation.requests == ["review step_1", "raise LIMIT", "list web"]
    assert len(conversation.archive) == len(SAVED["archive"]) > 0
    assert [list(item) for item in conversation.shown.ranges] == SAVED["ledger"]["shown"]
    assert {item.part_id for item in conversation.shown.ranges} - {""} <= conversation.live_parts().keys()
    save_conversation(conversation)
    assert load_conversation(find_conversation(conversation.root)) == conversation


def test_a_text_that_masking_made_longer_stays_whole(tmp_path):
    layout = [
        {"type": "message", "phase": None, "length": 2},
        {"type": "message", "phase": None, "length": 2},
    ]
    reply = SAVED["archive"][0] | {"text": "A [mc:masked] b", "calls": [], "vendor": {"items": layout}}
    assert opened(tmp_path, SAVED | {"messages": [reply]}).messages[0].content == "A [mc:masked] b"


def test_half_of_a_surrogate_pair_does_not_keep_it_shut(tmp_path):
    reply = SAVED["archive"][0] | {"vendor": {"reasoning_content": "\ud83d"}, "text": "\udcff"}
    assert opened(tmp_path, SAVED | {"messages": [reply]}).messages[0].content == "\udcff"


@pytest.mark.parametrize(
    "damage",
    [
        {"format": 0},
        {"format": "1"},
        {"messages": [{}]},
        {"ledger": []},
        {"id": 7},
        {"format": 2},
        {"root": None},
    ],
    ids=str,
)
def test_a_damaged_file_gets_one_line(tmp_path, damage):
    with pytest.raises(McError, match="is damaged"):
        opened(tmp_path, SAVED | damage)
