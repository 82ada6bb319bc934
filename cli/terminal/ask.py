"""`mc ask`."""

from contextlib import closing
from pathlib import Path

from agent.events import Done, Failure
from cli.inputs import parse_pins, piped_input, text_argument
from cli.terminal.options import AgentOptions
from cli.terminal.turns import JsonView, offer_to_wait, open_session, show_turn
from cli.views.plain import print_json
from cli.views.turn import TurnView
from indexer.base.errors import McError
from indexer.base.roots import find_root

_EXIT_STATUS = {"complete": 0, "no_model": 0, "cancelled": 130}


def ask_once(words: list[str], options: AgentOptions, as_json: bool) -> int:
    try:
        return _ask(words, options, as_json)
    except McError as error:
        if as_json:  # Its reader can count on `done` coming last.
            print_json(Failure(str(error)).to_json())
            print_json(Done("error").to_json())
        raise


def _ask(words: list[str], options: AgentOptions, as_json: bool) -> int:
    root, question = find_root(Path.cwd()), text_argument(words)
    pins = parse_pins(root, list(options.files))
    view = JsonView() if as_json else TurnView(root)
    with closing(open_session(root, options, view.pause)) as session:
        attached = "" if words == ["-"] else piped_input()
        done = show_turn(session, view, question, pins, attached)
        if done.stop_reason != "cancelled" and not as_json:
            offer_to_wait(session)
    return _EXIT_STATUS.get(done.stop_reason, 1)
