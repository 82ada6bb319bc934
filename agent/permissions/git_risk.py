"""Which git commands are high-risk."""

import os
import re
from dataclasses import replace
from itertools import pairwise

from agent.permissions.command import Command
from agent.permissions.wrappers import without_options

_OPTIONS_WITH_VALUE = "-C -c --git-dir --work-tree --namespace --config-env"
_ANOTHER_COMMIT = re.compile(r"[~^@]|^[0-9a-f]{7,40}$|^(origin|upstream)/|^(ORIG|FETCH)_HEAD$")
_PATTERN = re.compile(r"[*?\[$`]|^:")  # No branch has such a name, and an expansion may be any path.


def git_subcommand(git: Command) -> Command | None:
    """A git command from its subcommand on, in the folder that `-C` names."""
    words = without_options(git.arguments, _OPTIONS_WITH_VALUE)
    for option, value in pairwise(git.words[: len(git.words) - len(words)]):
        if option == "-C":
            git = replace(git, folder=git.path(value))
    return replace(git, words=words) if words else None


def deletes_recursively(git: Command) -> bool:
    match git.program:
        case "rm":
            return git.has("-r") and not git.has("--cached", "-n", "--dry-run")
        case "clean":
            return not git.has("-n", "--dry-run")
    return False


def rewrites_history(git: Command) -> bool:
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


def discards_work(git: Command) -> bool:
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


def _names_another_commit(reset: Command) -> bool:
    """Whether `git reset` moves the branch. Given paths, it only unstages them."""
    if len(reset.operands) != 1 or "--" in reset.arguments[:-1]:
        return False
    target = reset.operands[0]
    is_path = os.path.lexists(reset.path(target)) or re.search(r"[*.]", target)
    return bool(_ANOTHER_COMMIT.search(target)) or (target != "HEAD" and not is_path)


def _checks_out_paths(checkout: Command) -> bool:
    """Whether `git checkout` is given files, which it overwrites, and not only a branch."""
    if checkout.has("-b", "--orphan"):
        return False
    if checkout.is_fed or len(checkout.operands) > 1 or "--" in checkout.arguments[:-1]:
        return True
    return any(_PATTERN.search(word) or os.path.lexists(checkout.path(word)) for word in checkout.operands)
