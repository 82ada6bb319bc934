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
  (sysctl-name-prefix "kern.proc.") (sysctl-name-prefix "sysctl.") (sysctl-name-prefix "vm.")
  (sysctl-name "kern.argmax" "kern.bootargs" "kern.boottime" "kern.hostname" "kern.ngroups" "kern.version"
    "kern.secure_kernel" "kern.usrstack64" "kern.willshutdown" "security.mac.lockdown_mode_state"))
(allow sysctl-write (sysctl-name "kern.grade_cputype" "kern.tcsm_enable"))
(allow iokit-get-properties)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
    "com.apple.bsd.dirhelper" "com.apple.PowerManagement.control" "com.apple.system.notification_center"
    "com.apple.cfprefsd.agent" "com.apple.cfprefsd.daemon" "com.apple.logd" "com.apple.system.logger"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null" "/dev/zero" "/dev/random" "/dev/urandom" "/dev/ptmx" "/dev/dtracehelper")
  (subpath "/dev/fd"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX) (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow network-bind (local unix-socket (subpath (param "TEMP_FOLDER"))))
(allow network-outbound (remote unix-socket (subpath (param "TEMP_FOLDER"))))"""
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
    overlay_methods = ()

    def __init__(self) -> None:
        self.overlay_method = ""
        existing = glob.glob(f"{_SYSTEM_TEMP_FOLDER}/*/*/T/*.*", include_hidden=True)
        self._others_temp_files = [Path(name) for name in existing if re.search(_MKTEMP_PATH, name)]

    def arguments(
        self, rules: AccessRules, temp_folder: Path, working_directory: Path, layers: Mapping[Path, Path]
    ) -> list[str]:
        """Pass paths as parameters, so that no file name can be parsed as part of the profile."""
        profile = [_BASE_PROFILE]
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
        for (
            parent
        ) in working_directory.parents:  # Bundlers such as esbuild list every folder above a project.
            if rules.access_to(parent) is Access.HIDDEN:
                add(_LISTING_RULE, parent)
        return ["-p", "\n".join(profile), *parameters, "--"]
