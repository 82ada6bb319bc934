"""The environment of mc's own child processes: their variables and programs, the machine's id and its cores."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path

import indexer
from indexer.common.paths import passes_through, real_path

# The service and its workers outlive the shell that started them, so they inherit only what they need.
_INHERITED_NAME = re.compile(
    r"""
    PATH | HOME | USER | LOGNAME | TMPDIR | TZ | LANG | LC_\w+ | XDG_\w+
    | PYTHON\w+ | VIRTUAL_ENV | CONDA_PREFIX | LD_\w+ | DYLD_\w+ | NIX_LD\w* | MALLOC_\w+
    | (?i: \w+_PROXY ) | SSL_\w+ | OPENSSL_\w+ | \w+_SSL_CERT_FILE | \w+_CA_BUNDLE | NODE_EXTRA_CA_CERTS
    | GIT_\w+ | SUDO_UID | DEVELOPER_DIR
    | (HF | HUGGINGFACE | HUGGING_FACE | TRANSFORMERS | SENTENCE_TRANSFORMERS | TOKENIZERS)_\w+
    | (ORT | TORCH | PYTORCH | CUDA | NVIDIA | HIP | ROCR | HSA | OMP | MKL | OPENBLAS)_\w+
    | MC_(HOME | IDLE_TIMEOUT | MAX_FILE_SIZE | VECTOR_\w+ | CHROMA_\w+ | EMBEDDING_\w+)
    """,
    re.VERBOSE,
)
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASS|PAT|AUTH|CREDENTIALS?)$")
VECTOR_CREDENTIALS = ("MC_CHROMA_TOKEN", "MC_EMBEDDING_API_KEY")
_HUB_CREDENTIALS = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
# Lists of folders from which programs, libraries or modules are loaded.
_SEARCH_PATH_NAME = re.compile(r"PATH|PYTHONPATH|NODE_PATH|(LD|DYLD)_\w+_PATH")
_users_search_paths: dict[str, str] = {}  # The original values of those that mc has changed.

PACKAGE_FOLDER = Path(indexer.__file__).resolve().parent


def inherited_variables(credentials: bool) -> dict[str, str]:
    """Return the variables that a child needs. `credentials` adds the keys of the embedding model and Chroma."""
    allowed = (*VECTOR_CREDENTIALS, *_HUB_CREDENTIALS) if credentials else ()
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in allowed or (_INHERITED_NAME.fullmatch(name) and not _SECRET_NAME.search(name))
    }
    if home := environment.get("MC_HOME"):  # A child runs in another folder.
        environment["MC_HOME"] = str(Path(home).expanduser().absolute())
    return environment


def child_environment(credentials: bool, folder: Path = Path()) -> dict[str, str]:
    """Return the environment in which a child imports this copy of mc, and nothing from `folder`'s repository."""
    environment = without_repository_paths(inherited_variables(credentials), folder)
    if sys.flags.utf8_mode:  # The child must decode file names as this process does.
        environment["PYTHONUTF8"] = "1"
    search_path = environment["PYTHONPATH"].split(os.pathsep) if "PYTHONPATH" in environment else []
    is_installed = PACKAGE_FOLDER.parent.name in ("site-packages", "dist-packages")
    if not is_installed and str(PACKAGE_FOLDER.parent) not in search_path:
        environment["PYTHONPATH"] = os.pathsep.join([*search_path, str(PACKAGE_FOLDER.parent)])
    return environment


def drop_relative_search_paths() -> None:
    """Keep the programs that libraries start, such as `uname`, from being found in the current folder."""
    filtered = without_repository_paths(os.environ, folder=None)
    _users_search_paths.update(os.environ.items() - filtered.items())
    for name in _users_search_paths:
        del os.environ[name]
        if name in filtered:
            os.environ[name] = filtered[name]


def user_environment() -> dict[str, str]:
    """Return the environment that mc was started with, in which the user's commands run."""
    return os.environ | _users_search_paths


def without_repository_paths(environment: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    """Remove from PATH and its like each entry that is relative, or that leads into `folder`'s repository."""
    root = folder and _outermost_repository(folder)
    filtered = dict(environment)
    for name in filter(_SEARCH_PATH_NAME.fullmatch, environment):
        # An empty value would mean the current folder.
        if value := _without_entries_in(filtered.pop(name), root):
            filtered[name] = value
    return filtered


def find_program(name: str, folder: Path) -> str | None:
    """Find a program on PATH, but never in `folder`'s repository."""
    import shutil  # Slow to import, and a warm search runs no program.

    return shutil.which(name, path=without_repository_paths(os.environ, folder).get("PATH", os.defpath))


def _outermost_repository(folder: Path) -> Path | None:
    """Return the top of the work trees around a folder, or else the folder. The home folder is the user's own."""
    try:
        folder = real_path(folder)
    except FileNotFoundError:  # The current folder was deleted.
        return None
    home = real_path(Path(os.path.expanduser("~")))
    candidates = [path for path in reversed(folder.parents) if os.path.lexists(path / ".git")]
    return next((path for path in (*candidates, folder) if not home.is_relative_to(path)), None)


@cache
def _without_entries_in(search_path: str, root: Path | None) -> str:
    entries = filter(os.path.isabs, search_path.split(os.pathsep))
    return os.pathsep.join(entry for entry in entries if not (root and passes_through(root, Path(entry))))


def machine_id() -> str:
    """Return an id that survives a change of hostname, or "" if the system has none."""
    try:
        return Path("/etc/machine-id").read_text().strip()
    except (FileNotFoundError, PermissionError):
        return ""


def usable_cores(system_root: Path = Path("/")) -> int:
    """Return how many cores this process can use. A container sees all of its host's, but has a quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([visible, *_cpu_quotas(system_root)])


def _cpu_quotas(system_root: Path) -> list[int]:
    """Return the CPU quotas, in cores, of this process's cgroup and its ancestors. Both v1 and v2 are read."""
    mount = system_root / "sys/fs/cgroup"
    groups = [Path()]
    with suppress(OSError):
        for line in (system_root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.partition(":/")[2])
            groups += [group, *group.parents]
    quota_files = [[mount / group / "cpu.max"] for group in set(groups)]
    quota_files += [
        [mount / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")] for group in groups
    ]
    quotas = []
    for files in quota_files:
        with suppress(OSError, ValueError):  # With no limit, v2 says "max" and v1 says -1.
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                quotas.append(ceil(quota / period))
    return quotas
