"""`mc chat`."""

import os
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from agent.conversation.storage import conversation_files, load_conversation
from cli.inputs import parse_pins
from cli.terminal.options import AgentOptions
from cli.terminal.turns import offer_to_wait, open_session, show_turn
from cli.views.changes import show_last_changes, take_back
from cli.views.passages import link
from cli.views.plain import inert
from cli.views.prompt import input_line, mentioned_files
from cli.views.turn import TurnView
from indexer import __version__
from indexer.base.errors import McError, UsageError
from indexer.base.roots import find_root
from indexer.base.text import count, encodable

COMMANDS = {
    "/context": "What the model has, and how full its window is",
    "/diff": "What the last turn changed",
    "/undo": "Take the last turn's changes back",
    "/model": "Show the model, or switch: /model NAME",
    "/clear": "Start a new conversation",
    "/help": "This list",
    "/exit": "Leave (or Ctrl-D)",
}
_KEYS = "@file pins a file, @file:10-20 some lines. Alt-Enter or Ctrl-J adds a line.\nCtrl-C stops a turn."
_HISTORY_DEPTH = 20


def hold_chat(options: AgentOptions) -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("`mc chat` needs a terminal. In a script, use `mc ask`, with --continue to go on.")
    _Chat(find_root(Path.cwd()), options).run()


class _Chat:
    def __init__(self, root: Path, options: AgentOptions) -> None:
        self._root, self._console, self._view = root, Console(), TurnView(root, compact=True)
        self._session = open_session(root, options, self._view.pause)
        self._pins = parse_pins(root, list(options.files))

    def run(self) -> None:
        session = self._session
        self._greet()
        with closing(session):
            session.index.start()  # It indexes while the user types.
            line = input_line(COMMANDS, lambda: session.files.tree.files, self._earlier_requests())
            while True:
                try:
                    session.files.tree.follow_folders()
                    self._console.print()
                    text = encodable(line.prompt()).strip()
                    if text in ("/exit", "/quit"):
                        break
                    self._handle(text)
                except KeyboardInterrupt:
                    continue
                except EOFError:
                    break
                except McError as error:
                    self._say(f"mc: {error}", "red")
            offer_to_wait(session)
        if session.conversation.messages:
            self._say(f"To go on: mc chat --resume {session.conversation.id}")

    def _handle(self, text: str) -> None:
        word, _, rest = text.partition(" ")
        if word in COMMANDS and word != "/exit":
            getattr(self, f"_{word[1:]}")(rest.strip())
        elif word.startswith("/") and word[1:].isalpha():
            self._say(f"There is no {word}. /help lists the commands.", "red")
        elif text:
            pins, self._pins = self._pins + mentioned_files(self._root, text), []
            self._console.print()
            show_turn(self._session, self._view, text, pins)

    def _greet(self) -> None:
        conversation, model = self._session.conversation, self._session.settings.model
        place = inert(str(self._root).replace(str(Path.home()), "~", 1))
        self._console.print(
            Text.assemble((f"mc {__version__}", "bold"), "  ", (place, "cyan"), "  ", inert(model))
        )
        if conversation.messages:
            self._say(f"Continuing after {count(len(conversation.requests), 'turn')}: {conversation.title}")
        self._say(
            "Ask or give a task. /help lists commands." if model else "No model is named yet: /model NAME."
        )

    def _earlier_requests(self) -> list[str]:
        requests = []
        for file in reversed(conversation_files(self._root)[:_HISTORY_DEPTH]):
            with suppress(McError):
                requests += load_conversation(file).requests
        return requests

    def _context(self, _: str) -> None:
        window, conversation = self._session.window, self._session.conversation
        for path, cell, start, end in conversation.ledger.held():
            place = {"path": path, "start_line": start, "end_line": end} | ({"cell": cell} if cell else {})
            self._console.print(Text.assemble("  ", link(self._root, place)))
        used = window.used(conversation.messages) + window.tokens(window.fixed)
        self._say(
            f"About {used:,} of {window.size:,} tokens." if window.size else "Nothing has been sent yet."
        )

    def _diff(self, _: str) -> None:
        show_last_changes(self._root)

    def _undo(self, _: str) -> None:
        take_back(self._root)

    def _model(self, name: str) -> None:
        session = self._session
        if name := name or ("" if session.model else session.settings.model):
            session.use_model(name)
            session.settings = replace(session.settings, model=name)
        if session.model:
            self._say(f"{session.model.endpoint.label}, with a window of {session.window.size:,} tokens.")
        else:
            self._say("No model is named. Try /model ollama:qwen3:8b.")

    def _clear(self, _: str) -> None:
        self._session.start_over()
        self._say("A new conversation. The last one is in `mc history`.")

    def _help(self, _: str) -> None:
        for name, meaning in COMMANDS.items():
            self._console.print(Text.assemble("  ", (f"{name:<10}", "cyan"), meaning))
        self._say(_KEYS)

    def _say(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(inert(text), style))
