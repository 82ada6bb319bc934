"""Recognise dependency, build and cache folders, whose content can be made again."""

import re
from collections.abc import Collection

# Names that people also use for their own data, such as `out`, `bin` and `tmp`, do not belong here.
DEPENDENCY_OR_BUILD_NAME = re.compile(
    r"node_modules|bower_components|vendor|Pods|\.?venv|__pypackages__|.*\.egg-info|[._]?build|dist|target|obj"
    r"|htmlcov|DerivedData|cmake-build-.*|\.(tox|nox|next|nuxt|svelte-kit|turbo|gradle|terraform|dart_tool)"
)
CACHE_NAME = re.compile(r"__pycache__|\..*cache")
CACHE_TAG = "CACHEDIR.TAG"  # The standard marker of a folder that can be regenerated.
GENERATED_FOLDER_MARKERS = {CACHE_TAG, "pyvenv.cfg", "conda-meta/", "CMakeCache.txt"}
_PACKAGE_MANIFEST = r"package\.json|pyproject\.toml|setup\.py"
# People also give these names to their own files, so each needs the manifest of a tool that makes it.
_MANIFESTS = {
    "build": rf"{_PACKAGE_MANIFEST}|(build|settings)\.gradle(\.kts)?|CMakeLists\.txt|meson\.build|pubspec\.yaml",
    "_build": r"mix\.exs|rebar\.config|dune-project|conf\.py|meson\.build",
    ".build": r"Package\.swift",
    "dist": _PACKAGE_MANIFEST,
    "obj": r".*\.(cs|fs|vb|vcx)proj",
    "target": r"Cargo\.toml|pom\.xml|build\.sbt|project\.clj",
    "vendor": r"go\.mod|composer\.json|Gemfile|Cargo\.toml",
}


def is_dependency_or_build(name: str, siblings: Collection[str]) -> bool:
    """Return whether an ignored folder was made by a tool, given the names of the entries beside it."""
    if manifest := _MANIFESTS.get(name):
        return any(re.fullmatch(manifest, sibling) for sibling in siblings)
    return bool(DEPENDENCY_OR_BUILD_NAME.fullmatch(name))
