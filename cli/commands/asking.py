"""`mc ask`."""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

from agent.events import Done, Failure
from cli.inputs import parse_pins, piped_input, text_argument
from cli.turns import JsonView, offer_to_wait, open_session, show_turn
from cli.views.plain import print_json
from cli.views.turn import TurnView
from indexer.errors import McError
from indexer.home.roots import find_root

_EXIT_STATUS = {"complete": 0, "no_model": 0, "cancelled": 130}


def ask(arguments: Namespace) -> int:
    try:
        return _ask(arguments)
    except McError as error:
        if arguments.json:  # Its reader can count on `done` coming last.
            print_json(Failure(str(error)).to_json())
            print_json(Done("error").to_json())
        raise


def _ask(arguments: Namespace) -> int:
    root, question = find_root(Path.cwd()), text_argument(arguments.question)
    pins = parse_pins(root, arguments.file)
    view = JsonView() if arguments.json else TurnView(root)
    with closing(open_session(root, arguments, view.pause)) as session:
        attached = "" if arguments.question == ["-"] else piped_input()
        done = show_turn(session, view, question, pins, attached)
        if done.stop_reason != "cancelled" and not arguments.json:
            offer_to_wait(session)
    return _EXIT_STATUS.get(done.stop_reason, 1)
