"""The real pi, talking to a scripted model on loopback: no API key, no network and no cost."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping, Sequence
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from glmem.doctor.proof.piped import ChildError, Json, Piped

Call = tuple[str, Json]


def message_text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


class ScriptedModel(ThreadingTCPServer):
    """Speaks OpenAI's chat API. It makes the `pending` calls, one a reply, and keeps each request."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Completions)
        self.requests: list[Json] = []
        self.pending: list[Call] = []
        self.answer = "ok"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def declare(self, agent_folder: Path) -> None:
        provider = {
            "baseUrl": f"http://127.0.0.1:{self.server_address[1]}/v1",
            "api": "openai-completions",
            "apiKey": "unused",
            "models": [{"id": "script", "contextWindow": 10_000_000}],
        }
        agent_folder.mkdir(parents=True, exist_ok=True)
        (agent_folder / "models.json").write_text(json.dumps({"providers": {"rig": provider}}))

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Completions(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        model = self.server
        model.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        delta: Json = {"role": "assistant", "content": model.answer}
        finish = "stop"
        if model.pending:
            name, arguments = model.pending.pop(0)
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"c{len(model.requests)}", "type": "function"}
            delta = {"role": "assistant", "tool_calls": [call | {"function": function}]}
            finish = "tool_calls"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for choice in ({"delta": delta}, {"delta": {}, "finish_reason": finish}):
            chunk = {"id": "r", "model": "script", "choices": [{"index": 0} | choice]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


class ScriptedPi(Piped):
    """One pi in RPC mode. It writes `models.json`, so `env` must give it a home of its own."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self.model, self.env = ScriptedModel(), {"PI_OFFLINE": "1", **env}
        try:
            self.model.declare(
                Path(env.get("PI_CODING_AGENT_DIR") or Path(env["HOME"], ".pi", "agent"))
            )
            program, *arguments = command
            super().__init__(
                [program, "--mode", "rpc", "--model", "rig/script", *arguments],
                cwd,
                self.env,
                group=True,
            )
        except BaseException:
            self.model.close()
            raise
        try:
            self.command("get_state")  # pi has read models.json, so another may now replace it.
        except BaseException:
            self.close()
            raise

    def command(self, kind: str, **fields: Any) -> Json:
        """Send one RPC command, such as `compact`, and give pi's response."""
        self.send({"type": kind, **fields})
        return self.wait_for("type", "response")

    def prompt(self, text: str, *calls: Call) -> list[Json]:
        """The model makes `calls` one after another, then stops. Gives the requests that it got."""
        first = len(self.model.requests)
        self.model.pending = list(calls)
        response = self.command("prompt", message=text, streamingBehavior="followUp")
        if not response["success"]:
            raise ChildError(f"pi refused the prompt: {response['error']}")
        self.wait_for("type", "agent_end")
        if len(self.model.requests) == first:
            raise ChildError("pi did not reach the scripted model on loopback")
        return self.model.requests[first:]

    def close(self) -> None:
        super().close()
        self.model.close()
