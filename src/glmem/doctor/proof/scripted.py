"""A scripted model on loopback, and the real pi, Claude Code, Codex and Gemini CLI talking to it."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

from glmem.agent.hooks.client import named
from glmem.agent.hooks.config_edit import ConfigFile
from glmem.doctor.proof.children import ChildError, Json, Piped
from glmem.transcripts.reader import PI_FOLDER

# The server, which speaks each client's API.

Call = tuple[str, Json]
"""A tool's name and its arguments."""
ScriptStep = Call | list[Call] | str
"""A call, calls made at once in one reply, or text that is said before the next step's calls."""

_TOKENS = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
_PATHS = ("/chat/completions", "/messages", "/responses", "enerateContent")


class _ModelReply(NamedTuple):
    text: str
    calls: Sequence[Call] = ()


class ScriptedApi(ThreadingTCPServer):
    """Plays the `pending` steps of a script, and then gives `answer`. It keeps each request."""

    daemon_threads = True

    def __init__(self, script: Iterable[ScriptStep] = (), answer: str = "ok") -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[Json] = []
        self.pending, self.answer = list(script), answer
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def next_reply(self) -> _ModelReply:
        text = ""
        while self.pending:
            step = self.pending.pop(0)
            if isinstance(step, str):
                text += step
            else:
                # A script that has been through JSON has no tuples left to tell a call by.
                return _ModelReply(text, [step] if isinstance(step[0], str) else step)
        return _ModelReply(text or self.answer)

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def __exit__(self, *_: object) -> None:
        self.close()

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
        if not path.endswith(_PATHS):
            self.send_error(404)
            return
        api.requests.append(body)
        # A client's side requests, such as for a title, offer no tools and take no step.
        has_tools = body.get("tools") or "additional_tools" in json.dumps(body.get("input"))
        reply = api.next_reply() if has_tools else _ModelReply(api.answer)
        # A resumed conversation holds the ids of an earlier server's replies.
        reply_id = f"{id(api)}_{len(api.requests)}"
        if path.endswith("/chat/completions"):
            self._stream(_openai_chat(reply, reply_id), end="data: [DONE]\n\n")
        elif path.endswith("/responses"):
            self._stream(_openai_responses(reply, reply_id))
        elif path.endswith(":generateContent"):
            self._reply(_gemini(reply))
        elif path.endswith(":streamGenerateContent"):
            self._stream([_gemini(reply)])
        elif body.get("stream"):
            self._stream(_anthropic(reply, reply_id, body["model"]))
        else:
            message = next(_anthropic(reply, reply_id, body["model"]))["message"]
            content = [{"type": "text", "text": api.answer}]
            self._reply(message | {"content": content, "stop_reason": "end_turn"})

    def _reply(self, value: Json) -> None:
        self._send("application/json", json.dumps(value))

    def _stream(self, events: Iterable[Json], end: str = "") -> None:
        named = ((f"event: {e['type']}\n" if "type" in e else "", json.dumps(e)) for e in events)
        text = "".join(f"{name}data: {data}\n\n" for name, data in named)
        self._send("text/event-stream", text + end)

    def _send(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _openai_chat(reply: _ModelReply, id: str) -> Iterator[Json]:
    delta: Json = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        delta["tool_calls"] = [
            {"index": n, "id": f"c{id}_{n}", "type": "function"}
            | {"function": {"name": name, "arguments": json.dumps(arguments)}}
            for n, (name, arguments) in enumerate(reply.calls)
        ]
    finish = "tool_calls" if reply.calls else "stop"
    for choice in ({"delta": delta}, {"delta": {}, "finish_reason": finish}):
        yield {"id": f"r{id}", "model": "script", "choices": [{"index": 0, **choice}]}


def _anthropic(reply: _ModelReply, id: str, model: str) -> Iterator[Json]:
    blocks: list[tuple[Json, Json]] = []
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    for n, (name, arguments) in enumerate(reply.calls):
        use = {"type": "tool_use", "id": f"toolu_{id}_{n}", "name": name, "input": {}}
        blocks.append((use, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": _TOKENS}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = "tool_use" if reply.calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": _TOKENS}
    yield {"type": "message_stop"}


def _openai_responses(reply: _ModelReply, id: str) -> Iterator[Json]:
    """A tool in a namespace is written `namespace/name`. One that takes plain text has it in `input`."""
    items: list[Json] = []
    if reply.text:
        text = [{"type": "output_text", "text": reply.text}]
        items.append({"type": "message", "id": f"m{id}", "role": "assistant", "content": text})
    for n, (full_name, arguments) in enumerate(reply.calls):
        namespace, _, name = full_name.rpartition("/")
        item: Json = {"call_id": f"c{id}_{n}", "name": name}
        if list(arguments) == ["input"]:
            item |= {"type": "custom_tool_call", **arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(arguments)}
            item |= {"namespace": namespace} if namespace else {}
        items.append(item)
    yield {"type": "response.created", "response": {"id": f"r{id}"}}
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    yield {"type": "response.completed", "response": {"id": f"r{id}", "usage": _TOKENS}}


def _gemini(reply: _ModelReply) -> Json:
    parts: list[Json] = [{"text": reply.text}] if reply.text else []
    parts += [
        {"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls
    ]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "totalTokenCount": 11}
    return {"candidates": [candidate], "usageMetadata": usage}


# One prompt to the real Claude Code, Codex or Gemini CLI, answered by the scripted model.

Launch = tuple[list[str], dict[str, str]]


class Dialect(NamedTuple):
    launch: Callable[[str, Path], Launch]
    """From the model's address and the home: its arguments up to the prompt, and its variables."""
    memory_tool: str
    """What comes before the name of one of glmem's tools."""
    prompt_flag: tuple[str, ...] = ()


def _claude_code(url: str, _: Path) -> Launch:
    off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "unused"}
    return ["-p"], env | dict.fromkeys((*off, "DISABLE_ERROR_REPORTING"), "1")


def _codex(url: str, _: Path) -> Launch:
    provider = f'{{name="rig", base_url="{url}/v1", env_key="RIG_KEY", wire_api="responses"}}'
    off = ("analytics.enabled", "feedback.enabled", "features.plugins", "features.apps")
    settings = ['model_provider="rig"', f"model_providers.rig={provider}"]
    settings += [f"{name}=false" for name in (*off, "check_for_update_on_startup")]
    # Nobody is there to approve the hooks, and the temporary home has none but glmem's.
    flags = ["--dangerously-bypass-hook-trust", "--skip-git-repo-check"]
    return ["exec", *flags, *(f"--config={setting}" for setting in settings)], {"RIG_KEY": "unused"}


def _gemini_setup(url: str, home: Path) -> Launch:
    settings = ConfigFile(named("gemini").paths(home, None)[0])
    settings.set(("security", "auth", "selectedType"), "gemini-api-key")
    for key in ("privacy.usageStatisticsEnabled", "telemetry.enabled", "general.enableAutoUpdate"):
        settings.set(tuple(key.split(".")), False)
    settings.save()
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "unused"}
    env |= dict.fromkeys(("GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"), "true")
    return ["--model=gemini-2.5-flash"], env


