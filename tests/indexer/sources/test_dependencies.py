import shutil

import pytest

from indexer.common.errors import UsageError
from indexer.common.folders import sources_folder
from indexer.protocol import FindSymbol, Grep, Scope, Search
from indexer.sources.dependencies import selection
from indexer.sources.dependencies.source import DependencySource
from indexer.sources.source import NothingToSearch
from tests.support.packages import SITE, install_node, install_python, install_web_stack
from tests.support.repo import Repo


def cached_packages():
    return sorted((sources_folder() / "packages").iterdir())


def test_each_project_searches_its_own_versions_in_one_shared_index(repo, tmp_path):
    install_web_stack(repo)
    assert "2 Python packages; 0 indexed" in repo.mc("sources").stdout
    assert not sources_folder().exists()
    first = repo.json("search", "--source", "dependencies", "frame too large")["results"][0]
    assert (first["source"], first["path"]) == ("dependencies", "wire/framing.py")
    assert first["file"] == str(repo.root / SITE / "wire/framing.py")

    other = Repo(tmp_path / "other")
    install_web_stack(other)
    shutil.rmtree(other.root / SITE / "wire-2.0.dist-info")
    install_python(other, "wire", "3.0", {"wire/framing.py": "LIMIT = 1024\n"})
    assert other.mc("grep", "LIMIT", "--source", "dependencies").stdout == (
        "dependencies:wire/framing.py:1  LIMIT  LIMIT = 1024\n"
    )
    assert (
        other.mc("symbol", "Router", "--source", "dependencies", "-l").stdout == f"{SITE}/webkit/routing.py\n"
    )
    assert len(cached_packages()) == 3
    assert repo.mc("grep", "LIMIT", "--source", "dependencies", "--vimgrep").stdout == (
        f"{SITE}/wire/framing.py:1:1:LIMIT = 65536\n"
    )

    repo.write(f"{SITE}/wire/framing.py", "LIMIT = 65537\n")  # Patched in place.
    assert "65537" in repo.mc("grep", "LIMIT", "--source", "dependencies").stdout
    for filters, wanted in (
        (["--path", "WebKit"], ["webkit/routing.py"]),
        (["--path", "dependencies:wire/*.py"], ["wire/framing.py"]),
        (["--path", f"{SITE}/wire"], ["wire/framing.py"]),
        (["--exclude", "wire"], ["webkit/routing.py"]),
    ):
        found = repo.json("grep", "LIMIT|class", "--source", "dependencies", *filters)
        assert [match["path"] for match in found["matches"]] == wanted

    shutil.rmtree(other.root)
    assert "every repository (dependencies)" in repo.mc("clean").stdout
    assert len(cached_packages()) == 2
    assert repo.json("stop") == {"stopped": True, "sources": ["dependencies"]}
    assert [source["deleted"] for source in repo.json("clean", "--all")["sources"]] == [True]
    assert repo.json("clean") == {"indexes": []}


@pytest.fixture
def route_with_budget(repo, monkeypatch):
    """Each request may index 2,500 bytes."""
    monkeypatch.setattr(selection, "BUDGET_BYTES", 2500)
    repo.write("package.json", '{"dependencies": {"small": "1", "medium": "1", "large": "1", "huge": "1"}}')
    for name, size in {
        "small": 100,
        "inner": 200,
        "medium": 1500,
        "large": 2000,
        "huge": 9000,
        "stray": 3000,
    }.items():
        text = f"function {name}Function() {{}} // shared\n".ljust(size)
        install_node(repo, name, "1.0.0", {"index.js": text}, ["inner"] if name == "small" else [])

    def ask(source_request):
        routed = DependencySource(repo.root).route(source_request)
        searched = {
            routed.resolve_path(f"{key}/index.js").package.split()[0] for key in routed.request.scope.within
        }
        return searched, routed.notice

    return ask


def test_a_search_takes_the_near_and_small_first_and_says_what_it_left(route_with_budget):
    searched, notice = route_with_budget(Search("how does it work"))
    assert searched == {"small", "inner", "medium"}
    assert "Not searched yet: large." in notice and "names them: huge, stray." in notice
    searched, notice = route_with_budget(Search("how does it work"))
    assert searched == {"small", "inner", "medium", "large"} and "yet" not in notice


@pytest.mark.parametrize(
    "source_request",
    [
        Search("how does Huge work?"),
        Search("at run (/app/node_modules/huge/index.js:1:1)"),
        Search("what calls hugeFunction"),
        Search("how does it work", scope=Scope(paths=("huge/index.js",))),
    ],
)
def test_a_package_that_is_named_is_searched_whatever_its_size(route_with_budget, source_request):
    searched, notice = route_with_budget(source_request)
    assert "huge" in searched and "huge" not in notice and "stray" not in searched


def test_a_path_indexes_only_the_packages_that_it_can_match(repo, route_with_budget):
    with pytest.raises(NothingToSearch, match="has a file at, nope"):
        route_with_budget(Search("how does it work", scope=Scope(paths=("nope",))))
    repo.write("node_modules/inner/docs/guide.md", "Text.\n")
    assert route_with_budget(Search("how does it work", scope=Scope(paths=("*.md",)))) == ({"inner"}, "")


def test_an_exact_search_indexes_only_packages_with_a_match(route_with_budget):
    with pytest.raises(NothingToSearch):
        route_with_budget(FindSymbol("Function"))
    assert route_with_budget(FindSymbol("strayFunction")) == ({"stray"}, "")
    assert route_with_budget(Grep(r"^FUNCTION in+er", ignore_case=True)) == ({"stray", "inner"}, "")
    assert "huge" in route_with_budget(Grep("shared"))[1]


def test_packages_are_scanned_with_the_same_rules_as_grep(route_with_budget):
    for pattern in (Grep("Function", whole_word=True), Grep(r"\Ashared"), Grep(r"shared\s+\s\s$")):
        with pytest.raises(NothingToSearch):
            route_with_budget(pattern)
    assert route_with_budget(Grep(r"\Afunction stray")) == ({"stray"}, "")
    assert route_with_budget(FindSymbol("(*Owner).innerFunction()")) == ({"stray", "inner"}, "")
    with pytest.raises(UsageError, match="grep -F"):
        route_with_budget(Grep("("))
