import json

from indexer.base.secrets import MASK
from tests.support.model import call
from tests.support.secrets import KEY, PASSWORD, TOKEN, stored_anywhere


def test_a_secret_reaches_no_request_index_or_log(repo, model, home):
    repo.write(".env", f"GITHUB_TOKEN={TOKEN}\nDB_PASSWORD='{PASSWORD}'\nMODE=development\n")
    repo.write("config.py", f'TOKEN = "{TOKEN}"\nPASSWORD = "{PASSWORD}"\nMODE = "development"\n')
    repo.write("secret_utils.py", "def rotate_secret(): ...\n")
    calls = [
        call("search_code", query="token password"),
        call("grep", pattern="TOKEN|PASSWORD"),
        call("read_file", path="config.py"),
        call("read_file", path=".env"),
        call("edit_file", path="config.py", old_text="PASSWRD = 1", new_text="x"),
        call("execute_command", command="cat .env"),
    ]
    model.says(*calls, "Done.")
    repo.mc("index")
    done = repo.mc("ask", f"is {TOKEN} the token?", "--yes", "--json", "--file", "config.py", input=PASSWORD)
    assert "closed to mc" in model.results()[3]
    assert f"DB_PASSWORD='{MASK}'\nMODE=development" in model.results()[5]
    assert repo.found("rotate_secret")[0] == "secret_utils.py"
    repo.mc("stop")
    for secret in (TOKEN, PASSWORD):
        assert secret not in json.dumps(model.requests) + done.stdout + done.stderr
        assert not stored_anywhere(home, secret)


def test_a_value_that_becomes_secret_leaves_the_index_and_comes_back(repo, home):
    repo.write("config.py", f'password = "{PASSWORD}"\n')
    assert PASSWORD in repo.search("password")[0]["text"]
    repo.write(".gitignore", ".env\n")
    env = repo.write("api/.env", f"DATABASE_URL=postgres://app:{PASSWORD}@db/app\n".encode("utf-16"))
    assert repo.search("password")[0]["text"] == f'password = "{MASK}"'
    assert not stored_anywhere(home, PASSWORD)
    env.unlink()
    assert PASSWORD in repo.search("password")[0]["text"]


def test_a_mask_is_never_written_back(repo, agent):
    source = f'TOKEN = "{TOKEN}"\nLIMIT = 1\n'
    repo.write("config.py", source)
    masked = source.replace(TOKEN, MASK)
    agent.use("read_file", path="config.py")
    assert agent.use("write_file", path="config.py", content=masked.replace("1", "2")).error
    assert agent.use("edit_file", path="config.py", old_text=masked, new_text="x").error
    assert agent.use("execute_command", command=f"echo '{masked}' > config.py").error
    assert not agent.use("edit_file", path="config.py", old_text="LIMIT = 1", new_text="LIMIT = 2").error
    assert repo.read("config.py") == source.replace("LIMIT = 1", "LIMIT = 2")


def test_closed_files_stay_closed_through_links_and_pins(repo, agent):
    repo.write(".env", "A=1\n")
    (repo.root / "notes.txt").symlink_to(".env")
    assert "closed" in agent.use("read_file", path="notes.txt").text
    assert "closed" in agent.use("write_file", path="deploy/server.KEY", content="x").text
    assert "key or `.env` file" in repo.mc("context", "a", "--file", "notes.txt", status=1).stderr


def test_plain_and_escaped_values_are_masked_where_they_are_assigned(repo, agent):
    repo.write(".env", 'DB_PASSWORD=correcthorse\nexport SECRET_KEY="ab\\\\cd3fGh1jk9"\n')
    shown = agent.use("execute_command", command="cat .env").text
    assert shown == f'DB_PASSWORD={MASK}\nexport SECRET_KEY="{MASK}"\nExit code 0.'


def test_a_key_in_a_calls_arguments_leaves_them_valid(model, start_agent):
    model.says(call("write_file", path="fixture.txt", content=KEY), "Done.")
    start_agent().ask("go")
    arguments = model.requests[-1]["messages"][2]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments)["content"].count(MASK) == 3
