"""Which packages a project has, and which of their files count."""

import base64
import hashlib
import json

import pytest

from indexer.common.errors import UsageError
from indexer.sources.dependencies.packages import DEV_DISTANCE, UNRELATED_DISTANCE, indexable_files
from indexer.sources.dependencies.source import DependencySource
from tests.support.packages import SITE, install_node, install_python
from tests.support.repo import Repo


def distances(repo):
    return {package.title: package.distance for package in DependencySource(repo.root).find_installed()}


def paths(repo):
    packages = DependencySource(repo.root).find_installed()
    return sorted(package.prefix + file.path for package in packages for file in indexable_files(package))


MANIFESTS = {
    "pyproject.toml": '[project]\ndependencies = ["Web_Kit[fast]>=1"]\n[dependency-groups]\nci = ["checker"]\n',
    "api/pyproject.toml": "[tool.poetry.dependencies]\nweb-kit = '*'\n"
    "[tool.poetry.group.x.dependencies]\nchecker = '*'\n",
    "Pipfile": "[packages]\n'web.kit' = '*'\n[dev-packages]\nchecker = '*'\n",
    "requirements.txt": "web-kit==1.2 ; os_name == 'posix'\n# stray\n-r requirements-dev.txt\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("manifest", MANIFESTS)
def test_python_packages_get_their_distance_from_the_manifest(repo, manifest, encoding):
    repo.write(manifest, MANIFESTS[manifest].replace("\n", "\r\n").encode(encoding))
    if manifest == "requirements.txt":
        repo.write("requirements-dev.txt", "checker\n")
    needs = ["wire>=2", "stray; extra == 'test'"]
    install_python(repo, "Web_Kit", "1.2", {"webkit.py": "A = 1"}, needs)
    for name in ("wire", "stray", "checker"):
        install_python(repo, name, "2", {f"{name}.py": "A = 1"})
    assert distances(repo) == {
        "web-kit 1.2": 0,
        "wire 2": 1,
        "checker 2": DEV_DISTANCE,
        "stray 2": UNRELATED_DISTANCE,
    }


@pytest.mark.parametrize("tool", ["activated", "poetry", "pipenv"])
def test_an_environment_outside_the_project(repo, tmp_path, monkeypatch, tool):
    repo.write("main.py", "import wire\n")
    outside = Repo(tmp_path / "outside")
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(repo.root)).digest()).decode()[:8]
    place = f"virtualenvs/project-{mark}-py3.11"
    install_python(outside, "wire", "2", {"wire.py": "A = 1"}, environment=place)
    outside.write(f"{place}/.project", str(repo.root))
    assert distances(repo) == {}
    variable, value = {
        "activated": ("VIRTUAL_ENV", place),
        "poetry": ("POETRY_CACHE_DIR", ""),
        "pipenv": ("WORKON_HOME", "virtualenvs"),
    }[tool]
    monkeypatch.setenv(variable, str(outside.root / value))
    assert distances(repo) == {"wire 2": 0}
    install_python(repo, "own", "1", {"own.py": "A = 1"})
    assert distances(repo) == {"own 1": 0}


def test_node_packages_nested_linked_and_in_several_formats(repo):
    repo.write(
        "package.json", json.dumps({"dependencies": {"@web/kit": "1"}, "devDependencies": {"lint": "1"}})
    )
    formats = {"dist/cjs/index.js": "the longer one", "dist/esm/index.js": "short", "dist/index.min.js": "x"}
    install_node(repo, "@web/kit", "1.0.0", formats | {"CHANGELOG.md": "x", "README.md": "x"}, ["debug"])
    install_node(repo, "debug", "2.6.9", {"index.js": "old"}, into="node_modules/@web/kit/node_modules")
    install_node(
        repo, "debug", "4.0.0", {"index.js": "new"}, into="node_modules/.pnpm/debug@4.0.0/node_modules"
    )
    install_node(repo, "lint", "9.0.0", {"index.js": "x"}, ["rules"])
    install_node(
        repo, "rules", "1.0.0", {"index.js": "x"}, into="node_modules/.pnpm/rules@1.0.0/node_modules"
    )
    install_node(repo, "workspace", "0.0.0", {"index.js": "x"}, into="packages")
    repo.write("node_modules/half/package.json", '{"name": ')
    (repo.root / "node_modules/debug").symlink_to(".pnpm/debug@4.0.0/node_modules/debug")
    (repo.root / "node_modules/workspace").symlink_to("../packages/workspace")
    assert distances(repo) == {
        "@web/kit 1.0.0": 0,
        "debug 4.0.0": 1,
        "debug 2.6.9": 1,
        "lint 9.0.0": DEV_DISTANCE,
        "rules 1.0.0": UNRELATED_DISTANCE,
    }
    assert paths(repo) == [
        "@web/kit/README.md",
        "@web/kit/dist/cjs/index.js",
        "debug/index.js",
        "debug@2.6.9/index.js",
        "lint/index.js",
        "rules/index.js",
    ]
    source = DependencySource(repo.root)
    assert source.locate("debug/index.js", update=True).file.read_text() == "new"
    nested = source.locate("node_modules/@web/kit/node_modules/debug/index.js", update=True)
    assert (nested.path, nested.file.read_text()) == ("debug@2.6.9/index.js", "old")
    assert source.locate("@web/kit/dist/esm/index.js", update=True).file.read_text() == "short"


