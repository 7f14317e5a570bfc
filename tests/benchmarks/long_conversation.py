"""2,000 prompts in one conversation with Claude Code's hooks: what still comes, and what a hook then costs.

Each prompt names one note. Meanwhile someone else saves, pins and deletes. The hooks are answered in
this process, and the first and the last ones again as whole processes, for their time.
"""

import io
import json
import os
import random
import subprocess
from statistics import median
from unittest import mock

from glmem.agent.hooks.client import named
from glmem.agent.hooks.hook import answer
from glmem.agent.hooks.install import hook_command
from glmem.agent.state import StateFile
from glmem.search.recall import Recall
from glmem.text.tokens import estimate_tokens
from tests.benchmarks.harness import Figure, milliseconds
from tests.support.stores import stamped, write

PROMPTS = 2000
EDIT_EVERY = 20
TIMED = 21
CLIENT = named("claude-code")


class LongConversation:
    def __init__(self, site):
        self._site, self._transcript, self._prompts = site, site.home / "chat.jsonl", 0

    def _input(self, event, session, **fields):
        given = {"hook_event_name": event, "session_id": session, "cwd": str(self._site.project)}
        return json.dumps(given | {"transcript_path": str(self._transcript)} | fields).encode()

    def start(self, session):
        for part in range(CLIENT.hooks[0].parts):
            answer(CLIENT, self._input("SessionStart", session), part, io.StringIO())

    def _typed(self, session, prompt):
        """The hook's input. The prompt before it is in the transcript by then."""
        before, self._prompts = self._prompts, self._prompts + 1
        line = {"type": "user", "promptId": str(before), "uuid": str(before)}
        with self._transcript.open("a") as file:
            line |= {"parentUuid": str(before - 1), "message": {"content": "word " * 2000}}
            print(json.dumps(line, separators=(",", ":")), file=file)
        return self._input("UserPromptSubmit", session, prompt=prompt, prompt_id=str(self._prompts))

    def told(self, session, prompt):
        answer(CLIENT, self._typed(session, prompt), 0, out := io.StringIO())
        reply = json.loads(out.getvalue() or "{}")
        return reply.get("hookSpecificOutput", {}).get("additionalContext", "")

    def hook_ms(self, session, prompt):
        given, command = self._typed(session, prompt), hook_command(CLIENT)
        return milliseconds(lambda: subprocess.run(command, input=given, capture_output=True))


def measure(site):
    with mock.patch.dict(os.environ, site.env, clear=True), site.memory() as memory:
        return _measure(site, memory)


def _measure(site, memory):
    dice = random.Random(0)
    jobs = [
        [("".join(dice.choices("bcdfgklmnprstaeiou", k=8))) for _ in range(3)]
        for _ in range(PROMPTS + TIMED)
    ]
    notes = [f"The {a} {b} job needs {c} first, as the outage showed." for a, b, c in jobs]
    for at in range(0, len(notes), 100):
        write(site.root / f"notes/jobs-{at}.md", stamped(*notes[at : at + 100]))
    with Recall(memory) as recall:
        recall.sync()
    entries = {entry.text: entry for entry in memory.entries()}
    prompts = ["restart the {} {} job with {}".format(*job) for job in jobs]
    talk = LongConversation(site)
    talk.start("long")
    recalled, urgent, tokens = [], [], 0
    for number, prompt in enumerate(prompts[:PROMPTS]):
        due = []
        if number % EDIT_EVERY == EDIT_EVERY - 1:
            memory.add(f"Someone else noted fact {number}.")
            due.append(memory.add(f"Someone else pinned rule {number}.", pinned=True).text)
            memory.delete(gone := entries[notes[number - 1]])
            due.append(gone.id)
        text = talk.told("long", prompt)
        recalled.append(notes[number] in text)
        urgent += (expected in text for expected in due)
        tokens += estimate_tokens(text)
    talk.start("short")
    # In turns, so that a change in the machine's load falls on both alike.
    rounds = [
        [talk.hook_ms(id, prompt) for id in ("long", "short")] for prompt in prompts[PROMPTS:]
    ]
    late, early = map(median, zip(*rounds, strict=True))
    state = StateFile(memory.dirs, CLIENT.name, "long").path.stat().st_size
    return [
        Figure("2,000 prompts: the best match came", 100 * sum(recalled) / PROMPTS, "%"),
        Figure("2,000 prompts: pins and withdrawals came", 100 * sum(urgent) / len(urgent), "%"),
        Figure("2,000 prompts: added to each", tokens / PROMPTS, "tokens"),
        Figure("2,000 prompts: the state file", state / 1000, "KB"),
        Figure("2,000 prompts: a hook, against a new conversation's", late, baseline=early),
    ]
