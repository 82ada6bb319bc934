"""What is known of a model, from the catalog, its server and the user."""

import pytest

from agent.events import Usage
from agent.models.catalog import suggest_model_names
from indexer.common.errors import UsageError
from tests.agent.models.helpers import ask, notices
from tests.support.apis import ScriptedReply
from tests.support.model import Events, Http, call, delta


@pytest.mark.parametrize(
    ("name", "window"),
    [
        ("deepseek:deepseek-v4-pro", 1_000_000),
        ("anthropic:claude-sonnet-4-5-20250929", 200_000),
        ("openai:GPT-4o", 128_000),
        ("gemini:models/gemini-2.5-flash", 1_048_576),
        ("gpt-4o", 128_000),
        ("anthropic/claude-sonnet-4-5", 200_000),
    ],
)
def test_the_catalog_knows_a_preset_at_a_custom_url_and_a_gateway(connect, name, window):
    info = connect(name).info
    assert (info.window, info.assumption_notice) == (window, "")
    assert info.price(Usage(input_tokens=1000)) > 0
    assert connect(name, context_window=2_000_000).info.window == 2_000_000


@pytest.mark.parametrize("suffix", [":nitro", ":floor", ":online:exacto"])
def test_a_routing_variant_has_its_base_models_window_and_price(model, connect, suffix):
    def figures(name):
        info = connect(f"openrouter:{name}").info
        return info.window, info.price(Usage(input_tokens=1000))

    base = "anthropic/claude-sonnet-5"
    assert figures(base + suffix) == figures(base)
    listed = {"id": base, "context_length": 64_000, "pricing": {"prompt": "0.001", "completion": "0"}}
    model.pages["/v1/models"] = {"data": [{"id": "other"}, listed]}
    assert figures(base + suffix) == (64_000, pytest.approx(1))
    assert suggest_model_names(base + suffix, [base]) == []
    model.says("ok")
    ask(connect(f"openrouter:{base}{suffix}"))
    assert model.requests[0]["model"] == base + suffix


def test_a_model_whose_own_entry_has_no_window(connect):
    assert connect("gemini:gemini-2.5-pro").info.window >= 1_000_000


def test_a_self_hosted_model_does_not_get_the_hosted_models_figures(model, connect):
    model.pages["/props"] = {"default_generation_settings": {"n_ctx": 5000}}
    info = connect("gpt-4o").info
    assert (info.window, info.price) == (5000, None)


def test_what_a_server_reports_overrides_the_catalog(model, connect):
    model.pages["/v1/models/claude-sonnet-4-5"] = {"max_input_tokens": 500_000, "max_tokens": 9000}
    model.pages["/v1/models"] = {
        "data": [
            {"id": "other"},
            {
                "id": "openai/gpt-4o",
                "context_length": 64_000,
                "top_provider": {"max_completion_tokens": 4096},
                "pricing": {"prompt": "0.000001", "completion": "0.000002"},
                "architecture": {"input_modalities": ["text"]},
                "supported_parameters": ["tools"],
            },
        ]
    }
    model.default = "ok"
    claude, resold = connect("anthropic:claude-sonnet-4-5"), connect("openrouter:openai/gpt-4o")
    ask(claude)
    ask(resold)
    assert [request["max_tokens"] for request in model.requests] == [9000, 4096]
    assert (claude.info.window, resold.info.window, resold.info.unsupported) == (500_000, 64_000, ("images",))
    assert resold.info.price(Usage(input_tokens=10**6, output_tokens=10**6)) == pytest.approx(3)


def test_an_unknown_model_gets_one_notice(model, start_agent):
    model.default = "ok"
    shown = []
    for _ in range(2):
        agent = start_agent(budget=0)
        agent.ask("hello")
        shown += notices(agent.events)
    (notice,) = shown
    assert "32,000 tokens, with tools and vision" in notice


@pytest.mark.parametrize(("setting", "is_compacted"), [(0, True), (400_000, False)])
def test_a_large_window_is_compacted_at_about_150000_tokens(
    repo, model, providers, start_agent, setting, is_compacted
):
    repo.write("long.txt", "".join(f"line {number} {'x' * 100}\n" for number in range(6000)))
    model.says(*(call("read_file", path="long.txt", start_line=at) for at in range(1, 6000, 260)), "Done.")
    agent = start_agent(model="deepseek:deepseek-v4-pro", context_window=setting, budget=0)
    agent.ask("read it")
    longest = agent.agent.connection.window.largest_accepted
    assert bool(notices(agent.events)) == is_compacted
    assert 135_000 < longest <= 152_000 if is_compacted else longest > 190_000


def test_the_cost_of_a_turn_counts_the_cache_and_failed_tries(repo, model, providers, start_agent):
    model.says(ScriptedReply(usage=(1000, 0, 10)), ScriptedReply("Hi.", usage=(100_000, 80_000, 1000)))
    usage = start_agent(model="anthropic:claude-sonnet-4-5", budget=0).ask("hello").to_json()["usage"]
    cost = (21_000 * 3 + 80_000 * 0.3 + 1010 * 15) / 1e6
    assert usage == {
        "input_tokens": 101_000,
        "cached_tokens": 80_000,
        "output_tokens": 1010,
        "cost": pytest.approx(cost),
    }


