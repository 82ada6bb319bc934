"""What builds outside with no network does so inside. Each project installs from a registry of the test's own."""

import os
import shutil
import subprocess
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.support.commands import PYTHON
from tests.support.repo import Repo


class Project(NamedTuple):
    files: dict[str, str]  # URL stands for the registry, whose folder is ../registry.
    install: str  # Runs outside the sandbox.
    command: str
    needs_overlay: bool = False


WHEEL = "made_up-1.0-py3-none-any.whl"
ARCHIVES = {
    f"made-up/{WHEEL}": {
        "made_up.py": "",
        "made_up-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: made-up\nVersion: 1.0\n",
        "made_up-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "made_up-1.0.dist-info/RECORD": "made_up.py,,\n",
    },
    "made.up/lib/@v/v1.0.0.zip": {"made.up/lib@v1.0.0/lib.go": "package lib\n"},
    "made/up/1.0/up-1.0.jar": {"made-up.txt": ""},
}
PYPROJECT = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11"\n'
UV_FILES = {"pyproject.toml": PYPROJECT + '[[tool.uv.index]]\nurl = "URL"\ndefault = true\n'}
NODE_FILES = {
    "../lib/package.json": '{"name": "made-up", "version": "1.0.0"}',
    "../lib/index.js": "",
    "package.json": '{"scripts": {"test": "node a.js"}, "dependencies": {"made-up": "URL/made-up-1.0.0.tgz"}}',
    "a.js": "require('made-up')\n"
    "const s = require('http').createServer((_, r) => r.end()).listen(0, '127.0.0.1', () =>\n"
    "  require('http').get(`http://127.0.0.1:${s.address().port}`, () => process.exit(0)))\n",
}
NODE_PACK = "npm pack ../lib --pack-destination ../registry"
GAV = "<groupId>made</groupId><artifactId>up</artifactId><version>1.0</version>"
POM = f"<project><modelVersion>4.0.0</modelVersion>{GAV}{{}}</project>"
CSPROJ = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TreatWarningsAsErrors>true</TreatWarningsAsErrors>
<TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework></PropertyGroup>{}</Project>"""
PROJECTS = {
    "pytest": Project(
        {"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n"}, "", f"{PYTHON} -m pytest -q"
    ),
    "uv": Project(
        UV_FILES,
        f"uv add --python {PYTHON} made-up",
        "sed -i.old 's/^version.*/version = \"2\"/' pyproject.toml && uv run python -c 'import made_up'",
    ),
    "uv sync": Project(
        UV_FILES,
        f"uv add --python {PYTHON} made-up && uv remove made-up",
        "uv add made-up && uv run python -c 'import made_up'",
        needs_overlay=True,
    ),
    "poetry": Project(
        {"pyproject.toml": f'{PYPROJECT}dependencies = ["made-up @ URL/made-up/{WHEEL}"]\n'},
        "poetry install --no-root",
        "poetry run python -c 'import made_up'",
    ),
    "conda": Project(
        {}, "conda create -qy --offline -p ~/.conda/envs/a", "conda run -n a sh -c 'test -d $CONDA_PREFIX'"
    ),
    "npm": Project(NODE_FILES, f"{NODE_PACK} && npm install", "npm ci --offline && npm test"),
    "pnpm": Project(NODE_FILES, f"{NODE_PACK} && pnpm install", "pnpm install --offline && pnpm test"),
    "yarn": Project(NODE_FILES, f"{NODE_PACK} && yarn install", "yarn install --offline && yarn test"),
    "corepack": Project(
        {
            "package.json": '{"packageManager": "pnpm@9.0.0"}',
            "../user/.cache/node/corepack/v1/pnpm/9.0.0/.corepack": '{"bin": {"pnpm": "a.js"}, "hash": "sha1.0"}',
            "../user/.cache/node/corepack/v1/pnpm/9.0.0/a.js": "",
        },
        "COREPACK_ENABLE_NETWORK=0 corepack pnpm",
        "corepack pnpm",
    ),
    "go": Project(
        {
            "../registry/made.up/lib/@v/v1.0.0.mod": "module made.up/lib\n",
            "../registry/made.up/lib/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
            "go.mod": "module a\n\nrequire made.up/lib v1.0.0\n",
            "a.go": 'package a\n\nimport _ "made.up/lib"\n',
        },
        "GOPROXY=URL GOSUMDB=off GOFLAGS=-modcacherw go mod tidy",
        "go build ./...",
    ),
    "cargo": Project(
        {
            "../lib/Cargo.toml": '[package]\nname = "made_up"\nversion = "0.1.0"\n',
            "../lib/src/lib.rs": "",
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n',
            "src/lib.rs": "extern crate made_up;\n#[test]\nfn a() {}\n",
        },
        "(cd ../lib && git init -q && git add . && git commit -qm a) && cargo add --git file://$PWD/../lib",
        "cargo test",
    ),
    "mvn": Project(
        {
            "../registry/made/up/1.0/up-1.0.pom": POM.format("<packaging>pom</packaging>"),
            "pom.xml": f"<project><modelVersion>4.0.0</modelVersion><artifactId>a</artifactId><parent>{GAV}</parent>"
            "<repositories><repository><id>central</id><url>URL</url></repository></repositories></project>",
        },
        "mvn -q validate",
        "mvn -q validate",
    ),
    "gradle": Project(
        {
            "../registry/made/up/1.0/up-1.0.pom": POM.format(""),
            "settings.gradle": "",
            "build.gradle": "plugins { id 'java' }\ndependencies { implementation 'made:up:1.0' }\n"
            "repositories { maven { url = 'URL'; allowInsecureProtocol = true } }\n",
            "src/main/java/A.java": "class A {}\n",
        },
        'mkdir -p ../dist/g && ln -s "$(dirname "$(realpath "$(which gradle)")")"/../{bin,lib} ../dist/g'
        " && (cd ../dist && jar c0Mf ../registry/g.zip g)"
        " && gradle --no-daemon wrapper --gradle-distribution-url URL/g.zip && ./gradlew --no-daemon classes",
        "./gradlew --offline clean build",
    ),
    "bundle": Project(
        {
            "../lib/a.gemspec": "Gem::Specification.new('made_up', '1.0') { |s| "
            "s.summary = 'a'; s.authors = ['a']; s.files = ['lib/made_up.rb'] }\n",
            "../lib/lib/made_up.rb": "",
            "Gemfile": "gem 'made_up'\n",
        },
        "cd ../lib && gem build a.gemspec && gem install --local --user-install *.gem",
        "bundle install --local && bundle exec ruby -r made_up -e ''",
    ),
    "composer": Project(
        {
            "composer.json": '{"require": {"made/up": "1.0"}, "config": {"secure-http": false}, '
            '"scripts": {"test": "test -f vendor/made/up/made-up.txt"}, "repositories": [{"packagist.org": false}, '
            '{"type": "package", "package": {"name": "made/up", "version": "1.0", '
            '"dist": {"type": "zip", "url": "URL/made/up/1.0/up-1.0.jar"}}}]}'
        },
        "composer install -n && rm -r vendor",
        "composer install -n && composer test -n",
    ),
    "dotnet": Project(
        {
            "../nuget.config": "<configuration><packageSources><clear/></packageSources></configuration>",
            "../lib/MadeUp.csproj": CSPROJ.format(""),
            "a.csproj": CSPROJ.format(
                '<ItemGroup><PackageReference Include="MadeUp" Version="1.0.0"/></ItemGroup>'
            ),
        },
        "dotnet pack ../lib -o ../registry --disable-build-servers && dotnet restore -s ../registry",
        "dotnet build",
    ),
}
QUIET_TOOLS = {
    "COMPOSER_ALLOW_SUPERUSER": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "npm_config_audit": "false",
    "npm_config_update_notifier": "false",
    "YARN_DISABLE_SELF_UPDATE_CHECK": "true",
}


@pytest.fixture
def registry(tmp_path):
    """The URL of a server of made-up packages."""
    folder = Repo(tmp_path / "registry")
    for path, files in ARCHIVES.items():
        with zipfile.ZipFile(folder.write(path, ""), "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.root)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "tool", [pytest.param(tool, marks=[] if tool == "corepack" else pytest.mark.slow) for tool in PROJECTS]
)
def test_what_was_installed_outside_is_used_inside_and_stays_unchanged(
    repo, user_home, start_auto, overlay_method, registry, monkeypatch, tool
):
    project = PROJECTS[tool]
    if project.needs_overlay and not overlay_method:
        pytest.skip("it needs an overlay")
    if tool != "pytest" and not shutil.which(tool.split()[0]):
        pytest.skip(f"{tool} is not installed")
    for name in filter(lambda name: name.startswith(("XDG_", "CARGO_HOME", "VIRTUAL_ENV")), list(os.environ)):
        monkeypatch.delenv(name)
    # Java does not read HOME.
    java_home_folder = {"GRADLE_USER_HOME": f"{user_home}/.gradle", "MAVEN_OPTS": f"-Duser.home={user_home}"}
    for name, value in (QUIET_TOOLS | java_home_folder).items():
        monkeypatch.setenv(name, value)
    for path, text in project.files.items():
        repo.write(path, text.replace("URL", registry))
    auto = start_auto()  # As when the model asks to install, the sandbox is older than the packages.
    subprocess.run(["bash", "-ec", project.install.replace("URL", registry)], cwd=repo.root, check=True)
    before = {path: path.lstat().st_mtime_ns for path in user_home.rglob("*")}
    result = auto.run(project.command, timeout=500)
    assert result.text.endswith("Exit code 0."), result.text
    assert {path: path.lstat().st_mtime_ns for path in user_home.rglob("*")} == before
