"""`mc ask` and `mc chat`."""

from argparse import Namespace

from cli.terminal.ask import ask_once
from cli.terminal.options import AgentOptions


def ask(arguments: Namespace) -> int:
    return ask_once(arguments.question, _options(arguments), arguments.json)


def chat(arguments: Namespace) -> None:
    from cli.terminal.chat import hold_chat

    hold_chat(_options(arguments))


def _options(arguments: Namespace) -> AgentOptions:
    names = ("model", "budget", "max_steps", "check", "yes", "allow_risky", "read_only", "resume")
    given = {name: getattr(arguments, name) for name in names}
    return AgentOptions(files=tuple(arguments.file), continue_last=arguments.go_on, **given)
