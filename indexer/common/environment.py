"""The environment of mc's background processes: their variables, the machine's id and its usable cores."""

import os
import re
from contextlib import suppress
from math import ceil
from pathlib import Path

import indexer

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

PACKAGE_FOLDER = Path(indexer.__file__).resolve().parent


def child_environment(credentials: bool) -> dict[str, str]:
    """Return a child's variables. `credentials` adds the keys for the embedding model and the vector store."""
    allowed = (*VECTOR_CREDENTIALS, *_HUB_CREDENTIALS) if credentials else ()
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in allowed or (_INHERITED_NAME.fullmatch(name) and not _SECRET_NAME.search(name))
    }
    # A child runs in another folder, but must find the same home and the same copy of mc.
    if home := environment.get("MC_HOME"):
        environment["MC_HOME"] = str(Path(home).expanduser().absolute())
    search_path = [os.path.abspath(entry) for entry in os.getenv("PYTHONPATH", "").split(os.pathsep) if entry]
    is_installed = PACKAGE_FOLDER.parent.name in ("site-packages", "dist-packages")
    if not is_installed and str(PACKAGE_FOLDER.parent) not in search_path:
        search_path.append(str(PACKAGE_FOLDER.parent))
    if search_path:
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
    return environment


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