DIALECTS = {
    "claude-code": Dialect(_claude_code, "mcp__glmem__"),
    "codex": Dialect(_codex, "mcp__glmem/"),
    "gemini": Dialect(_gemini_setup, "mcp_glmem_", ("-p",)),
}


def run_client(
    name: str,
    program: str,
    prompt: str,
    script: Sequence[ScriptStep],
    cwd: Path,
    env: Mapping[str, str],
    arguments: Sequence[str] = (),
) -> list[Json]:
    """Gives the model's requests. `env` must have a temporary HOME."""
    with ScriptedApi(script) as api:
        options, variables = DIALECTS[name].launch(api.url, Path(env["HOME"]))
        # Whatever else it would fetch goes to the scripted model, which refuses it.
        closed = {"HTTPS_PROXY": api.url, "NO_PROXY": "127.0.0.1"}
        command = [program, *options, *arguments, *DIALECTS[name].prompt_flag, prompt]
        with Piped(command, cwd, {**env, **closed, **variables}, group=True) as running:
            running.finish()
        if not api.requests:
            raise ChildError(f"{Path(program).name} did not reach the scripted model on loopback")
        return api.requests


def request_text(request: object) -> str:
    """All that a request tells the model."""

    def strings(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from strings(item)

    return "\n".join(strings(request))


# The real pi, talking to a scripted model on loopback: no API key, no network and no cost.


def message_text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def _declare_model(url: str, agent_folder: Path) -> None:
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "unused",
        "models": [{"id": "script", "contextWindow": 10_000_000}],
    }
    agent_folder.mkdir(parents=True, exist_ok=True)
    (agent_folder / "models.json").write_text(json.dumps({"providers": {"rig": provider}}))


class ScriptedPi(Piped):
    """One pi in RPC mode. It writes `models.json`, so `env` must give it a home of its own."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self.model, self.env = ScriptedApi(), {"PI_OFFLINE": "1", **env}
        try:
            folder = env.get(PI_FOLDER.variable) or Path(env["HOME"], PI_FOLDER.usual)
            _declare_model(self.model.url, Path(folder))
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

    def prompt(self, text: str, *script: ScriptStep) -> list[Json]:
        """The model plays `script`, then stops. Gives the requests that it got."""
        first = len(self.model.requests)
        self.model.pending = list(script)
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
