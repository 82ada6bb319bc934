"""Find the distributions in the project's Python environment."""

import base64
import csv
import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from email.parser import HeaderParser
from pathlib import Path

import platformdirs

from indexer.common.lenient_json import LenientJson
from indexer.common.paths import real_path, subfolders
from indexer.sources.dependencies.ecosystems.manifests import read_manifest, read_text
from indexer.sources.dependencies.packages import Package, canonical_name, with_distances

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|Pipfile|setup\.(py|cfg)|requirements[^/]*(/[^/]+)?\.(txt|in))$"
)
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)(?![\w.+-]*:)")
_DEV_GROUP = re.compile(r"dev|test|doc|lint|typing|bench", re.I)
_INSTALLERS = {"pip", "setuptools", "wheel", "uv"}


def find_packages(root: Path, paths: Collection[str]) -> list[Package]:
    manifests = [path for path in paths if _MANIFEST.search(path)]
    projects = sorted({root, *((root / path).parent for path in manifests)})
    environments = [folder for project in projects for folder in filter(_is_environment, subfolders(project))]
    if not environments and (manifests or any(path.endswith(".py") for path in paths)):
        environments = _external_environments(projects)[:1]
    sites = dict.fromkeys(
        real_path(site) for folder in environments for site in folder.glob("lib*/py*/site-packages")
    )
    info_folders = (folder for site in sites for folder in subfolders(site) if folder.name.endswith("-info"))
    packages = list(map(_read_distribution, info_folders))
    direct: set[str] = set()
    dev: set[str] = set()
    for path in manifests:
        for group, requirements in _dependency_groups(root / path):
            is_dev = _DEV_GROUP.search(group) or _DEV_GROUP.search(path)
            (dev if is_dev else direct).update(_requirement_names(requirements))
    installed = {package.name for package in packages}
    if not direct & installed:  # No manifest lists them, as when `setup.py` computes them.
        direct = installed - _INSTALLERS - {name for package in packages for name in package.requires}
    return [package for package in with_distances(packages, direct, dev) if package.files]


def _is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def _external_environments(projects: list[Path]) -> list[Path]:
    """Return environments outside the project, most likely first. Conda's may be just the shell's default."""
    configured = [os.environ.get(name) for name in ("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV")]
    folders = [projects[0] / folder for folder in configured if folder]
    poetry = Path(os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry"))
    pipenv = Path(os.environ.get("WORKON_HOME") or os.path.expanduser("~/.local/share/virtualenvs"))
    for project in projects:
        poetry_hash = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
        folders += [env for env in subfolders(poetry / "virtualenvs") if f"-{poetry_hash}-py" in env.name]
        folders += [env for env in subfolders(pipenv) if read_text(env / ".project").strip() == str(project)]
    if conda := os.environ.get("CONDA_PREFIX"):
        folders.append(Path(conda))
    return list(filter(_is_environment, folders))


def _read_distribution(info_folder: Path) -> Package:
    text = read_text(info_folder / "METADATA") or read_text(info_folder / "PKG-INFO")
    header, _, _ = text.partition("\n\n")
    metadata = HeaderParser().parsestr(header)
    requirements = map(str, metadata.get_all("Requires-Dist", []))
    needed = [line for line in requirements if not _DEV_GROUP.search(line.partition("extra ==")[2])]
    return Package(
        ecosystem="python",
        name=canonical_name(str(metadata.get("Name") or info_folder.name.partition("-")[0])),
        version=str(metadata.get("Version", "")),
        folder=info_folder.parent,
        prefix="",
        install_marker=info_folder,
        requires=tuple(_requirement_names(needed)),
        files=tuple(filter(_is_importable, _installed_files(info_folder))),
    )


def _installed_files(info_folder: Path) -> list[str]:
    """List a distribution's files. An older install has no RECORD, and lists only its modules."""
    if record := read_text(info_folder / "RECORD"):
        return [row[0] for row in csv.reader(record.splitlines()) if row]
    site = info_folder.parent
    modules = [name for name in read_text(info_folder / "top_level.txt").split() if name.isidentifier()]
    files = (file for name in modules for file in (*site.glob(f"{name}.py"), *(site / name).rglob("*.py*")))
    return [file.relative_to(site).as_posix() for file in files]


def _is_importable(path: str) -> bool:
    """Exclude scripts, which are outside site-packages, and the stubs of editable installs."""
    if path.startswith(("/", "__editable__", "_editable_")) or ".." in path.split("/"):
        return False
    return path.endswith((".py", ".pyi"))


def _dependency_groups(manifest: Path) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield the name of each dependency group, with its requirements."""
    if manifest.suffix in (".txt", ".in"):
        yield "", read_text(manifest).splitlines()
    elif manifest.name == "Pipfile":
        table = read_manifest(manifest)
        yield from ((group, table[group].fields) for group in ("packages", "dev-packages"))
    elif manifest.suffix == ".toml":
        table = read_manifest(manifest)
        poetry = table["tool"]["poetry"]
        yield "", [*_texts(table["project"]["dependencies"]), *poetry["dependencies"].fields]
        extras = table["project"]["optional-dependencies"]
        yield from ((group, _texts(extras[group])) for group in extras.fields)
        groups = table["dependency-groups"]
        yield from (("dev", _texts(groups[group])) for group in groups.fields)
        for group in poetry["group"].fields:
            yield "dev", poetry["group"][group]["dependencies"].fields


def _texts(items: LenientJson) -> list[str]:
    return [item.text for item in items]


def _requirement_names(requirements: Iterable[str]) -> list[str]:
    return [canonical_name(match[1]) for line in requirements if (match := _REQUIREMENT.match(line))]