@pytest.mark.parametrize("entry", ["m", "m=3", "m=a/b", "=1/2", "m=-1/2", "m=1/2/3/4/5"])
def test_a_price_that_cannot_be_read(connect, entry):
    with pytest.raises(UsageError, match="MODEL=INPUT/OUTPUT"):
        connect("m", prices=(entry,))


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("qwen3:8B", []),
        ("llama3", []),
        ("claude-sonnet-4-5", []),
        ("qwen3:7b", ["qwen3:8b"]),
        ("claude-sonet-4-5", ["claude-sonnet-4-5-20250929"]),
    ],
)
def test_names_are_suggested_only_for_a_name_that_is_not_listed(name, nearest):
    assert suggest_model_names(name, ["qwen3:8b", "llama3:latest", "claude-sonnet-4-5-20250929"]) == nearest


def test_doctor_gives_the_nearest_name(repo, model):
    model.pages["/v1/models"] = {"data": [{"id": "scripted-large"}, {"id": "other"}]}
    assert (
        "does not list `scripted`. The nearest: scripted-large."
        in repo.json("doctor")["checks"][-1]["detail"]
    )
    assert (
        "32,000 tokens (assumed), price unknown"
        in repo.json("doctor", env={"MC_MODEL": "other"})["checks"][-1]["detail"]
    )


@pytest.mark.parametrize(("is_byok", "cost"), [(True, 0.33), (False, 0.03)])
def test_openrouters_own_figure_with_what_the_users_own_key_is_billed(
    model, providers, start_agent, is_byok, cost
):
    usage = {
        "prompt_tokens": 9,
        "cost": 0.03,
        "is_byok": is_byok,
        "cost_details": {"upstream_inference_cost": 0.3},
    }
    model.says(Events([delta("stop", content="Hi.") | {"usage": usage}]))
    assert start_agent(model="openrouter:m", budget=0).ask("hello").usage.cost == pytest.approx(cost)


def test_a_cut_reply_is_billed_by_its_length(model, providers, start_agent):
    model.says(
        lambda _: Events(model.events_for(ScriptedReply("x" * 30_000, usage=(1, 0, 1)))[:-3]),
        ScriptedReply("Hi.", usage=(1, 0, 1)),
    )
    usage = start_agent(model="anthropic:claude-sonnet-4-5", budget=0).ask("hello").usage
    assert usage.is_estimate and usage.cost == pytest.approx(0.15, abs=0.001)


@pytest.mark.parametrize(
    ("name", "path", "page"),
    [
        ("llamacpp", "/props", {"default_generation_settings": {"n_ctx": 5000}}),
        ("llamacpp", "/v1/models", {"data": [{"id": "x.gguf", "meta": {"n_ctx": 5000}}]}),
        (
            "vllm",
            "/v1/models",
            {"data": [{"id": "other", "max_model_len": 9}, {"id": "m", "max_model_len": 5000}]},
        ),
        ("openrouter", "/v1/models", {"data": [{"id": "m", "context_length": 5000}]}),
        ("ollama", "/api/ps", {"models": [{"name": "m:latest", "context_length": 5000}]}),
        (
            "lmstudio",
            "/api/v1/models",
            {"models": [{"key": "m", "loaded_instances": [{"config": {"context_length": 5000}}]}]},
        ),
    ],
)
def test_the_window_comes_from_the_server_then_the_setting(model, connect, name, path, page):
    assert (connect("m").info.window, connect("m", context_window=64_000).info.window) == (32_000, 64_000)
    model.pages[path] = page
    assert connect(f"{name}:m", context_window=64_000).info.window == connect("m").info.window == 5000


def test_ollama_is_asked_to_load_the_model_first(model, connect):
    loaded = []
    model.pages["/api/ps"] = lambda: {"models": loaded}
    model.pages["/api/generate"] = lambda: loaded.append({"name": "m:8b", "context_length": 32_768}) or {}
    assert connect("ollama:m:8b").info.window == 32_768


def test_ollamas_names_in_another_case_in_the_cloud_or_not_loaded(model, connect):
    model.pages["/api/ps"] = {
        "models": [{"name": "qwen3:8b", "context_length": 40_960}, {"name": "old:latest"}]
    }
    model.pages["/api/show"] = {
        "capabilities": ["completion"],
        "model_info": {"gptoss.context_length": 131_072},
    }
    windows = {"qwen3:8B": 40_960, "gpt-oss:120b-cloud": 131_072, "absent": 32_000, "old": 4096}
    assert {name: connect(f"ollama:{name}").info.window for name in windows} == windows
    assert [connect(f"ollama:{name}", context_window=50_000).info.window for name in ("absent", "old")] == [
        50_000
    ] * 2
    assert connect("ollama:old").info.unsupported == ("tools", "images")
    model.pages["/api/generate"] = Http(503, "busy")
    assert connect("ollama:absent").info.window == 4096


@pytest.mark.parametrize(
    "page", [[], "text", {"data": 1, "models": [None, 1]}, {"data": [{"id": "m", "max_model_len": "?"}]}]
)
def test_malformed_probe_responses_are_ignored(model, connect, page):
    model.pages |= dict.fromkeys(["/props", "/v1/models", "/api/ps", "/api/show", "/api/v1/models"], page)
    assert connect("m").info.window == 32_000
