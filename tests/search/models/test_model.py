import asyncio
from contextlib import closing

import numpy as np
import pytest

from lorebus.base.home import Home
from lorebus.base.settings import read_settings
from lorebus.node_api.launch import stop_node
from lorebus_services.search.models.embedding import Embedder, LoadedModel

LOGIN = "Sessions expire after 30 minutes without activity."
PARAPHRASE = "users keep getting logged out when idle"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_model_is_set_in_the_home_and_the_environment_wins(tmp_path, monkeypatch, encoding):
    home = Home(tmp_path)
    home.config.write_text('model = "acme/é"\r\n', encoding=encoding)
    assert read_settings(home).model == "acme/é"
    monkeypatch.setenv("LOREBUS_MODEL", "off")
    assert read_settings(home).model == "off"


def test_without_the_model_recall_goes_by_keyword_and_says_so(lone_repo, model_files):
    lone_repo.lore.remember(LOGIN)
    recalled = lone_repo.lore.recall("when do sessions expire in tests")
    assert (len(recalled.memories), lone_repo.facts(PARAPHRASE)) == (1, [])
    assert recalled.notice == "Searched by keyword only. The model is switched off."
    assert lone_repo.lore.remember(LOGIN.replace("30", "45")).outcome == "conflict"

    stop_node(lone_repo.home)
    lone_repo.home.config.write_text(f'model = "{model_files.tokenizer.parent}"')
    recalled = lone_repo.lore.recall(PARAPHRASE)
    assert (len(recalled.memories), recalled.notice) == (2, None)


def test_a_broken_model_is_reported_and_recall_goes_on(lone_repo, tmp_path):
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("broken")
    lone_repo.home.config.write_text(f'model = "{tmp_path}"')
    lone_repo.lore.remember(LOGIN)
    done = lone_repo.run("recall", "sessions")
    assert (LOGIN in done.stdout, "does not load" in done.stderr) == (True, True)


def test_vectors_are_computed_once_and_a_damaged_cache_is_started_anew(tmp_path, model_files):
    embedder, embedded = Embedder(model_files), []
    embed = embedder.embed
    embedder.embed = lambda text, most: embedded.append(text) or embed(text, most)

    def vectors_after_a_restart():
        model = LoadedModel(embedder, tmp_path)
        try:
            return asyncio.run(model.vectors([LOGIN, LOGIN], stored=[LOGIN]))
        finally:
            model.close()

    assert np.array_equal(vectors_after_a_restart(), vectors_after_a_restart())
    assert embedded == [LOGIN]
    next(tmp_path.glob("*.sqlite")).write_bytes(b"damaged" * 1000)
    vectors_after_a_restart(), vectors_after_a_restart()
    assert embedded == [LOGIN] * 2


def test_a_text_whose_embedding_failed_is_tried_again(tmp_path, model_files):
    embedder = Embedder(model_files)
    embed, embedder.embed = embedder.embed, lambda *_: 1 / 0

    async def ask_twice(model):
        with pytest.raises(ZeroDivisionError):
            await model.vectors([LOGIN])
        embedder.embed = embed
        return await model.vectors([LOGIN])

    with closing(LoadedModel(embedder, tmp_path)) as model:
        assert np.array_equal(asyncio.run(ask_twice(model)), [embed(LOGIN, 1)])
