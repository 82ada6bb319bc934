import pytest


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
