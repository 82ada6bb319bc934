"""A saved conversation, as the updates that an editor would have had."""

from collections.abc import Iterator

from acp import schema

from agent import events
from agent.conversation.checklist import latest_checklist
from agent.conversation.messages import CallPart, ModelMessage, ResultPart, TextPart, ToolMessage, UserMessage
from agent.session import Session
from cli.servers.acp.updates import EventTranslator, Update


def replay(session: Session, translator: EventTranslator) -> Iterator[Update]:
    transcript = session.conversation.transcript()
    results = {
        message.call_id: part
        for message in transcript
        for part in message.parts
        if isinstance(message, ToolMessage) and isinstance(part, ResultPart)
    }
    for message in transcript:
        if isinstance(message, UserMessage) and message.user_text:
            yield schema.UserMessageChunk(content=schema.TextContentBlock(text=message.user_text))
        for part in message.parts if isinstance(message, ModelMessage) else ():
            if isinstance(part, TextPart) and part.text:
                yield from translator.updates_for(events.Text(f"{part.text}\n\n"))
            elif isinstance(part, CallPart) and part.id in results:
                yield translator.finished_call(
                    session.toolset.describe(part, session.workspace.secrets.mask), results[part.id]
                )
    if steps := latest_checklist(session.conversation):
        yield from translator.updates_for(events.Plan(steps))
