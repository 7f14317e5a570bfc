"""A scripted model on loopback that speaks the APIs of Claude Code, Codex and Gemini CLI."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from glmem.doctor.proof.piped import Json
from glmem.doctor.proof.scripted_pi import Call

_TOKENS = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}


class ScriptedApi(ThreadingTCPServer):
    """Makes `calls`, one a reply, and then gives `answer`. It keeps each request."""

    daemon_threads = True

    def __init__(self, calls: Iterable[Call], answer: str = "ok") -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[Json] = []
        self.pending, self.answer = list(calls), answer
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A client hangs up on requests that it no longer needs."""


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedApi

    def do_POST(self) -> None:
        api, path = self.server, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if path.endswith(("count_tokens", ":countTokens")):
            self._reply({"input_tokens": 10, "totalTokens": 10})
            return
        if not path.endswith(("/messages", "/responses", "enerateContent")):
            self.send_error(404)
            return
        api.requests.append(body)
        # A client's side requests, such as for a title, offer no tools.
        has_tools = body.get("tools") or "additional_tools" in json.dumps(body.get("input"))
        call, number = api.pending.pop(0) if api.pending and has_tools else None, len(api.requests)
        if path.endswith("/responses"):
            self._stream(_openai(call, f"{id(api)}-{number}", api.answer))
        elif path.endswith(":generateContent"):
            self._reply(_gemini(call))
        elif path.endswith(":streamGenerateContent"):
            self._stream([_gemini(call)])
        elif body.get("stream"):
            self._stream(_anthropic(call, f"{id(api)}_{number}", body["model"], api.answer))
        else:
            message = _anthropic(None, str(number), body["model"], api.answer)[0]["message"]
            content = [{"type": "text", "text": api.answer}]
            self._reply(message | {"content": content, "stop_reason": "end_turn"})

    def _reply(self, value: Json) -> None:
        self._send("application/json", json.dumps(value))

    def _stream(self, events: Iterable[Json]) -> None:
        named = ((f"event: {e['type']}\n" if "type" in e else "", json.dumps(e)) for e in events)
        self._send("text/event-stream", "".join(f"{name}data: {data}\n\n" for name, data in named))

    def _send(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _anthropic(call: Call | None, id: str, model: str, answer: str) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta, stop = {"type": "text_delta", "text": answer}, "end_turn"
    if call:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": call[0], "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}, "tool_use"
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": model}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": _TOKENS}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": _TOKENS},
        {"type": "message_stop"},
    ]


def _openai(call: Call | None, id: str, answer: str) -> list[Json]:
    """A tool in a namespace is written `namespace/name`. One that takes plain text has it in `input`."""
    text = [{"type": "output_text", "text": answer}]
    item: Json = {"type": "message", "id": f"m{id}", "role": "assistant", "content": text}
    if call:
        namespace, _, name = call[0].rpartition("/")
        item = {"type": "function_call", "call_id": f"c{id}", "name": name}
        item |= {"arguments": json.dumps(call[1])} | ({"namespace": namespace} if namespace else {})
        if list(call[1]) == ["input"]:
            item = {"type": "custom_tool_call", "call_id": f"c{id}", "name": name} | call[1]
    return [
        {"type": "response.created", "response": {"id": f"r{id}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{id}", "usage": _TOKENS}},
    ]


def _gemini(call: Call | None) -> Json:
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "ok"}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "totalTokenCount": 11}
    return {"candidates": [candidate], "usageMetadata": usage}
