"""Which commands are high-risk, by what they do. This guards against accidents, and is no sandbox."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from agent.permissions import risk
from agent.permissions.command import (
    INTERPRETERS,
    SHELLS,
    ShellCommand,
    has_substitution,
    runs_its_input,
    without_options,
)
from agent.permissions.parser import commands_in

# Each program, with the subcommands that send something out. Options may stand between their words.
_PUBLISHERS = {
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
_UPLOADERS = {
    **dict.fromkeys(("scp", "sftp", "ftp", "ssh", "nc", "ncat", "rclone"), r"[^-\s]\S*"),
    "aws": "s3 (cp|sync|mv|rm)",
    "gsutil": "cp|rsync|rm",
    "gcloud": "storage (cp|rsync|rm)",
}
_CURL_SENDS = re.compile(r"-[sSLfkviNg#46]*[dFT]|--(data|form|json|upload)")
_WGET_SENDS = ("--post-data", "--post-file", "--body-data", "--body-file")
_DOWNLOADERS = {"curl", "wget"}
_DELETERS = {"rm", "unlink"}
_LOOPBACK_URL = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")
_VARIABLE = re.compile(r"\$\{?\w+\}?")
_DISK = re.compile(r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/|loop|md)")
_MOST_WORDS_TO_SUBCOMMAND = 12


def assess_risk(line: str, root: Path, folder: str = ".") -> str | None:
    """What is dangerous about a command line that starts in a folder of `root`, or None."""
    try:
        commands = commands_in(line, root / folder)
    except RecursionError:
        return "is nested too deeply to be read"
    downloads = [command for command in commands if command.program in _DOWNLOADERS]
    for command in commands:
        if _runs_download(command, downloads):
            return "runs a downloaded script"
        if risk := _risk_of_git(command) if command.program == "git" else _risk_of_other(command, root):
            return risk
    return None


def _risk_of_git(command: ShellCommand) -> str | None:
    git = risk.git_subcommand(command)
    if git is None:
        return None
    if risk.deletes_recursively(git):
        return "deletes recursively"
    if risk.rewrites_history(git):
        return "rewrites git history"
    if risk.discards_work(git):
        return "discards uncommitted work"
    if git.program == "push" or git.words[:2] in (("subtree", "push"), ("lfs", "push")):
        return "pushes or publishes"
    return None


def _risk_of_other(command: ShellCommand, root: Path) -> str | None:
    if command.program in ("sudo", "doas", "su", "pkexec", "run0"):
        return "runs as another user"
    if _deletes_recursively(command):
        return "deletes recursively"
    if command.program in _DELETERS:
        if command.is_fed or any(map(_is_open_ended, command.operands)):
            return "deletes files that it does not name"
        if any(_is_beyond_undo(command.path(word), root) for word in command.operands):
            return "deletes outside the repository"
    if _has_subcommand(command, _PUBLISHERS):
        return "pushes or publishes"
    if _uploads(command):
        return "uploads data"
    if _overwrites_for_good(command):
        return "overwrites a device or a file for good"
    return None


def _deletes_recursively(command: ShellCommand) -> bool:
    match command.program:
        case "rm":
            return command.has("-r", "-R", "--recursive")
        case "find":
            return "-delete" in command.arguments
        case "rsync":
            return any(word.startswith(("--del", "--remove-source")) for word in command.arguments)
        case "yarn" | "pnpm":
            return command.operands[:1] == ["rimraf"]
    return command.program.partition("@")[0] == "rimraf"


def _is_open_ended(word: str) -> bool:
    """True of `$(ls)`, and of `$DIR/*`, which is `/*` if the variable is unset."""
    return has_substitution(word) or (word.startswith("$") and "*" in word)


def _is_beyond_undo(file: Path, root: Path) -> bool:
    """Whether a file is outside the root. One directly in /tmp is taken for a scratch file."""
    folder = Path(os.path.realpath(file.parent))  # Deleting a link leaves its target.
    return not folder.is_relative_to(root) and file.parent != Path("/tmp")


def _has_subcommand(command: ShellCommand, subcommands: dict[str, str]) -> bool:
    pattern = subcommands.get(command.program)
    if pattern is None:
        return False
    # The subcommand is the first operand, unless that is the value of an option before it.
    start = r"(\+\S+ |-\S+ (\S+ )?)*?"
    line = " ".join(re.sub(r"\s", "_", word) for word in command.arguments[:_MOST_WORDS_TO_SUBCOMMAND])
    return re.match(rf"{start}({pattern})( |$)", line) is not None


def _uploads(command: ShellCommand) -> bool:
    match command.program:
        case "curl":
            return any(map(_CURL_SENDS.match, command.arguments)) and not _stays_on_loopback(command)
        case "wget":
            return command.has(*_WGET_SENDS) and not _stays_on_loopback(command)
        case "rsync":
            return any(re.match(r"[^/]+:", word) for word in command.operands)
    return _has_subcommand(command, _UPLOADERS)


def _stays_on_loopback(command: ShellCommand) -> bool:
    """Trying out a local server uploads nothing."""
    urls = [word for word in command.arguments if re.match(r"\w+://", word) or _LOOPBACK_URL.match(word)]
    return bool(urls) and all(map(_LOOPBACK_URL.match, urls))


def _overwrites_for_good(command: ShellCommand) -> bool:
    if command.program in ("shred", "wipefs") or command.program.startswith("mkfs"):
        return True
    if command.program == "dd":
        return any(re.match(r"of=/dev/(?!null|std)", word) for word in command.arguments)
    targets = command.operands[-1:] if command.program in ("tee", "cp") else []
    return any(map(_DISK.match, [*command.outputs, *targets]))


def _runs_download(command: ShellCommand, downloads: Sequence[ShellCommand]) -> bool:
    """Whether a command's code comes from `curl` or `wget`: by a pipe, a substitution, a variable or a file."""
    is_interpreter = command.program in INTERPRETERS
    code = next(iter(command.operands), "") if is_interpreter else command.words[0]
    if downloads and command.program in (*SHELLS, "eval") and _VARIABLE.fullmatch(code):
        return True
    saved = {name for download in downloads for name in _saved_names(download)}
    piped_files = [word for source in command.sources if source.program == "cat" for word in source.operands]
    gets_file = any(os.path.basename(file) in saved for file in [*piped_files, *command.inputs])
    gets_download = gets_file or any(source.program in _DOWNLOADERS for source in command.sources)
    if gets_download and (has_substitution(code) or (is_interpreter and runs_its_input(command))):
        return True
    is_file = is_interpreter or "/" in code
    return is_file and os.path.basename(code) in saved


