import functools
import shutil
import socket
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from lorebus import Unavailable
from lorebus.base.settings import DEFAULT_MODEL
from lorebus_services.search.models import files

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("cache")]


@pytest.fixture
def cache(tmp_path, monkeypatch, model_files):
    """An empty cache, and none of the user's own settings for the hub's library."""
    monkeypatch.setattr(files, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    return tmp_path / "cache"


@pytest.fixture
def hub(tmp_path, monkeypatch, model_files):
    """A hub on loopback. It has the real model under two names."""
    hub = SimpleNamespace(root=tmp_path / "hub", requests=[], agents=set(), error=None)
    revision = files._REVISIONS[DEFAULT_MODEL]
    for name in ("acme/other/resolve/main", f"{DEFAULT_MODEL}/resolve/{revision}"):
        shutil.copytree(model_files.tokenizer.parent, hub.root / name)

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            hub.requests.append(self.path)
            hub.agents.add(self.headers["User-Agent"])
            return self.send_error(hub.error) if hub.error else super().send_head()

        def end_headers(self):
            self.send_header("X-Repo-Commit", revision)
            self.send_header("ETag", '"1"')
            super().end_headers()

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=hub.root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        yield hub
        server.shutdown()


def fetch(model=DEFAULT_MODEL, **options):
    return files.embedding_files(model, lambda *_: None, **options)


def files_in(folder):
    return sorted(each.name for each in folder.rglob("*") if each.is_file())


@pytest.mark.parametrize("model", [DEFAULT_MODEL, "acme/other"])
def test_a_model_is_fetched_once_with_progress_in_small_steps(hub, cache, model_files, model):
    told, size = [], model_files.network.stat().st_size
    found = files.embedding_files(model, lambda *progress: told.append(progress))
    assert ((files.PROGRESS_STEP_BYTES, size) in told, told[-1]) == (True, (size, size))
    assert files_in(cache) == ["model_quantized.onnx", "tokenizer.json"]
    hub.requests.clear()
    assert (fetch(model), hub.requests) == (found, [])


def test_the_hub_is_asked_only_for_files_and_is_not_told_the_agent(hub, monkeypatch):
    monkeypatch.setenv("AI_AGENT", "claude-code")
    fetch()
    assert all(path.startswith(f"/{DEFAULT_MODEL}/resolve/") for path in hub.requests)
    assert ["agent/" in each for each in hub.agents] == [False]


def test_a_copied_cache_is_used_without_the_hub(hub, cache, model_files):
    shutil.copytree(model_files.tokenizer.parent, cache / "models" / DEFAULT_MODEL)
    assert (fetch().network.is_relative_to(cache), hub.requests) == (True, [])


def test_finding_a_downloaded_model_imports_no_heavy_library():
    program = (
        "import sys; from lorebus_services.search.models import files, model;"
        "files.embedding_files(files.DEFAULT_MODEL, print, may_fetch=False);"
        "print({'huggingface_hub', 'onnxruntime', 'tokenizers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_hook_asks_the_hub_nothing(hub):
    with pytest.raises(Unavailable, match="not downloaded yet"):
        fetch(may_fetch=False)
    assert hub.requests == []


def test_offline_mode_asks_the_hub_nothing(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(Unavailable, match="HF_HUB_OFFLINE is set"):
        fetch()
    assert hub.requests == []


def test_a_download_that_is_not_the_default_model_is_discarded(hub, cache):
    next((hub.root / DEFAULT_MODEL).rglob("*.onnx")).write_bytes(b"other")
    with pytest.raises(Unavailable, match="checksum"):
        fetch()
    assert files_in(cache) == ["tokenizer.json"]


def test_a_file_that_is_too_large_is_discarded(hub, cache, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1_000)
    with pytest.raises(Unavailable, match="more than 1,000 bytes"):
        fetch()
    assert files_in(cache) == []


def test_a_hub_that_fails_is_asked_once(hub):
    hub.error = 503
    with pytest.raises(Unavailable, match=r"503 Service Unavailable\.\nSet LOREBUS_MODEL"):
        fetch()
    assert len(hub.requests) == 1


def test_a_hub_that_is_silent_is_given_up(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Unavailable, match="could not be downloaded: timed out"):
            fetch()


@pytest.mark.parametrize(("model", "words"), [("acme/none", "has no"), ("/no/folder", "no folder")])
def test_a_model_that_does_not_exist_is_named(hub, model, words):
    with pytest.raises(Unavailable, match=f"{model}.*{words}"):
        fetch(model)
