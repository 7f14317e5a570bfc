"""One prompt to the real Claude Code, Codex or Gemini CLI, answered by the scripted model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from glmem.agent.hooks.client import named
from glmem.agent.hooks.setup.config_file import ConfigFile
from glmem.doctor.proof.piped import ChildError, Json, Piped
from glmem.doctor.proof.scripted_api import ScriptedApi, ScriptStep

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


def _gemini(url: str, home: Path) -> Launch:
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
    "gemini": Dialect(_gemini, "mcp_glmem_", ("-p",)),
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
