"""The real pi, talking to a scripted model on loopback: no API key, no network and no cost."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from glmem.doctor.proof.piped import ChildError, Json, Piped
from glmem.doctor.proof.scripted_api import ScriptedApi, ScriptStep
from glmem.transcripts.reader import PI_FOLDER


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
