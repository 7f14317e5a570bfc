"""What a client waits for with each prompt: the whole hook process, beside the latest release's."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

import glmem
from tests.benchmarks.harness import Figure, make_site, milliseconds
from tests.released import stored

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
RUNS = 21


class Version:
    """One version's source, with a store of its own."""

    def __init__(self, source, site):
        self.source, self.site = source, site
        for note in NOTES:
            self.glmem("add", "--note", "gateway", note)
        self.glmem("search", "gateway")  # Builds the index.

    def run(self, module, *arguments, given=""):
        # With -m, the working folder comes first on the path.
        command = [sys.executable, "-E", "-m", module, *arguments]
        options = {"cwd": self.source, "env": self.site.env, "capture_output": True, "text": True}
        return subprocess.run(command, input=given, check=True, **options)

    def glmem(self, *arguments):
        self.run("glmem", "-C", str(self.site.project), *arguments)

    def hook_ms(self, event, session, prompt=None):
        given = {"hook_event_name": event, "session_id": str(session), "prompt": prompt}

        def call():
            text = json.dumps(given | {"cwd": str(self.site.project)})
            assert not (said := self.run("glmem.agent.hooks", "codex", given=text).stderr), said

        return milliseconds(call)

    def conversation_ms(self, session):
        start = self.hook_ms("SessionStart", session)
        prompt = self.hook_ms("UserPromptSubmit", session, PROMPTS[session % 3])
        self.glmem("add", f"Saved by someone else, number {session}.")
        return prompt, self.hook_ms("UserPromptSubmit", session, PROMPTS[session % 3 - 1]), start


def measure(site):
    folder = site.home.parent / "release"
    folder.mkdir()
    versions = (
        Version(Path(glmem.__file__).parents[1], site),
        Version(
            stored.source(stored.LATEST, folder), make_site(folder, site.entries, site.one_file)
        ),
    )
    # In turns, so that a change in the machine's load falls on both alike.
    rounds = [[version.conversation_ms(session) for version in versions] for session in range(RUNS)]
    ours, released = (map(median, zip(*runs, strict=True)) for runs in zip(*rounds, strict=True))
    targets = {
        "A prompt's hook": 1.15,
        "A prompt's hook, after someone else's save": None,
        "A conversation's first hook": None,
    }
    return [
        Figure(name, time, baseline=baseline, target=target)
        for (name, target), time, baseline in zip(targets.items(), ours, released, strict=True)
    ]
