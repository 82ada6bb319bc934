import re

from tests.support.terminal import finish, plain, spawn


def test_search_has_colour_and_links_at_a_terminal_and_neither_in_a_pipe(repo):
    repo.write("a [b].py", "def refund():  # [bold]x[/bold] \x1b]0;title\x07\n    pass\n")
    screen = finish(spawn(repo, "search", "refund"))
    assert "\x1b]8;" in screen and (repo.root / "a [b].py").as_uri() in screen
    assert re.search(r"\x1b\[\d+mdef", screen)
    assert "a [b].py:1-2" in plain(screen) and "[bold]x[/bold]" in plain(screen)
    assert "\x1b]0;" not in screen
    assert "\x1b" not in repo.mc("search", "refund").stdout
    assert not re.search(
        r"\x1b\[[\d;]*(3[0-8]|9[0-7])m", finish(spawn(repo, "search", "refund", env={"NO_COLOR": "1"}))
    )
