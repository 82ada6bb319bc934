import pytest

from tests.support.screen import EmulatedChat


@pytest.fixture
def open_chat(repo, model):
    chats = []

    def start(*arguments, env=None):
        chats.append(EmulatedChat(repo, *arguments, env=env))
        chats[-1].wait_for(" mode · ")
        return chats[-1]

    yield start
    for chat in chats:
        chat.child.close(force=True)
