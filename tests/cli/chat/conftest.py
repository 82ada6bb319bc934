import pytest

from tests.support.screen import Chat


@pytest.fixture
def open_chat(repo, model):
    chats = []

    def start(*arguments, env=None):
        chats.append(Chat(repo, *arguments, env=env))
        chats[-1].see(" mode · ")
        return chats[-1]

    yield start
    for chat in chats:
        chat.child.close(force=True)
