from tests.support.terminal import finish, plain, spawn


def test_a_models_text_stays_text(repo, model):
    model.says(
        "Use Vec<T> in __init__.py, [red]not[/red] \x1b[2J this.\n\n```py\nx = 1\n\ny = 2\n```\n\nSee made/up.py:3."
    )
    screen = finish(spawn(repo, "ask", "go"))
    assert "Use Vec<T> in __init__.py, [red]not[/red] ␛[2J this." in plain(screen)
    assert "\x1b[2J" not in screen and "Unverified  made/up.py:3" in plain(screen)
