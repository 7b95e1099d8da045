"""An OpenAI-compatible server on loopback, which answers as it is told."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

POLL_SECONDS = 0.005
SILENCE = object()


class Reply(NamedTuple):
    status: int
    body: object
    headers: tuple = (("retry-after-ms", "1"),)


def said(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return Reply(200, {"choices": [{"message": message, "finish_reason": finish_reason}]})


def failure(status, message="No.", **headers):
    named = tuple((name.replace("_", "-"), value) for name, value in headers.items())
    return Reply(status, {"error": {"message": message}}, *([named] if named else []))


class Model(ThreadingHTTPServer):
    """An answer is a Reply, text, JSON, or a function of the request. The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.is_closing = threading.Event()
        self.answer({"memories": []})

    def answer(self, *answers):
        self.answers, self.requests, self.headers = list(answers), [], []

    @property
    def questions(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def reply_to(self, request):
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer(request) if callable(answer) else answer
        if answer is SILENCE or isinstance(answer, Reply):
            return answer
        return said(answer if isinstance(answer, str) else json.dumps(answer))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        reply = self.server.reply_to(request)
        if reply is SILENCE:
            self.server.is_closing.wait()
            return
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        usual = (("content-type", "application/json"), ("content-length", str(len(body))))
        for name, value in (*usual, *reply.headers):
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running_model():
    with Model() as model:
        threading.Thread(target=model.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        try:
            yield model
        finally:
            model.is_closing.set()
            model.shutdown()
