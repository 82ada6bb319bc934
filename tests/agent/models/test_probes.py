import pytest

from tests.support.model import Http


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
    assert (connect("m").facts.window, connect("m", context_window=64_000).facts.window) == (32_000, 64_000)
    model.pages[path] = page
    assert connect(f"{name}:m", context_window=64_000).facts.window == connect("m").facts.window == 5000


def test_ollama_is_asked_to_load_the_model_first(model, connect):
    loaded = []
    model.pages["/api/ps"] = lambda: {"models": loaded}
    model.pages["/api/generate"] = lambda: loaded.append({"name": "m:8b", "context_length": 32_768}) or {}
    assert connect("ollama:m:8b").facts.window == 32_768


def test_ollamas_names_in_another_case_in_the_cloud_or_not_loaded(model, connect):
    model.pages["/api/ps"] = {
        "models": [{"name": "qwen3:8b", "context_length": 40_960}, {"name": "old:latest"}]
    }
    model.pages["/api/show"] = {
        "capabilities": ["completion"],
        "model_info": {"gptoss.context_length": 131_072},
    }
    windows = {"qwen3:8B": 40_960, "gpt-oss:120b-cloud": 131_072, "absent": 32_000, "old": 4096}
    assert {name: connect(f"ollama:{name}").facts.window for name in windows} == windows
    assert [connect(f"ollama:{name}", context_window=50_000).facts.window for name in ("absent", "old")] == [
        50_000
    ] * 2
    assert connect("ollama:old").facts.lacks == ("tools", "images")
    model.pages["/api/generate"] = Http(503, "busy")
    assert connect("ollama:absent").facts.window == 4096


@pytest.mark.parametrize(
    "page", [[], "text", {"data": 1, "models": [None, 1]}, {"data": [{"id": "m", "max_model_len": "?"}]}]
)
def test_pages_of_any_shape_tell_nothing(model, connect, page):
    model.pages |= dict.fromkeys(["/props", "/v1/models", "/api/ps", "/api/show", "/api/v1/models"], page)
    assert connect("m").facts.window == 32_000
