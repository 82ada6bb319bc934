"""A pasted message finds the line that wrote it."""

import pytest


def best_line(hit):
    return hit["text"].split("\n")[hit["line"] - hit["start_line"]].strip()


@pytest.mark.parametrize(
    "query", ["clashes with route", "ValueError: path '/users/7' clashes with route '/users/:id'"]
)
def test_the_chunk_with_the_line_beats_those_that_repeat_its_words(repo, find, pack, query):
    raising = """raise ValueError("path '" + path + "' clashes with route '" + other + "'")"""
    filler = "".join(f"    total_{number} = amount * {number}\n" for number in range(50))
    chatter = "    route = route.with_route(route, clashes)\n" * 90
    repo.write("router.py", f"def add(path, other):\n    {raising}\n{filler}{chatter}")
    assert best_line(find(query)[0]) == raising
    assert raising in pack(query, 500)["passages"][0]["text"]


@pytest.mark.parametrize(
    ("path", "line", "message"),
    [
        ("a.py", 'fail(f"no berth is free for {name} today")', "No berth is free for Ada today"),
        ("a.go", 'fail("unknown berth %q for %q", a, b)', 'Error: unknown berth "north" for "Ada"'),
        (
            "a.js",
            "fail(`berth ${id} is taken by ${name}`)",
            "2026-01-02T10:00:01Z [error] berth 7 is taken by Ada",
        ),
        ("a.rb", 'fail "bad berth: #{id}"', "2026-01-02 10:00:01 ERROR bad berth: north"),
        ("a.rs", 'fail!("the berth {} is closed. Ask the harbour master.", id)', "the berth 7 is closed"),
        ("a.py", 'fail("berth cannot be assigned")', "It stops\nRuntimeError: berth cannot be assigned"),
    ],
)
def test_values_in_a_message_do_not_hide_its_line(repo, find, path, line, message):
    repo.write(f"src/deep/{path}", f"first = 1\n{line}\n")
    repo.write("berth.py", f"def berth():\n    return {message.split()[::-1]!r}\n")
    repo.write("tests/test_berth.py", f"assert error == {message!r}\n")
    first = find(message, explain=True)[0]
    assert best_line(first) == line
    assert sum(first["signals"].values()) == pytest.approx(first["score"], abs=0.01)


def test_a_question_that_shares_a_phrase_with_a_string_is_no_message(repo, find):
    repo.write("a.py", 'log("assigned to a vessel")\n')
    assert (
        "message"
        not in find("how is a free berth chosen and assigned to a vessel", explain=True)[0]["signals"]
    )
