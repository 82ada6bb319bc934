import asyncio
import json
import os

import mcp
import pytest

from indexer.common.secrets.masking import MASK
from tests.support.model import call
from tests.support.repo import MC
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
    assert "access is blocked" in model.results()[3]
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
    assert agent.use("write_file", path="copy.py", content=masked).error
    assert agent.use("edit_file", path="config.py", old_text="LIMIT = 1", new_text=masked).error
    assert agent.use("execute_command", command=f"echo '{masked}' > config.py").error
    assert not agent.use("edit_file", path="config.py", old_text="LIMIT = 1", new_text="LIMIT = 2").error
    assert repo.read("config.py") == source.replace("LIMIT = 1", "LIMIT = 2")


def test_credential_files_stay_blocked_through_links_and_pins(repo, agent):
    repo.write(".env", "A=1\n")
    (repo.root / "notes.txt").symlink_to(".env")
    assert "access is blocked" in agent.use("read_file", path="notes.txt").text
    assert "access is blocked" in agent.use("write_file", path="deploy/server.KEY", content="x").text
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


def test_words_from_an_env_file_stay_readable_in_code_and_in_the_question(repo, model):
    repo.write(".env", "SORT_KEY=created_at\nDATABASE_URL=postgres://shop:shop@db\n")
    repo.write("shop/orders.py", "def newest(shop):\n    return shop.orders.order_by('created_at')\n")
    question = "why does shop order by created_at, with SORT_KEY=created_at and postgres://shop:shop@db?"
    model.says(call("read_file", path="shop/orders.py"), "Done.")
    repo.mc("ask", question)
    assert question in json.dumps(model.requests[0])
    assert "shop.orders.order_by('created_at')" in model.results()[0]
    assert repo.found("created_at") == ["shop/orders.py"]


def test_no_password_outside_env_files_reaches_the_model(repo, model, home, monkeypatch):
    git, npm, local, source, aws, nested = secrets = [f"{PASSWORD}-{number}x" for number in range(6)]
    repo.git("remote", "add", "origin", f"https://me:{git}@git.test/shop.git")
    repo.write(".npmrc", f"//npm.test/:_password={npm}\n")
    repo.write(".ENV-local", f"DB_PASSWORD={local}\n")
    repo.write("db.py", f'URL = "postgres://app:{source}@db/shop"\n')
    repo.write(".gitignore", ".aws/\n")
    repo.write(".aws/credentials", f"[default]\naws_secret_access_key = {nested}\n")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", aws)
    closed = [".git/config", ".npmrc", ".ENV-local", ".aws/credentials"]
    commands = [
        f"cat {' '.join(closed)} db.py",
        "git remote -v",
        "env | grep AWS_SECRET",
        "cut -d= -f2 .npmrc",
    ]
    model.says(
        [call("read_file", path=path) for path in closed],
        [call("grep", pattern="(?i)password|postgres"), call("search_code", query="database url password")],
        *(call("execute_command", command=command) for command in commands),
        "Done.",
    )
    done = repo.mc("ask", "check db.py, @.npmrc and @.ENV-local", "--yes", "--json")
    assert all("access is blocked" in result for result in model.results()[:4])
    assert f"https://me:{MASK}@git.test/shop.git (fetch)" in model.results()[7]
    assert "`.env` file" in repo.mc("context", "a", "--file", ".npmrc", status=1).stderr
    repo.mc("stop")
    for secret in secrets:
        assert secret not in json.dumps(model.requests) + done.stdout + done.stderr
        assert not stored_anywhere(home, secret)


@pytest.mark.parametrize("before", ["", "echo start;"])
def test_a_utf16_env_file_is_masked_in_output(repo, agent, before):
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\r\n".encode("utf-16"))
    assert f"DB_PASSWORD={MASK}\n" in agent.use("execute_command", command=f"{before} cat .env").text


def test_code_that_only_starts_like_a_password_does_not_rebuild_the_index(repo):
    repo.write("db.py", "connect(PASSWORD=orchard_of(user))\n")
    repo.search("connect")
    repo.write(".env", "PASSWORD=orchard\n")
    done = repo.mc("search", "connect")
    assert "PASSWORD=orchard_of(user)" in done.stdout and "Rebuilding" not in done.stderr


def test_a_narrower_root_keeps_the_work_trees_secrets_and_mcignore(repo, model, home):
    repo.write(".gitignore", ".env\n")
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.write("web/db.py", f'connect("{PASSWORD}")\n')
    repo.write("web/private/plans.py", "connect('takeover')\n")
    repo.commit("connect")
    repo.mc("index", "web", "--no-wait")
    assert "takeover" in repo.mc("grep", "connect", cwd="web").stdout
    repo.write(".mcignore", "/web/private/\n")
    repo.write("web/private/plans.py", "connect('takeover', 2)\n")
    repo.write("web/db.py", f'connect("{PASSWORD}", 2)\n')
    model.says(call("execute_command", command="cat ../.e*"), "Done.", "No findings.")
    repo.mc("ask", "where do we connect?", "--yes", cwd="web")
    repo.mc("review", cwd="web", status=None)
    assert f"DB_PASSWORD={MASK}" in json.dumps(model.requests[1])
    assert "db.py" in json.dumps(model.requests[2])
    commands = [("grep", "connect"), ("context", "connect"), ("grep", "connect", "--source", "commits")]
    outputs = [repo.mc(*command, cwd="web").stdout for command in commands]
    assert all(MASK in output for output in outputs)
    assert "`.mcignore` rule" in repo.mc("status", "private/plans.py", cwd="web", status=None).stdout
    for hidden in (PASSWORD, "takeover"):
        assert hidden not in json.dumps([model.requests, outputs])


