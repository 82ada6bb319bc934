"""The macOS backend: a profile for `sandbox-exec`, in which the last rule that matches an operation wins."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path

from agent.execution.sandbox.rules import Access, AccessRules

# Reading every sysctl would include kern.procargs2, which has the environment of the user's other processes.
# Java and V8 query two sysctls in a way that counts as writing. No service here opens programs or keychains.
_BASE_PROFILE = r"""(version 1)
(deny default)
(allow process-exec process-fork user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.tcsm_")
  (sysctl-name-prefix "kern.boot") (sysctl-name-prefix "kern.proc.") (sysctl-name-prefix "sysctl.")
  (sysctl-name-prefix "vm.") (sysctl-name "kern.argmax") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "security.mac.lockdown_mode_state"))
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow iokit-get-properties)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.opendirectoryd.membership") (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.cfprefsd.agent") (global-name "com.apple.cfprefsd.daemon") (global-name "com.apple.logd")
  (global-name "com.apple.system.logger") (global-name "com.apple.system.notification_center"))
(allow file-read*)
(allow file-ioctl (literal "/dev/random") (literal "/dev/urandom"))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX) (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow network-bind (local unix-socket (subpath (param "TEMP_FOLDER"))))
(allow network-outbound (remote unix-socket (subpath (param "TEMP_FOLDER"))))"""
_LOOPBACK_PROFILE = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
# Only the contents of a hidden path are denied. Resolving a path below it needs its metadata.
_PROFILE_RULES = {
    Access.HIDDEN: "(deny file-read-data file-write* (subpath {path}))",
    Access.READ: "(allow file-read-data (subpath {path}))\n(deny file-write* (subpath {path}))",
    Access.WRITE: "(allow file-read-data file-write* (subpath {path}))\n(deny file-write-unlink (literal {path}))",
}
_LISTING_RULE = "(allow file-read-data (literal {path}))"
# `mktemp` ignores TMPDIR. It uses the user's folder in /var/folders, and ends a name with 8 or 10 characters.
_SYSTEM_TEMP_FOLDER = Path("/private/var/folders")
_MKTEMP_PATH = r"/[^/]+/[^/]+/T/[^/]+\." + "[A-Za-z0-9]" * 8 + "([A-Za-z0-9][A-Za-z0-9])?(/|$)"


class Seatbelt:
    name = "Seatbelt"
    program = "/usr/bin/sandbox-exec"
    setup_hint = (
        "It comes with macOS, but cannot start inside another sandbox. Start mc from a plain terminal."
    )
    has_private_network = False
    overlay_methods: tuple[str, ...] = ()
    overlay_method: str | None = ""

    def __init__(self) -> None:
        existing = glob.glob(f"{_SYSTEM_TEMP_FOLDER}/*/*/T/*.*", include_hidden=True)
        self._others_temp_files = [Path(name) for name in existing if re.search(_MKTEMP_PATH, name)]

    def arguments(
        self, rules: AccessRules, temp_folder: Path, working_directory: Path, layers: Mapping[Path, Path]
    ) -> list[str]:
        """Pass paths as parameters, so that no file name can be parsed as part of the profile."""
        profile = [_BASE_PROFILE] if rules.loopback == "none" else [_BASE_PROFILE, _LOOPBACK_PROFILE]
        parameters = [f"-DTEMP_FOLDER={temp_folder}"]

        def add(rule: str, path: Path) -> None:
            name = f"PATH_{len(parameters) - 1}"
            profile.append(rule.format(path=f'(param "{name}")'))
            parameters.append(f"-D{name}={path}")

        for path, access in rules.effective():
            add(_PROFILE_RULES[access], path)
            if path == _SYSTEM_TEMP_FOLDER:
                profile.append(f'(allow file-read-data file-write* (regex #"^{path}{_MKTEMP_PATH}"))')
                for file in self._others_temp_files:
                    add(_PROFILE_RULES[Access.HIDDEN], file)
        # Bundlers such as esbuild list every folder above a project.
        for parent in working_directory.parents:
            if rules.access_to(parent) is Access.HIDDEN:
                add(_LISTING_RULE, parent)
        return ["-p", "\n".join(profile), *parameters, "--"]
