import os

import pytest

from tests.features.llm.scripted import running_model


@pytest.fixture(autouse=True)
def _no_real_model(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LOREBUS_LLM_", "OPENAI_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def model(monkeypatch, _no_real_model):
    with running_model() as model:
        monkeypatch.setenv("LOREBUS_LLM_URL", model.url)
        monkeypatch.setenv("LOREBUS_LLM_MODEL", "scripted")
        yield model