def test_a_password_from_an_ignored_folder_is_masked_in_code(repo, agent, home):
    repo.write(".gitignore", "deploy/\n")
    repo.write("deploy/prod.env", f"DB_PASSWORD={PASSWORD}\n")
    repo.write("db.py", f'connect("{PASSWORD}")\n')
    assert repo.search("connect")[0]["text"] == f'connect("{MASK}")'
    assert MASK in agent.use("read_file", path="db.py").text
    assert not stored_anywhere(home, PASSWORD)


def test_terraforms_state_is_masked_in_output(repo, agent):
    state = {
        "outputs": {"db_password": {"value": f"{PASSWORD}-1x"}},
        "resources": [{"password": f"{PASSWORD}&2x", "result": f"{PASSWORD}-3x", "engine": "postgres"}],
    }
    repo.write("terraform.tfstate", json.dumps(state, indent=2).replace("&", "\\u0026"))
    repo.write("db.py", f'password("{PASSWORD}&2x")\n')
    shown = agent.use("execute_command", command="grep -rn password .; cat terraform.*").text
    assert PASSWORD not in shown and '"engine": "postgres"' in shown


@pytest.mark.parametrize("value", [PASSWORD, "q8Zr2LmX0vTbK4wn"])
@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("config/secrets.yml", "production:\n  secret_key_base: {}"),
        ("terraform.tfvars", 'db_password = "{}"'),
        (".yarnrc.yml", 'npmAuthToken: "{}"'),
        (".flaskenv", "SECRET_KEY={}"),
        ("secrets.yml", "db:\n  password: |\n    {}"),
    ],
)
def test_a_settings_file_is_read_with_its_secrets_masked(repo, agent, path, template, value):
    repo.write(path, template.format(value))
    assert agent.use("read_file", path=path).text.endswith(template.format(MASK).strip().split("\n")[-1])


@pytest.mark.parametrize(
    "command", ["git show HEAD~1:.env", "git log -p", "git grep PASSWORD HEAD~1", "cat ../other/.netrc"]
)
def test_a_credential_file_in_history_or_elsewhere_is_masked_in_output(repo, agent, command):
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.write("login.py", "password = form.get_password()\n")
    repo.commit()
    (repo.root / ".env").unlink()
    repo.commit()
    repo.write("../other/.netrc", f"machine git.test login me password {PASSWORD}\n")
    shown = agent.use("execute_command", command=f"{command}; cat login.py").text
    assert MASK in shown and PASSWORD not in shown
    assert "password = form.get_password()" in shown


def test_the_end_of_a_private_key_is_masked_in_output(repo, agent):
    repo.write("server.pem", KEY)
    assert agent.use("execute_command", command="tail -n 2 server.pem").text.startswith(f"{MASK}\n-----END")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_password_beyond_ascii_is_masked_in_output(repo, agent, encoding):
    repo.write(".env", f"DB_PASSWORD=grün-{PASSWORD}\n".encode(encoding))
    assert PASSWORD not in agent.use("execute_command", command="cat .env").text


def test_the_mcp_server_masks_the_secrets_in_its_environment(repo):
    repo.write("db.py", f'connect("{PASSWORD}")\n')
    server = mcp.StdioServerParameters(
        command=MC[0], args=[*MC[1:], "-C", str(repo.root), "mcp"], env=os.environ | {"DB_PASSWORD": PASSWORD}
    )

    async def search():
        async with mcp.Client(server) as client:
            return str(await client.call_tool("search_code", {"query": "connect"}))

    result = asyncio.run(search())
    assert MASK in result and PASSWORD not in result


@pytest.mark.parametrize(
    ("path", "template"), [("secrets.json", '{{"stripe": "{}"}}'), ("secrets.yml", "stripe:\n- {}")]
)
def test_a_random_value_in_a_file_of_secrets_is_masked_whatever_its_name(repo, agent, path, template):
    repo.write(path, template.format("Zq8r2LmX0vTb4Kd9Wn1Hs7Yc3"))
    assert agent.use("read_file", path=path).text.endswith(template.format(MASK).split("\n")[-1])


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "cd .. && cd 'other app' && cat .env"},
        {"command": "cat ../../other*/.e*", "working_directory": "web"},
        {"command": "git blame HEAD~1 -- 'old app/.env'"},
        {"command": "git show 'HEAD~1:old app/.env'"},
        {"command": "git log -p --word-diff"},
        {"command": "cat ../other\\ app/.env*"},
        {"command": 'cat "../other app/.env"'},
    ],
)
def test_a_credential_file_is_masked_however_a_command_spells_it(repo, agent, arguments):
    repo.write("web/a.py", "")
    for folder in ("old app", "../other app"):
        repo.write(f"{folder}/.env", "DATABASE_PASSWORD=Summer2024\n")
    repo.commit()
    repo.git("rm", "-rq", "old app")
    repo.commit()
    shown = agent.use("execute_command", **arguments).text
    assert MASK in shown and "Summer2024" not in shown
