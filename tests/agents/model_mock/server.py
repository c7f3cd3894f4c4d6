"""The HTTP server, which asks a script what the model does next."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .answers import ANSWERS, Event
from .refusals import Limit, Overage, Refusal, quota_headers, refusal_body
from .tools import Call, Run, Write, call_for
from .turn import Json, Turn, api_of, read_turn


class Hang:
    """Accept the request and never answer."""


Reply = str | Call | Write | Run | Refusal | Limit | Overage | Hang
Script = Callable[[Turn], Reply]


def steps(*replies: Reply) -> Script:
    """One reply after each tool result; the last one from then on."""
    return lambda turn: replies[min(turn.step, len(replies) - 1)]


class ModelMock(ThreadingHTTPServer):
    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.started_at = int(time.time())
        self.turns: list[Turn] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ModelMock

    def log_message(self, format: str, *args: Any) -> None:
        """Tests look at `turns` instead."""

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # The CLI was stopped, or dropped an idle connection.
            super().handle()

    def do_POST(self) -> None:
        path, raw = self.path.partition("?")[0], self.read_body()
        api = api_of(path)
        if api is None:
            self.send_json(404, {"error": {"message": "the mock does not serve this path"}}, None)
            return
        body = json.loads(raw)
        turn = read_turn(body)
        self.server.turns.append(turn)
        reply = self.server.script(turn)

        if isinstance(reply, Hang):
            self.rfile.read()  # Returns once the client hangs up.
            self.close_connection = True
        elif isinstance(reply, Refusal | Limit):
            self.send_json(*refusal_body(api, reply), reply)
        else:
            in_path = re.search(r"/models/([^:]+):", path)
            model = in_path[1] if in_path else body["model"]
            said = reply.answer if isinstance(reply, Overage) else reply
            whole, events = ANSWERS[api](model, said if isinstance(said, str) else call_for(said, turn))
            if body.get("stream") or path.endswith(":streamGenerateContent"):
                self.send(200, "text/event-stream", "".join(map(event_text, events)), reply)
            else:
                self.send_json(200, whole, reply)

    def read_body(self) -> bytes:
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def send_json(self, status: int, body: Json, reply: Reply | None) -> None:
        self.send(status, "application/json", json.dumps(body), reply)

    def send(self, status: int, content_type: str, text: str, reply: Reply | None) -> None:
        payload = text.encode()
        headers = quota_headers(reply, self.server.started_at)
        headers |= {"content-type": content_type, "content-length": str(len(payload))}
        if status != 200:
            headers["retry-after-ms"] = "10"  # opencode would back off for over a minute.
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)


def event_text(event: Event) -> str:
    name, data = event
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
