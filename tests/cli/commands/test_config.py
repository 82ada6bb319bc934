"""`mc config` and `mc auth`."""

from indexer.common.settings import load_settings, mcp_server_tables
from tests.support.model import call
from tests.support.repo import Repo


def test_settings_say_where_they_came_from(repo, home):
    file = home / "config/config.toml"
    file.parent.mkdir(parents=True)
    file.write_bytes("# Mine.\r\nMax_Steps = 5\r\nbudget = 100\r\n".encode("utf-16"))
    repo.mc("config", "allow_commands", "npm test", "pytest -k 'a, b'")
    settings = repo.json("config", env={"MC_BUDGET": "200"})["settings"]
    assert settings["max_steps"] == {"value": 5, "source": str(file)}
    assert settings["budget"] == {"value": 200, "source": "MC_BUDGET"}
    assert settings["allow_commands"]["value"] == ["npm test", "pytest -k 'a, b'"]
    assert settings["model"]["source"] == "default" and "# Mine." in file.read_text()
    file.write_text('modle = "x"\n')
    assert "no setting `modle`. Did you mean `model`?" in repo.mc("search", "x", status=1).stderr
    repo.mc("config", "modle", "--unset")
    file.write_text("model = \n")
    assert "not valid TOML" in repo.mc("config", status=1).stderr


def test_a_key_is_kept_in_the_keyring_and_goes_only_to_its_provider(repo, model, home, tmp_path, monkeypatch):
    assert "Set DEEPSEEK_API_KEY" in repo.mc("auth", "deepseek", input="made-up-key", status=1).stderr
    monkeypatch.setenv("KEYRING_FILE", str(tmp_path / "keyring.json"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "tests.cli.commands.file_keyring.FileKeyring")
    monkeypatch.setenv("MC_BASE_URLS", f"deepseek={model.url},vllm={model.url}")
    assert "mc auth deepseek" in repo.mc("ask", "hi", "-m", "deepseek:m", status=1).stderr
    repo.mc("auth", "deepseek", input="made-up-key\n")
    assert repo.json("auth")["providers"]["deepseek"] == "keyring"
    model.default = "Hi."
    repo.mc("ask", "is made-up-key my key?", "-m", "deepseek:m")
    repo.mc("ask", "hi", "-m", "deepseek:m", env={"DEEPSEEK_API_KEY": "from-the-environment"})
    repo.mc("ask", "hi", "-m", "vllm:m")
    keys = [headers["Authorization"].split()[1] for headers in model.headers]
    assert keys == ["made-up-key", "from-the-environment", "none"]
    assert not [file for file in home.rglob("*") if file.is_file() and b"made-up-key" in file.read_bytes()]


def test_a_repositorys_setting_overrides_the_global_one_but_not_a_variable(repo, home, tmp_path):
    other = Repo(tmp_path / "other")
    file = home / "config/config.toml"
    file.parent.mkdir(parents=True)
    file.write_text('# Mine.\n[mcpServers.docs]\ncommand = "docs"\n')
    repo.write("src/a.py", "")
    repo.mc("config", "--repo", "check", "make test", cwd="src")
    other.mc("config", "--repo", "max_steps", "7")
    repo.mc("config", "--repo", "allow_commands", "make", "ls")
    assert "this repository overrides it" in repo.mc("config", "check", "true").stderr
    assert (load_settings(repo.root).check, load_settings(other.root).check) == ("make test", "true")
    assert load_settings(repo.root, check="flag").check == "flag"
    assert repo.json("config", env={"MC_CHECK": "variable"})["settings"]["check"]["value"] == "variable"
    own = repo.json("config", "--repo")["settings"]
    assert list(own) == ["check", "allow_commands"] and "this repository" in own["check"]["source"]
    repo.mc("config", "--repo", "check", "")
    assert load_settings(repo.root).check == ""
    for name in ("check", "allow_commands", "model"):
        repo.mc("config", "--repo", name, "--unset")
    assert (load_settings(repo.root).check, load_settings(other.root).max_steps) == ("true", 7)
    assert str(repo.root) not in file.read_text() and "# Mine." in file.read_text()
    assert mcp_server_tables() == [{"docs": {"command": "docs"}}]
    assert repo.git("status", "--porcelain") == "?? src/\n"


def test_a_repositorys_model_and_check_are_used(repo, model, monkeypatch):
    monkeypatch.delenv("MC_MODEL")
    repo.mc("config", "--repo", "model", "its-own")
    repo.mc("config", "--repo", "check", "touch checked")
    model.says(call("write_file", path="a.txt", content="a"), "Done.")
    repo.mc("ask", "--yes", "--budget", "0", "write")
    assert model.requests[0]["model"] == "its-own" and (repo.root / "checked").exists()


def test_mistakes_in_a_repositorys_settings(repo, home, user_home):
    assert "without --repo" in repo.mc("config", "--repo", "chroma_url", "x", status=2).stderr
    assert "[mcpServers.NAME]" in repo.mc("config", "mcpServers", "--unset", status=2).stderr
    (user_home / "link").symlink_to(repo.root)
    file = home / "config/config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text('[repositories."."]\nbudget = 1\n[repositories."~/link/"]\nchek = "x"\n')
    assert "this repository: there is no setting `chek`" in repo.mc("config", status=1).stderr
    assert load_settings(user_home).check == ""
    repo.mc("config", "--repo", "chek", "--unset")
    assert repo.json("config", "--repo")["settings"] == {}
    file.write_text('[repositories]\ncheck = "x"\n')
    assert "a table of its own" in repo.mc("config", status=1).stderr
