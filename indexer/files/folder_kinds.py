"""Recognise dependency, build and cache folders, whose content can be made again."""

import re

# Names that people also use for their own data, such as `out`, `bin` and `tmp`, do not belong here.
DEPENDENCY_OR_BUILD_NAME = re.compile(
    r"node_modules|bower_components|vendor|Pods|\.?venv|__pypackages__|.*\.egg-info|[._]?build|dist|target|obj"
    r"|htmlcov|DerivedData|cmake-build-.*|\.(tox|nox|next|nuxt|svelte-kit|turbo|gradle|terraform|dart_tool)"
)
AMBIGUOUS_NAMES = {"build", "dist", "obj", "target", "vendor"}  # Inside an ignored folder, these may be data.
CACHE_NAME = re.compile(r"__pycache__|\..*cache")
CACHE_TAG = "CACHEDIR.TAG"  # The standard marker of a folder that can be regenerated.
GENERATED_FOLDER_MARKERS = {CACHE_TAG, "pyvenv.cfg", "conda-meta/", "CMakeCache.txt"}
