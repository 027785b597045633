"""The docs' entry for each service is one that the served engine takes."""

import re
from pathlib import Path

from mock_openai import MockOpenAI

from unswayed.benchmark.storage.manifest import ModelRecord
from unswayed.benchmark.suite.suite import load_suite
from unswayed.runners.engines.backends import backend, resolve_model


def test_each_entry_parses_and_sends_its_key_and_arguments(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "served-models.md").read_text()
    entries = re.search(r"## Services.*?```yaml\n(.*?)```", page, re.S)[1]
    (suite := tmp_path / "suite.yaml").write_text(f"{entries}tasks: [starter-safety]\n")
    services = re.findall(r"^  # ([\w.]*\w)", entries, re.M)
    assert services == ["OpenAI", "Azure", "Anthropic", "Gemini", "OpenRouter", "Ollama", "llama.cpp"]

    first = {}
    for service, model in zip(services, load_suite(suite, resolve=resolve_model).models, strict=True):
        for name in model.key_variables.values():
            monkeypatch.setenv(name, "stand-in")
        seen, served = [], backend(model.engine)
        with MockOpenAI(str, name=model.path, intercept=seen.append) as server:
            local = model.model_copy(update={"url": server.url})
            served.start(local, served.payload(local, ModelRecord(entry={})))
        first[service] = seen[0]
    assert first["OpenAI"].headers["authorization"] == "Bearer stand-in"
    assert first["Azure"].headers["api-key"] == "stand-in"
    assert first["OpenRouter"].body["provider"] == {"only": ["anthropic"], "allow_fallbacks": False}
