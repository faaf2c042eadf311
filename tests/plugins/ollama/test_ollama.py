import pytest
from support.fakes import Raw
from support.texts import batch

from rlm_core import ConsentError, NoModelError, ProviderError, Workspace


def test_ollama_is_told_never_to_cut_a_prompt(ws, ollama):
    ollama.window = 131_072
    batch(ws, 1)
    (request,) = ollama.requests
    assert (request["truncate"], request["shift"], request["think"]) == (False, False, False)
    assert request["options"]["num_ctx"] == 32_768


def test_gpt_oss_thinks_a_little_and_has_room_for_it(ws, ollama):
    ollama.window = 131_072
    batch(ws, 1)
    ollama.models, ollama.architecture = [{"name": "renamed:latest"}], "gptoss"
    batch(ws, 1)
    plain, thinking = ollama.requests
    assert thinking["think"] == "low"
    assert thinking["options"]["num_predict"] == plain["options"]["num_predict"] + 4096


@pytest.mark.parametrize(
    "words",
    [
        "model requires more system memory (12.8 GiB) than is available (9.3 GiB)",
        "llama-server process has terminated: cudaMalloc failed",
        "CUDA error: out of memory",
        "vk::Device::allocateMemory: ErrorOutOfDeviceMemory",
        "llama_init_from_model: failed to allocate compute buffers",
        "failed to reserve graph",
        "Insufficient Memory (00000008)",
    ],
)
def test_a_lack_of_memory_stops_the_run_at_once(ws, ollama, words):
    ollama.script(Raw(500, {"error": words}))
    ws.load("t", "text")
    with pytest.raises(ProviderError, match="Lower RLM_OLLAMA_WINDOW"):
        ws.sub_query("q", "t")
    assert len(ollama.requests) == 1


def test_auto_prefers_gemma3_then_any_local_chat_model(ws, ollama):
    ollama.models = [
        {"name": "gemma3:27b-cloud", "size": 1, "remote_host": "cloud"},
        {"name": "nomic-embed-text:latest", "size": 9},
        {"name": "llama3:latest", "size": 5},
    ]
    assert batch(ws, 1)["model"] == "llama3:latest"
    ollama.models.append({"name": "gemma3:1b", "size": 1})
    assert batch(ws, 1)["model"] == ws.ollama_status()["model"] == "gemma3:1b"
    assert batch(ws, 1, model="llama3")["model"] == "llama3:latest"


def test_a_cloud_model_needs_consent(ws, ollama):
    ollama.models = [{"name": "big:cloud", "remote_host": "cloud"}]
    for arguments in ({}, {"model": "big:cloud"}):
        with pytest.raises(NoModelError, match="RLM_ALLOW_NETWORK"):
            batch(ws, 1, **arguments)
    with Workspace(allow_network=False) as offline, pytest.raises(ConsentError):
        batch(offline, 1, provider="ollama", model="big:cloud")
    assert ollama.prompts == []
    assert batch(ws, 1, provider="ollama", model="big:cloud")["successful"] == 1


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "0.0.0.0:{}", ":{}", "http://127.0.0.1:{}/"])
def test_status_follows_ollama_host(ws, ollama, monkeypatch, form):
    monkeypatch.delenv("OLLAMA_URL")
    monkeypatch.setenv("OLLAMA_HOST", form.format(ollama.server_port))
    status = ws.ollama_status()
    assert (status["running"], status["url"], status["models"]) == (True, ollama.url, ["gemma3:4b"])


def test_status_says_how_to_get_ollama(ws):
    status = ws.ollama_status(force_refresh=True)
    assert (status["running"], status["best_provider"]) == (False, None)
    assert "ollama serve" in status["recommendation"]
