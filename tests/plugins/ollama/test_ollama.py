import pytest
from support.texts import batch

from rlm_core import ConsentError, NoModelError, Workspace


def test_ollama_is_told_never_to_cut_a_prompt(ws, ollama):
    ollama.window = 131_072
    batch(ws, 1)
    (request,) = ollama.requests
    assert (request["truncate"], request["shift"], request["think"]) == (False, False, False)
    assert request["options"]["num_ctx"] == 32_768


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
