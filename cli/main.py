"""The entry point. It imports the rest of mc only if the command server does not run the command."""

import gc
import os
import sys

from cli import forwarding


def main() -> None:
    gc.disable()  # Until the imports are done.
    if sys.getfilesystemencoding() == "ascii":  # No argument, file name or result could hold other letters.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    arguments = sys.argv[1:]
    server = forwarding.server_path(arguments)
    if server and (status := forwarding.forward(server, arguments)) is not None:
        os._exit(status)
    from cli.run import parse_and_chdir, run

    status = run(lambda: parse_and_chdir(arguments))
    if server:
        forwarding.start_server(server)
    sys.exit(status)
