"""The macOS backend: a profile for `sandbox-exec`, in which the last rule that matches an operation wins."""

from pathlib import Path

from agent.execution.sandbox.rules import Access, AccessRules

_BASE_PROFILE = r"""(version 1)
(deny default)
(allow process-exec process-fork sysctl-read user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow mach-host*)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.PowerManagement.control"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind (local unix-socket (subpath (param "TEMP_FOLDER"))))
(allow network-outbound (remote unix-socket (subpath (param "TEMP_FOLDER"))))"""
# Only the contents of a hidden path are denied. Resolving a path below it needs its metadata.
_PROFILE_RULES = {
    Access.HIDDEN: "(deny file-read-data file-write* (subpath {path}))",
    Access.READ: "(allow file-read-data (subpath {path}))\n(deny file-write* (subpath {path}))",
    Access.WRITE: "(allow file-read-data file-write* (subpath {path}))\n(deny file-write-unlink (literal {path}))",
}


class Seatbelt:
    name = "Seatbelt"
    program = "/usr/bin/sandbox-exec"
    setup_hint = (
        "It comes with macOS, but cannot start inside another sandbox. Start mc from a plain terminal."
    )
    has_private_network = False

    def arguments(self, rules: AccessRules, temp_folder: Path, working_directory: Path) -> list[str]:
        """Pass paths as parameters, so that no file name can be parsed as part of the profile."""
        profile = [_BASE_PROFILE]
        parameters = [f"-DTEMP_FOLDER={temp_folder}"]
        for number, (path, access) in enumerate(rules.effective()):
            profile.append(_PROFILE_RULES[access].format(path=f'(param "PATH_{number}")'))
            parameters.append(f"-DPATH_{number}={path}")
        return ["-p", "\n".join(profile), *parameters, "--"]
