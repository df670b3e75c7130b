"""A chat-completions server on loopback, which answers as a test tells it to.

with FakeApi(lambda body: "B" if "river" in text_of(body) else error(500)) as api:
    ...  # a model with base_url=api.url
assert len(api.calls) == 3

Calls that ask for log-probabilities are the checks of its weights. They are kept apart, in `api.probes`,
and never reach `respond`. Set `api.weights` to any new word to restart the server on other weights.

A GET is kept in `api.lookups`. Every model exists, unless `api.routes` maps paths to what they give.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec


@dataclass
class Response:
    body: dict | list | bytes
    status: int = 200
    delay: float = 0
    headers: dict = field(default_factory=dict)
    spaces: int = 0  # sent slowly before the body, as a gateway does to keep the connection open


@dataclass
class Call:
    path: str
    headers: dict  # names in lower case
    body: dict


def completion(text, finish_reason="stop", delay=0, usage=None, **message):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": finish_reason,
    }
    usage = usage or {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    body = {"id": "0", "object": "chat.completion", "created": 0, "model": "fake-1", "choices": [choice]}
    return Response(body | {"usage": usage}, delay=delay)


def error(status, code=None, message="It went wrong.", param=None, retry_after=0.01):
    body = {"error": {"message": message, "type": "error", "param": param, "code": code}}
    return Response(body, status, headers={"retry-after-ms": str(round(1000 * retry_after))})


def gemini_error(status, message, *details):
    """In a list, and with no Retry-After."""
    return Response([{"error": {"code": status, "message": message, "details": details}}], status)


def model_entry(name, shutdown_date=None):
    return {"id": name, "object": "model", "created": 0, "owned_by": "fake", "shutdown_date": shutdown_date}


def parts_of(body, kind):
    parts = []
    for message in body["messages"]:
        content = message["content"]
        parts += [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part[kind] for part in parts if part["type"] == kind]


def text_of(body):
    """All the text of a request, the system prompt included."""
    return "\n".join(parts_of(body, "text"))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def call(self, body):
        return Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)

    def do_GET(self):
        self.reply(self.server.look_up(self.call({})))

    def do_POST(self):
        size = int(self.headers["content-length"])
        if len(sent := self.rfile.read(size)) < size:
            return
        self.reply(self.server.response_to(self.call(msgspec.json.decode(sent))))

    def reply(self, response):
        api = self.server
        api.closing.wait(response.delay)
        content = response.body if isinstance(response.body, bytes) else msgspec.json.encode(response.body)
        self.send_response(response.status)
        headers = {"content-type": "application/json", **response.headers}
        headers["content-length"] = response.spaces + len(content)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        for _ in range(response.spaces):
            self.wfile.write(b" ")
            api.closing.wait(0.05)
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):  # the client gave up waiting
            super().handle()

    def log_message(self, *_):
        pass


class FakeApi(ThreadingHTTPServer):
    """`respond` takes a request's JSON body, and gives a reply's text or a `Response`.

    `probe` does the same for the checks of its weights.
    """

    request_queue_size = 256

    def __init__(self, respond=lambda body: "A", record=True, probe=None, routes=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond, self.record, self.calls, self.closing = respond, record, [], threading.Event()
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.probe, self.probes, self.weights, self.said = probe or self._as_before, [], "first", {}
        self.routes, self.lookups = routes, []

    def look_up(self, call):
        self.lookups.append(call)
        if self.routes is None:
            return Response(model_entry(call.path.rpartition("/")[2]))
        found = self.routes.get(call.path, Response({"detail": "Not Found"}, 404))
        return found if isinstance(found, Response) else Response(found)

    def _memory_key(self, body):
        return self.weights, hash(msgspec.json.encode(body["messages"]))

    def _as_before(self, body):
        """What these weights first said to the same messages, or else the weights' name."""
        return self.said.setdefault(self._memory_key(body), self.weights)

    def response_to(self, call):
        is_probe = "logprobs" in call.body
        if self.record:
            (self.probes if is_probe else self.calls).append(call)
        response = (self.probe if is_probe else self.respond)(call.body)
        response = response if isinstance(response, Response) else completion(response)
        if self.record and not is_probe and response.status == 200:
            self.said.setdefault(self._memory_key(call.body), Response(response.body))
        return response

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
