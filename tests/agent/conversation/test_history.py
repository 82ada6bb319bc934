from pathlib import Path

import pytest
from msgspec.structs import replace

from agent.conversation.history import Conversation, rewind_to
from agent.conversation.messages import ModelMessage, RequestPart, SummaryPart, TextPart, UserMessage


def summarised():
    """Four turns, of which a summary has replaced the first two."""
    messages = []
    for turn in range(4):
        messages.append(UserMessage([RequestPart(f"request {turn}")], created=turn))
        messages.append(ModelMessage([TextPart(f"answer {turn}")], "model", created=turn + 0.5))
    messages[4].parts.insert(0, SummaryPart("the summary"))
    return Conversation(Path("/project"), messages=messages[4:], archive=messages[:4])


@pytest.mark.parametrize("position", range(4))
def test_nothing_from_the_request_on_is_left_even_in_a_summary(position):
    conversation = summarised()
    earlier = rewind_to(conversation, position)
    sent = "\n".join(message.content for message in earlier.messages)
    assert earlier.utterances() == conversation.utterances()[: 2 * position]
    assert ("the summary" in sent) == (position == 3)
    assert ("answer 0" in sent) == (position in (1, 2))
    assert conversation == replace(summarised(), id=conversation.id)
