"""The private loopback that sandboxed commands share on Linux."""

import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from indexer.common.environment import find_program


def open_shared_loopback(bwrap: str, root: Path, files: ExitStack) -> list[str]:
    """Create a network namespace, and return the prefix that runs a command in it, or [] if that is not possible.

    Only the open `files` and the commands in it keep it alive, so it ends with mc, however mc exits.
    """
    if nsenter := find_program("nsenter", root):
        with suppress(OSError, ValueError, subprocess.CalledProcessError):
            prefix = [nsenter, "--preserve-credentials", *_create_namespaces(bwrap, files), "--"]
            probe = [*prefix, bwrap, "--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"]
            subprocess.run(probe, env={}, capture_output=True, check=True)
            return prefix
    return []


def _create_namespaces(bwrap: str, files: ExitStack) -> list[str]:
    """Open the namespaces of a short-lived process, and return the options with which nsenter joins them."""
    flags = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
    command = [bwrap, *flags, "/bin/sh", "-c", "echo $$; read _"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env={}, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdout
        folder = Path(f"/proc/{int(process.stdout.readline())}/ns")
        opened = {kind: files.enter_context((folder / kind).open("rb")) for kind in ("user", "net")}
    return [f"--{kind}=/proc/{os.getpid()}/fd/{file.fileno()}" for kind, file in opened.items()]
