"""Ordinary work inside the sandbox, with the toolchains that this machine has."""

import shutil

import pytest

from tests.support.commands import PYTHON

PROJECTS = {
    f"{PYTHON} -m pytest -q": {"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n"},
    "npm test": {
        "package.json": '{"scripts": {"test": "node a.js"}}',
        "a.js": "const s = require('http').createServer((_, r) => r.end()).listen(0, '127.0.0.1', () =>\n"
        "  require('http').get(`http://127.0.0.1:${s.address().port}`, () => process.exit(0)))\n",
    },
    "go test ./...": {
        "go.mod": "module a\n",
        "a_test.go": 'package a\n\nimport "testing"\n\nfunc TestA(t *testing.T) { t.TempDir() }\n',
    },
    "cargo test": {
        "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n',
        "src/lib.rs": "#[test]\nfn a() {}\n",
    },
}


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(f"{PYTHON} -m pytest -q", id="pytest"),
        pytest.param("npm test", id="npm"),
        pytest.param("go test ./...", id="go", marks=pytest.mark.slow),
        pytest.param("cargo test", id="cargo", marks=pytest.mark.slow),
    ],
)
def test_tests_pass_inside(repo, start_auto, command):
    program = command.split()[0]
    if program != PYTHON and not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    for path, text in PROJECTS[command].items():
        repo.write(path, text)
    result = start_auto().run(command)
    assert result.text.endswith("Exit code 0."), result.text