def _saved_names(download: ShellCommand) -> set[str]:
    """The names that a download's file may have: the end of its URL, or the value of an option."""
    words = [*download.arguments, *download.outputs]
    return {re.split(r"[/=]", word)[-1] for word in words if not word.endswith(("/", "-"))}


_OPTIONS_WITH_VALUE = "-C -c --git-dir --work-tree --namespace --config-env"
_ANOTHER_COMMIT = re.compile(r"[~^@]|^[0-9a-f]{7,40}$|^(origin|upstream)/|^(ORIG|FETCH)_HEAD$")
_PATTERN = re.compile(r"[*?\[$`]|^:")  # No branch has such a name, and an expansion may be any path.


def git_subcommand(git: ShellCommand) -> ShellCommand | None:
    """A git command from its subcommand on, in the folder that `-C` names."""
    words = without_options(git.arguments, _OPTIONS_WITH_VALUE)
    for option, value in pairwise(git.words[: len(git.words) - len(words)]):
        if option == "-C":
            git = replace(git, folder=git.path(value))
    return replace(git, words=words) if words else None


def deletes_recursively(git: ShellCommand) -> bool:
    match git.program:
        case "rm":
            return git.has("-r") and not git.has("--cached", "-n", "--dry-run")
        case "clean":
            return not git.has("-n", "--dry-run")
    return False


def rewrites_history(git: ShellCommand) -> bool:
    match git.program:
        case "rebase" | "filter-branch" | "filter-repo" | "update-ref" | "prune":
            return True
        case "commit":
            return git.has("--amend")
        case "reflog":
            return git.operands[:1] in (["expire"], ["delete"])
        case "branch":
            return git.has("-D", "-M", "-C", "-f", "--force")
        case "reset":
            return git.has("--soft") or _names_another_commit(git)
        case "gc":
            return git.has("--prune")
        case "pull":
            return git.has("-r", "--rebase")
        case "checkout":
            return git.has("-B")
        case "switch":
            return git.has("-C", "--force-create") and "--force" not in git.arguments
    return False


def discards_work(git: ShellCommand) -> bool:
    match git.program:
        case "reset":
            return git.has("--hard", "--merge")
        case "checkout":
            return git.has("-f", "--force", "-p", "--patch", "--pathspec-from-file") or _checks_out_paths(git)
        case "restore":
            return git.has("-W", "--worktree") or not git.has("-S", "--staged")
        case "switch":
            return git.has("-f", "--force", "--discard-changes")
        case "stash":
            return git.operands[:1] in (["drop"], ["clear"])
        case "rm" | "checkout-index" | "submodule":
            return git.has("-f", "--force") and not git.has("--cached")
        case "worktree":
            return git.operands[:1] == ["remove"] and git.has("-f", "--force")
        case "read-tree":
            return git.has("-u")
    return False


def _names_another_commit(reset: ShellCommand) -> bool:
    """Whether `git reset` moves the branch. Given paths, it only unstages them."""
    if len(reset.operands) != 1 or "--" in reset.arguments[:-1]:
        return False
    target = reset.operands[0]
    is_path = os.path.lexists(reset.path(target)) or re.search(r"[*.]", target)
    return bool(_ANOTHER_COMMIT.search(target)) or (target != "HEAD" and not is_path)


def _checks_out_paths(checkout: ShellCommand) -> bool:
    """Whether `git checkout` is given files, which it overwrites, and not only a branch."""
    if checkout.has("-b", "--orphan"):
        return False
    if checkout.is_fed or len(checkout.operands) > 1 or "--" in checkout.arguments[:-1]:
        return True
    return any(_PATTERN.search(word) or os.path.lexists(checkout.path(word)) for word in checkout.operands)
