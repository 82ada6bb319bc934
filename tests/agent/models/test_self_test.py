"""`mc doctor --test-model`."""

from tests.agent.models.helpers import error
from tests.support.apis import ScriptedReply
from tests.support.model import call


def test_the_exchange_reports_tools_caching_window_and_cost(repo, model, name):
    repo.write("private.py", "launch_code = 1\n")
    model.says(
        ScriptedReply(calls=[call("get_status")], usage=(5000, 0, 0)),
        ScriptedReply("Ready.", usage=(5000, 4000, 0)),
    )
    environment = {"MC_MODEL": name, "MC_PRICES": f"{name}=2/0/0", "MC_CONTEXT_WINDOW": "50000"}
    assert repo.json("doctor", "--test-model", env=environment)["checks"][-1] == {
        "name": "exchange",
        "status": "ok",
        "detail": "tools work, 4,000 of 5,000 tokens came from the cache, window of 50,000 tokens, cost $0.0120.",
    }
    assert [kind for kind, _ in model.steps()] == ["user", "call", "result"]
    assert "launch_code" not in str(model.requests)


def test_nothing_is_paid_for_unless_asked_and_a_model_without_tools_fails(repo, model):
    model.says(error(400, message="scripted does not support tools"), "Ready.")
    repo.json("doctor")
    assert model.requests == []
    output = repo.mc("doctor", "--test-model", status=1).stdout
    assert "did not call the tool" in output and "does not support tools" in output
