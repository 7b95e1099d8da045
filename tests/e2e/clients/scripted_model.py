"""A model on loopback that follows a script, and keeps what it was shown.

Only a request that offers tools takes a step. The others ask for titles and summaries.
"""

import json
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.e2e.clients.model_apis import api_at, as_stream
from tests.e2e.clients.steps import DONE, Json, Step


@dataclass(frozen=True, repr=False)
class Request:
    body: Json
    reply: Step

    @cached_property
    def text(self) -> str:
        """Every string in it, wherever this client puts what hooks and tools say."""
        return "\n".join(_strings(self.body))

    def count(self, words: str) -> int:
        return self.text.count(words)

    def __repr__(self) -> str:
        return f"<request answered with {self.reply}>"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _offers_tools(body: Json) -> bool:
    # Codex may list them in an input item.
    return any(part.get("tools") for part in (body, *body.get("input", ())))


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, script: Iterable[Step]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps_left = deque(script)
        self.requests: list[Request] = []
        self._lock = threading.Lock()

    def answer(self, body: Json) -> Step:
        if not _offers_tools(body):
            return DONE
        with self._lock:
            step = self.steps_left.popleft() if self.steps_left else DONE
            self.requests.append(Request(body, step))
        time.sleep(step.think_seconds)
        return step


@contextmanager
def model_following(script: Iterable[Step]) -> Iterator[ScriptedModel]:
    with ScriptedModel(script) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = urlsplit(self.path).path
        if path.endswith(("/count_tokens", ":countTokens")):
            self._send("application/json", json.dumps({"input_tokens": 10, "totalTokens": 10}))
        elif (api := api_at(path)) is None:
            self.send_error(404)
        elif path.endswith(":generateContent"):
            self._send("application/json", json.dumps(next(api(self.server.answer(body)))))
        else:
            self._send("text/event-stream", as_stream(api(self.server.answer(body))))

    def _send(self, content_type: str, text: str) -> None:
        data = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """The requests themselves are kept, which says more than an access log."""
