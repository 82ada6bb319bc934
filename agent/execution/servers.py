"""Tells a server from a command that will end, such as a test run that opens a port for a mock."""

import re

_TEST_COMMAND = re.compile(r"\b(pytest|unittest|jest|vitest|mocha|rspec|phpunit|tox)\b|\s(test|e2e)(:|\s|$)")
_SERVER_COMMAND = re.compile(
    r"(^|[\s/.])((run|dev|http-|live-)?server?|dev|start|preview|uvicorn|gunicorn"
    r"|vite|nodemon|flask|rails s|php -S)(\.\w+|:\w+)?(\s|$)"
)
_SERVER_OUTPUT = re.compile(r"\b(listening|serving|server (is )?(started|running|ready))\b", re.I)


def is_plainly_server(command: str, output: str, ports: list[int], is_expected_to_end: bool) -> bool:
    """Return whether an idle command that listens on `ports` is a server.

    Its name or its output must say so. If the caller set a timeout for it, only its name counts.
    """
    if not ports or _TEST_COMMAND.search(command):
        return False
    if _SERVER_COMMAND.search(command):
        return True
    numbers = re.findall(r"\d+", f"{command} {output}")
    is_announced = any(str(port) in numbers for port in ports) or _SERVER_OUTPUT.search(output)
    return bool(is_announced) and not is_expected_to_end
