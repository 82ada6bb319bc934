import shutil
import subprocess

import pytest

from tests.support.model import call
from tests.support.repo import FIXTURES

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1200)]


@pytest.mark.parametrize(("source", "name"), [("from_wheel", "mc"), ("from_git", "mini-cursor")])
def test_an_install_does_the_main_job_with_no_torch(request, repo, model, source, name):
    programs = request.getfixturevalue(source)
    repo.program = [programs / name]
    shutil.copytree(FIXTURES / "harbour", repo.root, dirs_exist_ok=True)
    assert repo.json("index")["embedded"] > 40
    model.says(call("read_file", path="gateway/webhook_sign.go"), "See gateway/webhook_sign.go:14.")
    done = repo.mc("ask", "where is the webhook signature computed?")
    assert "gateway/webhook_sign.go:" in model.text(0) and "hmac" in model.results()[0]
    assert "Sources  gateway/webhook_sign.go:14" in done.stderr
    assert "extra" in repo.mc("index", "--embedding-model", "some/model", status=1).stderr
    assert subprocess.run([programs / "python", "-c", "import torch"], capture_output=True).returncode == 1
