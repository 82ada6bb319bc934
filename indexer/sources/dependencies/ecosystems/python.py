"""The distributions in the project's Python environment."""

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
from indexer.sources.dependencies.package import (
    Package,
    canonical,
    read_table,
    read_text,
    with_distances,
)

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|Pipfile|setup\.(py|cfg)|requirements[^/]*(/[^/]+)?\.(txt|in))$"
)
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)(?![\w.+-]*:)")
_FOR_DEVELOPMENT = re.compile(r"dev|test|doc|lint|typing|bench", re.I)
_INSTALLERS = {"pip", "setuptools", "wheel", "uv"}
_CODE = (".py", ".pyi")


def find(root: Path, listed: Collection[str]) -> list[Package]:
    manifests = [path for path in listed if _MANIFEST.search(path)]
    projects = sorted({root, *((root / path).parent for path in manifests)})
    environments = [
        folder for project in projects for folder in subfolders(project) if _is_environment(folder)
    ]
    if not environments and (manifests or any(path.endswith(".py") for path in listed)):
        environments = _kept_elsewhere(projects)[:1]
    sites = dict.fromkeys(
        real_path(site) for place in environments for site in place.glob("lib*/py*/site-packages")
    )
    packages = [_package(home) for site in sites for home in subfolders(site) if home.name.endswith("-info")]
    direct: set[str] = set()
    for_development: set[str] = set()
    for path in manifests:
        for group, names in _required(root / path):
            is_aside = _FOR_DEVELOPMENT.search(group) or _FOR_DEVELOPMENT.search(path)
            (for_development if is_aside else direct).update(names)
    installed = {package.name for package in packages}
    if not direct & installed:  # No manifest says, as when `setup.py` computes them.
        direct = installed - _INSTALLERS - {name for package in packages for name in package.requires}
    return [package for package in with_distances(packages, direct, for_development) if package.files]


def _is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def _kept_elsewhere(projects: list[Path]) -> list[Path]:
    """Environments outside the project, the likeliest first. Conda's may be only the shell's default."""
    chosen = [os.environ.get(name) for name in ("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV")]
    places = [projects[0] / place for place in chosen if place]
    poetry = Path(os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry"))
    pipenv = Path(os.environ.get("WORKON_HOME") or os.path.expanduser("~/.local/share/virtualenvs"))
    for project in projects:
        mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
        places += [place for place in subfolders(poetry / "virtualenvs") if f"-{mark}-py" in place.name]
        places += [
            place for place in subfolders(pipenv) if read_text(place / ".project").strip() == str(project)
        ]
    if conda := os.environ.get("CONDA_PREFIX"):
        places.append(Path(conda))
    return list(filter(_is_environment, places))


def _package(home: Path) -> Package:
    header, _, _ = (read_text(home / "METADATA") or read_text(home / "PKG-INFO")).partition("\n\n")
    metadata = HeaderParser().parsestr(header)
    requirements = map(str, metadata.get_all("Requires-Dist", []))
    needed = [line for line in requirements if not _FOR_DEVELOPMENT.search(line.partition("extra ==")[2])]
    return Package(
        ecosystem="python",
        name=canonical(str(metadata.get("Name") or home.name.partition("-")[0])),
        version=str(metadata.get("Version", "")),
        folder=home.parent,
        prefix="",
        home=home,
        requires=tuple(_names(needed)),
        files=tuple(path for path in _recorded(home) if path.endswith(_CODE) and _is_importable(path)),
    )


def _recorded(home: Path) -> list[str]:
    """Older installs list no files, only their modules."""
    if record := read_text(home / "RECORD"):
        return [row[0] for row in csv.reader(record.splitlines()) if row]
    site = home.parent
    modules = [name for name in read_text(home / "top_level.txt").split() if name.isidentifier()]
    files = (file for name in modules for file in (*site.glob(f"{name}.py"), *(site / name).rglob("*.py*")))
    return [file.relative_to(site).as_posix() for file in files]


def _is_importable(path: str) -> bool:
    """A script lies outside the folder, and an editable install has only a pointer to its code."""
    return not path.startswith(("/", "__editable__", "_editable_")) and ".." not in path.split("/")


def _required(manifest: Path) -> Iterator[tuple[str, list[str]]]:
    """Each group's name, and the packages in it."""
    if manifest.suffix in (".txt", ".in"):
        yield "", _names(read_text(manifest).splitlines())
    elif manifest.name == "Pipfile":
        table = read_table(manifest)
        yield from ((group, _names(table[group].fields)) for group in ("packages", "dev-packages"))
    elif manifest.suffix == ".toml":
        table = read_table(manifest)
        poetry = table["tool"]["poetry"]
        yield "", _names([*_texts(table["project"]["dependencies"]), *poetry["dependencies"].fields])
        extras = table["project"]["optional-dependencies"]
        yield from ((group, _names(_texts(extras[group]))) for group in extras.fields)
        groups = table["dependency-groups"]
        yield from (("dev", _names(_texts(groups[group]))) for group in groups.fields)
        for group in poetry["group"].fields:
            yield "dev", _names(poetry["group"][group]["dependencies"].fields)


def _texts(items: LenientJson) -> list[str]:
    return [item.text for item in items]


def _names(requirements: Iterable[str]) -> list[str]:
    return [canonical(found[1]) for line in requirements if (found := _REQUIREMENT.match(line))]
