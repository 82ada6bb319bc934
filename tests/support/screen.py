"""A chat on an emulated terminal, for tests of what stays on the screen."""

import threading
from contextlib import suppress

import pexpect
import pyte

from tests.support.repo import wait_until
from tests.support.terminal import finish, spawn

ESC = "\x1b"
UP = "\x1b[A"
SHIFT_TAB = "\x1b[Z"


class EmulatedChat:
    def __init__(self, repo, *arguments, env=None):
        self.child = spawn(repo, *arguments, env=env)
        self._screen = pyte.Screen(80, 400)  # Tall, so that nothing scrolls away.
        self._stream = pyte.Stream(self._screen)

    @property
    def text(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            self._stream.feed(self.child.read_nonblocking(1_000_000, 0.05))
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    @property
    def raw(self):
        return self.child.logfile_read.getvalue()

    def type(self, keys):
        self.child.send(keys)

    def enter(self, line, then=""):
        self.type(f"{line}\r")
        self.wait_for(then)

    def wait_for(self, words, times=1):
        try:
            wait_until(lambda: self.text.count(words) >= times)
        except AssertionError:
            raise AssertionError(f"No {words!r} on the screen:\n{self.text}") from None

    def wait_until_idle(self):
        """Wait until mc has nothing to do."""
        wait_until(
            lambda: " mode · " in self.text and not self.text.endswith(("Esc stops", "the queued line"))
        )

    def leave(self):
        self.wait_until_idle()
        self.type("\x03\x04")
        return finish(self.child)


class HeldReply:
    """Holds a scripted reply back until the test releases it."""

    def __init__(self, reply):
        self.reply = reply
        self.requested = threading.Event()
        self._released = threading.Event()

    def __call__(self, request):
        self.requested.set()
        self._released.wait(120)
        return self.reply

    def release(self):
        self._released.set()
