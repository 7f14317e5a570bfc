"""What a client waits for with each prompt: the whole hook process, against `import typer`."""

import json
import subprocess
import sys
from itertools import cycle
from statistics import median

from glmem.agent.hooks.client import named
from glmem.agent.hooks.install import hook_command
from glmem.search.recall import Recall
from tests.benchmarks.harness import Figure, milliseconds

PROMPTS = (
    "Why does the billing test fail after the migration?",
    "Rotate the signing certificate of the staging gateway.",
    "스테이징 게이트웨이의 서명 인증서를 교체해 줘.",
)
NOTES = (
    "To rotate the signing certificate of the staging gateway, drain it first.",
    "스테이징 게이트웨이의 서명 인증서를 교체하기 전에 트래픽을 먼저 뺀다.",
)
"""The first prompt recalls nothing, and each of the others one of these."""
RUNS = 15


def measure(site):
    hook, prompts = hook_command(named("codex")), cycle(PROMPTS)

    def run(command, **given):
        done = subprocess.run(
            command, input=json.dumps(given).encode(), env=site.env, capture_output=True, check=True
        )
        assert not done.stderr, done.stderr

    def call(event, session, **given):
        given |= {"hook_event_name": event, "session_id": str(session), "cwd": str(site.project)}
        return milliseconds(lambda: run(hook, **given))

    with site.memory() as memory, Recall(memory) as recall:
        for note in NOTES:
            memory.add(note, file="notes/gateway.md")
        recall.sync()
        # In turns, so that a change in the machine's load falls on all alike.
        rounds = []
        for session in range(RUNS):
            start = call("SessionStart", session)
            prompt = call("UserPromptSubmit", session, prompt=next(prompts))
            memory.add(f"Saved by another agent, number {session}.")
            news = call("UserPromptSubmit", session, prompt=next(prompts))
            typer = milliseconds(lambda: run([sys.executable, "-E", "-c", "import typer"]))
            rounds.append((start, prompt, news, typer))
    start, prompt, news, typer = map(median, zip(*rounds, strict=True))
    target = 2 if site.entries <= 10_000 else None
    return [
        Figure("A prompt's hook, against `import typer`", prompt, baseline=typer, target=target),
        Figure("The same, after another agent's save", news, baseline=typer, target=target),
        Figure("A session's first hook", start),
    ]
