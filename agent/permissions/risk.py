"""Detects high-risk shell commands, such as a recursive delete. This prevents accidents; it is not a sandbox."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from agent.permissions.command import INTERPRETERS, SHELLS, ShellCommand, skip_options
from agent.permissions.parser import find_all_commands

# For each program, a regex of the subcommands that send something out.
_PUBLISH_SUBCOMMANDS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "publish|unpublish|npm publish"),
    **dict.fromkeys(("cargo", "poetry", "uv", "hatch", "flit", "pdm"), "publish"),
    **dict.fromkeys(("docker", "podman"), "push|(image|compose|manifest) push"),
    **dict.fromkeys(("mvn", "mvnw"), "(clean )?deploy"),
    **dict.fromkeys(("gradle", "gradlew"), "(clean )?publish"),
    **dict.fromkeys(("gem", "helm"), "push"),
    "dotnet": "nuget push",
    "twine": "upload",
    "gh": "pr (create|merge)|release (create|upload|delete)|gist create|repo delete",
}
_UPLOAD_SUBCOMMANDS = {
    **dict.fromkeys(("scp", "sftp", "ftp", "ssh", "nc", "ncat", "rclone"), r"[^-\s]\S*"),
    "aws": "s3 (cp|sync|mv|rm)",
    "gsutil": "cp|rsync|rm",
    "gcloud": "storage (cp|rsync|rm)",
}
_CURL_UPLOAD_OPTION = re.compile(r"-[sSLfkviNg#46]*[dFT]|--(data|form|json|upload)")
_WGET_UPLOAD_OPTIONS = ("--post-data", "--post-file", "--body-data", "--body-file")
_DOWNLOAD_PROGRAMS = {"curl", "wget"}
_DELETE_PROGRAMS = {"rm", "unlink"}
_LOOPBACK_URL = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")
_VARIABLE = re.compile(r"\$\{?\w+\}?")
_DISK_DEVICE = re.compile(r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/|loop|md)")
_MAX_WORDS_TO_SUBCOMMAND = 12
_GIT_VALUE_OPTIONS = "-C -c --git-dir --work-tree --namespace --config-env"
_GIT_REVISION = re.compile(r"[~^@]|^[0-9a-f]{7,40}$|^(origin|upstream)/|^(ORIG|FETCH)_HEAD$")
_GIT_PATHSPEC = re.compile(r"[*?\[$`]|^:")  # No branch has such a name, and an expansion may be any path.


class _GitRule(NamedTuple):
    subcommands: str  # A regex, which may include the first operand.
    options: str = ""  # If there are any, one of them must be given.
    unless: str = ""  # None of these may be given.

    def matches(self, git: ShellCommand) -> bool:
        if not re.match(f"({self.subcommands})( |$)", " ".join([git.program, *git.operands[:1]])):
            return False
        has_option = not self.options or git.has_option(*self.options.split())
        return has_option and not git.has_option(*self.unless.split())


_GIT_RULES = {
    "deletes recursively": [
        _GitRule("rm", "-r", unless="--cached -n --dry-run"),
        _GitRule("clean", unless="-n --dry-run"),
    ],
    "rewrites git history": [
        _GitRule("rebase|filter-branch|filter-repo|update-ref|prune|reflog expire|reflog delete"),
        _GitRule("branch", "-D -M -C -f --force"),
        _GitRule("checkout", "-B"),
        _GitRule("commit", "--amend"),
        _GitRule("gc", "--prune"),
        _GitRule("pull", "-r --rebase"),
        _GitRule("reset", "--soft"),
        _GitRule("switch", "-C --force-create", unless="--force"),
    ],
    "discards uncommitted work": [
        _GitRule("stash drop|stash clear"),
        _GitRule("rm|checkout-index|submodule|worktree remove", "-f --force", unless="--cached"),
        _GitRule("checkout", "-f --force -p --patch --pathspec-from-file"),
        _GitRule("read-tree", "-u"),
        _GitRule("reset", "--hard --merge"),
        _GitRule("restore", "-W --worktree"),
        _GitRule("restore", unless="-S --staged"),
        _GitRule("switch", "-f --force --discard-changes"),
    ],
    "pushes or publishes": [_GitRule("push|subtree push|lfs push")],
}


def assess_risk(line: str, root: Path, folder: str = ".") -> str | None:
    """Return why a command line that starts in `folder` is high-risk, or None if it is not."""
    try:
        commands = find_all_commands(line, ShellCommand((), root / folder))
    except RecursionError:
        return "is nested too deeply to be checked"
    downloads = [command for command in commands if command.program in _DOWNLOAD_PROGRAMS]
    for command in commands:
        if _runs_downloaded_code(command, downloads):
            return "runs a downloaded script"
        if risk := _git_risk(command) if command.program == "git" else _non_git_risk(command, root):
            return risk
    return None


def _non_git_risk(command: ShellCommand, root: Path) -> str | None:
    if command.program in ("sudo", "doas", "su", "pkexec", "run0"):
        return "runs as another user"
    if _deletes_recursively(command):
        return "deletes recursively"
    if command.program in _DELETE_PROGRAMS:
        if command.has_dynamic_arguments or any(map(_may_expand_to_anything, command.operands)):
            return "deletes files that it does not name"
        if any(_is_outside_repository(command.path(word), root) for word in command.operands):
            return "deletes outside the repository"
    if _has_subcommand(command, _PUBLISH_SUBCOMMANDS):
        return "pushes or publishes"
    if _uploads(command):
        return "uploads data"
    if _overwrites_irreversibly(command):
        return "irreversibly overwrites a device or a file"
    return None


def _deletes_recursively(command: ShellCommand) -> bool:
    match command.program:
        case "rm":
            return command.has_option("-r", "-R", "--recursive")
        case "find":
            return "-delete" in command.arguments
        case "rsync":
            return any(word.startswith(("--del", "--remove-source")) for word in command.arguments)
        case "yarn" | "pnpm":
            return command.operands[:1] == ["rimraf"]
    return command.program.partition("@")[0] == "rimraf"


def _has_substitution(word: str) -> bool:
    return any(opening in word for opening in ("$(", "`", "<("))


def _may_expand_to_anything(word: str) -> bool:
    """Return True for `$(ls)`, and for `$DIR/*`, which is `/*` if the variable is unset."""
    return _has_substitution(word) or (word.startswith("$") and "*" in word)


def _is_outside_repository(file: Path, root: Path) -> bool:
    """Return whether a file is outside the root, where undo cannot restore it. One directly in /tmp is exempt."""
    folder = Path(os.path.realpath(file.parent))  # Deleting a symlink leaves its target.
    return not folder.is_relative_to(root) and file.parent != Path("/tmp")


def _has_subcommand(command: ShellCommand, subcommands: dict[str, str]) -> bool:
    pattern = subcommands.get(command.program)
    if pattern is None:
        return False
    # The subcommand is the first operand, unless that is the value of an option before it.
    leading_options = r"(\+\S+ |-\S+ (\S+ )?)*?"
    line = " ".join(re.sub(r"\s", "_", word) for word in command.arguments[:_MAX_WORDS_TO_SUBCOMMAND])
    return re.match(rf"{leading_options}({pattern})( |$)", line) is not None


def _uploads(command: ShellCommand) -> bool:
    match command.program:
        case "curl":
            sends_data = any(map(_CURL_UPLOAD_OPTION.match, command.arguments))
            return sends_data and not _targets_only_loopback(command)
        case "wget":
            return command.has_option(*_WGET_UPLOAD_OPTIONS) and not _targets_only_loopback(command)
        case "rsync":
            return any(re.match(r"[^/]+:", word) for word in command.operands)
    return _has_subcommand(command, _UPLOAD_SUBCOMMANDS)


def _targets_only_loopback(command: ShellCommand) -> bool:
    """Return whether every URL is local. Testing a local server uploads nothing."""
    urls = [word for word in command.arguments if re.match(r"\w+://", word) or _LOOPBACK_URL.match(word)]
    return bool(urls) and all(map(_LOOPBACK_URL.match, urls))


def _overwrites_irreversibly(command: ShellCommand) -> bool:
    if command.program in ("shred", "wipefs") or command.program.startswith("mkfs"):
        return True
    if command.program == "dd":
        return any(re.match(r"of=/dev/(?!null|std)", word) for word in command.arguments)
    targets = command.operands[-1:] if command.program in ("tee", "cp") else []
    return any(map(_DISK_DEVICE.match, [*command.output_files, *targets]))


def _runs_downloaded_code(command: ShellCommand, downloads: Sequence[ShellCommand]) -> bool:
    """Return whether a command runs code from `curl` or `wget`, by pipe, substitution, variable or file."""
    is_interpreter = command.program in INTERPRETERS
    code = next(iter(command.operands), "") if is_interpreter else command.words[0]
    if downloads and command.program in (*SHELLS, "eval") and _VARIABLE.fullmatch(code):
        return True
    saved = {name for download in downloads for name in _possible_file_names(download)}
    piped_files = [word for source in command.upstream if source.program == "cat" for word in source.operands]
    gets_file = any(os.path.basename(file) in saved for file in [*piped_files, *command.input_files])
    gets_download = gets_file or any(source.program in _DOWNLOAD_PROGRAMS for source in command.upstream)
    if gets_download and (_has_substitution(code) or (is_interpreter and command.reads_code_from_stdin())):
        return True
    is_file = is_interpreter or "/" in code
    return is_file and os.path.basename(code) in saved


def _possible_file_names(download: ShellCommand) -> set[str]:
    """Return the names that a downloaded file may have: the end of its URL, or the value of an option."""
    words = [*download.arguments, *download.output_files]
    return {re.split(r"[/=]", word)[-1] for word in words if not word.endswith(("/", "-"))}


def _git_risk(git: ShellCommand) -> str | None:
    words = skip_options(git.arguments, _GIT_VALUE_OPTIONS)
    if not words:
        return None
    for option, value in pairwise(git.words[: -len(words)]):
        if option == "-C":
            git = replace(git, folder=git.path(value))
    git = replace(git, words=words)  # Its program is now the subcommand.
    if git.program == "reset" and _moves_branch(git):
        return "rewrites git history"
    for risk, rules in _GIT_RULES.items():
        if any(rule.matches(git) for rule in rules):
            return risk
    return "discards uncommitted work" if git.program == "checkout" and _checks_out_paths(git) else None


def _moves_branch(reset: ShellCommand) -> bool:
    """Return whether `git reset` moves the branch. Given paths, it only unstages them."""
    if len(reset.operands) != 1 or "--" in reset.arguments[:-1]:
        return False
    target = reset.operands[0]
    is_path = os.path.lexists(reset.path(target)) or re.search(r"[*.]", target)
    return bool(_GIT_REVISION.search(target)) or (target != "HEAD" and not is_path)


def _checks_out_paths(checkout: ShellCommand) -> bool:
    """Return whether `git checkout` is given files, which it overwrites, and not only a branch."""
    if checkout.has_option("-b", "--orphan"):
        return False
    if checkout.has_dynamic_arguments or len(checkout.operands) > 1 or "--" in checkout.arguments[:-1]:
        return True
    return any(
        _GIT_PATHSPEC.search(word) or os.path.lexists(checkout.path(word)) for word in checkout.operands
    )
