"""A plain `mc ask` imports no slow library that it does not need."""

import json
import sys

import pytest

# Each takes 5 ms or more. Import one inside the function that needs it.
UNNEEDED = {
    *("PIL", "acp", "bs4", "chardet", "chromadb", "cryptography", "keyring", "lsprotocol", "mcp", "numpy"),
    *("markdown_it", "prompt_toolkit", "pygls", "pygments", "tantivy", "tomlkit", "yaml"),
    *("openai.resources", "openai.types.responses.response"),
}
ASK = """
import atexit, json, sys
from cli.main import main
atexit.register(lambda: print(json.dumps(list(sys.modules))))
main()
"""


@pytest.mark.parametrize("name", ["scripted", "openai:gpt-5.5"])
def test_a_plain_question_imports_only_what_it_needs(repo, model, name):
    repo.write("tax.py", "rate = 1\n")
    repo.write("AGENTS.md", "Be brief.\n")
    repo.program = [sys.executable, "-P", "-c", ASK]
    model.says("It is 1.")
    variables = {"MC_BASE_URLS": f"openai={model.url}", "OPENAI_API_KEY": "unused"}
    *answer, modules = repo.mc("ask", "-m", name, "what is the rate?", env=variables).stdout.splitlines()
    assert answer == ["It is 1."]
    assert UNNEEDED.intersection(json.loads(modules)) == set()
