"""What to search the index for, given a request and the conversation before it."""

import re

from agent.conversation.history import Conversation
from agent.conversation.messages import ModelMessage
from agent.sizes import clip
from indexer.base.chores import is_chore
from indexer.base.words import words

_REFERS_BACK = re.compile(r"it|its|they|them|their|that|those|these|there|same|instead|again")
_OPENS_A_FOLLOW_UP = re.compile(r"(and|also|but|so|now|then|ok|yes|no|what about|how about)\b", re.I)
_NAME_IN_BACKTICKS = re.compile(r"`([A-Za-z_][\w.]*)(?:\(\))?`")
_MOST_EARLIER_REQUESTS = 3
_WORDS_OF_EACH = 30
_MOST_NAMES = 3
_LONGEST_REQUESTS = 20_000
_LONGEST_ATTACHED = 6000


def retrieval_query(conversation: Conversation, question: str, attached: str) -> str:
    """The question, with the earlier requests that it leans on, as "and who calls it?" does."""
    pieces = [question]
    for earlier in reversed(conversation.requests[-_MOST_EARLIER_REQUESTS:]):
        if not _is_follow_up(pieces[-1]):
            break
        pieces.append(" ".join(earlier.split()[:_WORDS_OF_EACH]))
    if len(pieces) > 1:
        pieces += _names_in_last_answer(conversation)[:_MOST_NAMES]
    lines = [clip(" ".join(pieces), _LONGEST_REQUESTS), clip(attached, _LONGEST_ATTACHED)]
    return "\n".join(filter(None, lines))


def _is_follow_up(request: str) -> bool:
    if is_chore(request):
        return False
    said = words(request)
    if len(said) <= 2 or _OPENS_A_FOLLOW_UP.match(request):
        return True
    refers_back = any(map(_REFERS_BACK.fullmatch, said)) or said[-1] == "this"
    return refers_back and len(said) <= 12


def _names_in_last_answer(conversation: Conversation) -> list[str]:
    answers = (
        message.content for message in reversed(conversation.messages) if isinstance(message, ModelMessage)
    )
    return list(dict.fromkeys(_NAME_IN_BACKTICKS.findall(next(answers, ""))))
