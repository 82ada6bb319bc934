import subprocess
import sys

SCRIPT = """
import sys
from agent.models.sdk_types import import_openai
import_openai()
assert "openai.types.batch" not in sys.modules
import openai
from openai.types.responses import Response
assert openai.types.Batch.model_fields and Response.model_fields and not hasattr(openai.types, "Nope")
"""


def test_the_deferred_types_load_when_they_are_used():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
