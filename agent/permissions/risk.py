"""Which shell commands are high-risk. This guards against accidents, and is no sandbox."""

import re

from agent.permissions.shell import simple_commands

# Each is matched against one simple command: its program's name, then its words, joined by spaces.
_RISKS = {
    "runs as another user": r"(sudo|doas|su|pkexec)\b",
    "deletes recursively": r"(git )?rm( \S+)* (-[a-zA-Z]*[rR]|--recursive)|find .* -(delete|exec\w* \S*rm)\b|rimraf "
    r"|rsync .*--delete|git clean(?!.* (-\w*n|--dry-run))",
    "rewrites git history": r"git (rebase|filter-branch|filter-repo|commit( \S+)* --amend|reflog (expire|delete)"
    r"|update-ref|branch( \S+)* (-D|-f|-M|--force)|reset .*([~^]|\b[0-9a-f]{7,40}\b|--soft|origin/|@)"
    r"|gc .*--prune|pull .*--rebase|checkout -B|switch -C)",
    "discards uncommitted work": r"git (reset .*--hard|checkout( \S+)* (--|\.|-f|--force)( |$)|stash (drop|clear)"
    r"|checkout [^-]\S* [^-]|restore (?!--staged [^-])|switch .*(-f\b|--force|--discard))",
    "pushes or publishes": r"git push|(npm|pnpm|yarn|cargo|poetry|uv|hatch|flit) publish|(docker|podman|gem) push"
    r"|(python\S* -m )?twine upload|gh (pr (create|merge)|release (create|upload)|gist create|repo delete)",
    "uploads data": r"curl( \S+)* (-[a-zA-Z]*[dFT]|--(data|form|json|upload))|wget .*--(post|body)-(data|file)"
    r"|(scp|sftp|ftp|ssh|nc|ncat) |rsync .*\S:|aws s3 (cp|sync|mv|rm)|(gsutil|gcloud storage) (cp|rsync|rm)|rclone ",
    "overwrites a device or a file for good": r"(mkfs\S*|shred|wipefs) |dd .*of=/dev/(?!null)",
}
_LOOPBACK_URL = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")
_HERE_DOCUMENT = re.compile(r"(\b(?:cat|tee)\b[^\n|]*<<-?\s*(['\"])(\w+)\2[^\n|]*\n).*?^\s*\3$", re.S | re.M)
_PIPED_DOWNLOAD = re.compile(r"\b(curl|wget)\b[^|;&]*\|\s*(ba|z|da)?sh\b")
_MOST_LINES = 500  # That are also read one by one.


def risk_of(command: str) -> str | None:
    """What is dangerous about a command, or None."""
    command = _HERE_DOCUMENT.sub(r"\1", command)  # Such a document is only data.
    command = command.replace("\\\n", " ")
    if _PIPED_DOWNLOAD.search(command):
        return "runs a downloaded script"
    readings = [command]
    if "#" in command or "<<" in command:
        # Apostrophes in comments would pair up as a quote around the lines between them.
        readings += command.split("\n")[:_MOST_LINES]
    risks = (_risk_of_simple(words) for reading in readings for words in simple_commands(reading))
    return next(filter(None, risks), None)


def _risk_of_simple(words: list[str]) -> str | None:
    urls = [word for word in words if re.match(r"\w+://", word) or _LOOPBACK_URL.match(word)]
    if words[0] == "curl" and urls and all(map(_LOOPBACK_URL.match, urls)):
        return None  # Trying out a local server uploads nothing.
    line = " ".join(re.sub(r"\s", "_", word) for word in words)
    return next((risk for risk, pattern in _RISKS.items() if re.match(pattern, line)), None)
