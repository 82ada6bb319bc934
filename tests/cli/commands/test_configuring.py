"""`mc config` and `mc auth`."""

import os
import sys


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


KEYRING = """
import json, os, pathlib, keyring.backend
file = pathlib.Path(__file__).with_name("vault.json")
class Vault(keyring.backend.KeyringBackend):
    priority = 5
    def get_password(self, service, user): return json.loads(file.read_text()).get(user) if file.exists() else None
    def set_password(self, service, user, key): file.write_text(json.dumps({user: key}))
    def delete_password(self, service, user): file.unlink()
"""


def test_a_key_is_kept_in_the_keyring_and_goes_only_to_its_provider(repo, model, home, tmp_path, monkeypatch):
    assert "Set DEEPSEEK_API_KEY" in repo.mc("auth", "deepseek", input="made-up-key", status=1).stderr
    (tmp_path / "vault.py").write_text(KEYRING)  # The developer's own keyring must not be touched.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "vault.Vault")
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