def test_go_modules_at_the_required_or_replaced_version(repo, tmp_path, monkeypatch):
    cache = Repo(tmp_path / "gopath")
    monkeypatch.setenv("GOPATH", str(cache.root))
    monkeypatch.setenv("GOENV", "off")
    monkeypatch.delenv("GOMODCACHE", raising=False)
    for module in ("!big/toml@v1.0.0", "!big/toml@v0.9.0", "old@v1.0.0", "fork@v2.0.0", "local@v1.0.0"):
        cache.write(f"pkg/mod/example.com/{module}/lib.go", f"// {module}\n")
        cache.write(f"pkg/mod/example.com/{module}/lib_test.go", "")
    repo.write(
        "service/go.mod",
        "module app\r\n\r\nrequire example.com/Big/toml v1.0.0\r\nrequire (\r\n"
        "\texample.com/old v1.0.0 // indirect\r\n\texample.com/local v1.0.0\r\n\texample.com/absent v1.0.0\r\n)\r\n"
        "replace example.com/old => example.com/fork v2.0.0\r\nreplace example.com/local v1.0.0 => ../local\r\n",
    )
    assert distances(repo) == {"example.com/Big/toml v1.0.0": 0, "example.com/old v2.0.0": 1}
    assert paths(repo) == ["example.com/Big/toml/lib.go", "example.com/old/lib.go"]
    assert (
        "fork" in DependencySource(repo.root).locate("example.com/old/lib.go", update=True).file.read_text()
    )


def test_crates_at_the_locked_version(repo, tmp_path, monkeypatch):
    cargo = Repo(tmp_path / "cargo")
    monkeypatch.setenv("CARGO_HOME", str(cargo.root))
    for crate in ("serde-1.0.1", "serde-1.0.2", "itoa-0.4.0"):
        cargo.write(f"registry/src/index-1234/{crate}/src/lib.rs", "")
    cargo.write("git/checkouts/tools-99/abcdef0/fast/Cargo.toml", '[package]\nname = "fast"\n')
    repo.write(".gitignore", "Cargo.lock\n")
    repo.write("Cargo.toml", "")
    repo.write(
        "Cargo.lock",
        '[[package]]\nname = "app"\nversion = "0.1.0"\ndependencies = ["serde", "fast"]\n'
        '[[package]]\nname = "serde"\nversion = "1.0.2"\nsource = "registry+x"\ndependencies = ["itoa 0.4.0"]\n'
        '[[package]]\nname = "itoa"\nversion = "0.4.0"\nsource = "registry+x"\n'
        '[[package]]\nname = "fast"\nversion = "3.0.0"\nsource = "git+x#abcdef0123"\n',
    )
    assert distances(repo) == {"serde 1.0.2": 0, "fast 3.0.0": 0, "itoa 0.4.0": 1}


def test_no_link_or_listed_path_leads_out_of_a_package(repo, tmp_path):
    outside = Repo(tmp_path / "outside")
    private = outside.write("private.py", "PRIVATE = 1\n")
    outside.write("package.json", '{"version": "1"}')
    install_python(
        repo, "wire", "2", {"wire/a.py": "A = 1", "../../../../../outside/private.py": "PRIVATE = 1"}
    )
    with (repo.root / SITE / "wire-2.dist-info/RECORD").open("a") as record:
        record.write(f"{private},,\nwire/link.py,,\nwire/folder/private.py,,\n")
    install_node(repo, "kit", "1", {"index.js": ""})
    for link in (f"{SITE}/wire/link.py", "node_modules/kit/link.js"):
        (repo.root / link).symlink_to(private)
    for link in (f"{SITE}/wire/folder", "node_modules/kit/folder", "node_modules/linked"):
        (repo.root / link).symlink_to(outside.root)
    assert paths(repo) == ["kit/index.js", "wire/a.py"]
    for path in ("wire/link.py", "kit/link.js", "kit/folder/private.py", "linked/private.py", str(private)):
        with pytest.raises(UsageError, match="No installed package has"):
            DependencySource(repo.root).locate(path, update=True)
    with pytest.raises(UsageError):
        DependencySource(repo.root).locate("kit/../../../outside/private.py", update=True)
