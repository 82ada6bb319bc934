import json

import pytest

from agent.context.runners import find_runners
from agent.workspace.workspace import Workspace


def package(**scripts):
    return json.dumps({"name": "a", "jest": {"test": "no script"}, "scripts": scripts}, indent=1)


@pytest.fixture
def runners(folder):
    def find(files, within=""):
        for path, content in files.items():
            folder.write(path, content)
        workspace = Workspace(folder.root, [])
        workspace.tree.refresh()
        return [
            (item.folder, item.command)
            for item in find_runners(workspace.files, workspace.tree.files, within)
        ]

    return find


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"Makefile": ".PHONY: test\nlint test: build\n\tpytest\n"}, ["make test"]),
        ({"GNUmakefile": "all:\r\ncheck:\r\n".encode("utf-16")}, ["make check"]),
        ({"Makefile": "test := 1\ntest-data:\n"}, []),
        ({"justfile": "test *args:\n  cargo test\n", "Cargo.toml": ""}, ["just test", "cargo test"]),
        ({"package.json": package(build='sh -c "{ a; }"', test="jest")}, ["npm test"]),
        ({"package.json": "\ufeff" + package(test="vitest"), "pnpm-lock.yaml": ""}, ["pnpm test"]),
        ({"package.json": package(test="jest"), "yarn.lock": ""}, ["yarn test"]),
        ({"package.json": package(test="jest"), "bun.lockb": b"\0"}, ["bun run test"]),
        ({"package.json": '{"packageManager": "yarn@4", "scripts": {"test": "x"}}'}, ["yarn test"]),
        ({"package.json": package(**{"test:unit": "vitest"})}, ["npm run test:unit"]),
        ({"package.json": package(test='echo "Error: no test specified" && exit 1')}, []),
        ({"package.json": package(test="echo start && jest")}, ["npm test"]),
        ({"package.json": package(build="tsc")}, []),
        ({"package.json": "{ not json"}, []),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, ["uv run pytest"]),
        ({"pytest.ini": "", "poetry.lock": "", "tox.ini": "[tox]"}, ["poetry run pytest", "tox"]),
        ({"pytest.ini": "", ".gitignore": ".venv", ".venv/bin/python": ""}, [".venv/bin/python -m pytest"]),
        ({"tests/test_a.py": "def test_a(): ..."}, ["python3 -m pytest"]),
        ({"tests/test_a.py": "import unittest"}, ["python3 -m unittest discover -s tests"]),
        ({"manage.py": "import django"}, ["python3 manage.py test"]),
        ({"pyproject.toml": "[project]"}, []),
        ({"go.mod": ""}, ["go test ./..."]),
        ({"Cargo.toml": "[workspace]"}, ["cargo test --workspace"]),
        ({"gradlew": "", "build.gradle.kts": ""}, ["./gradlew test"]),
        ({"mvnw": "", "pom.xml": ""}, ["./mvnw test"]),
        ({"pom.xml": ""}, ["mvn test"]),
        ({"Gemfile": "", ".rspec": ""}, ["bundle exec rspec"]),
        ({"Rakefile": "Rake::TestTask.new"}, ["rake test"]),
        ({"composer.json": '{"scripts": {"test": ["phpunit"]}}'}, ["composer test"]),
        ({"composer.json": "{}", "phpunit.xml.dist": ""}, ["vendor/bin/phpunit"]),
        ({"mix.exs": ""}, ["mix test"]),
        (
            {"CMakeLists.txt": "include(CTest)"},
            ["cmake -B build && cmake --build build && ctest --test-dir build"],
        ),
        ({"CMakeLists.txt": "project(a)"}, []),
        ({"App.sln": ""}, ["dotnet test"]),
    ],
)
def test_a_projects_files_tell_its_commands(runners, files, commands):
    assert runners(files) == [("", command) for command in commands]


MONOREPO = {
    "package.json": package(test="turbo test"),
    "pnpm-lock.yaml": "",
    "apps/web/package.json": package(test="vitest"),
    "apps/web/src/a.ts": "",
    "gateway/go.mod": "",
    "examples/rust/Cargo.toml": "",
    "tests/fixtures/mix.exs": "",
}


def test_from_the_root_other_projects_are_named_unless_the_root_covers_them(runners):
    assert runners(MONOREPO) == [("", "pnpm test"), ("gateway", "go test ./...")]


def test_the_project_around_the_user_comes_first_with_the_workspaces_package_manager(runners):
    assert runners(MONOREPO, "apps/web/src")[:2] == [("apps/web", "pnpm test"), ("", "pnpm test")]


def test_an_example_counts_for_a_user_who_stands_in_it(runners):
    assert runners(MONOREPO, "examples/rust")[0] == ("examples/rust", "cargo test")


def test_a_folder_of_tests_is_no_project(runners):
    files = {"pytest.ini": "", "tests/unit/conftest.py": ""}
    assert runners(files, "tests/unit") == [("", "python3 -m pytest")]


def test_a_link_out_of_the_root_is_not_read(folder, runners, tmp_path):
    (tmp_path / "outside").write_text(package(test="private"))
    (folder.root / "package.json").symlink_to(tmp_path / "outside")
    assert runners({}) == []
