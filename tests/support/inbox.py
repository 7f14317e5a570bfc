"""A scripted model command, and conversations for it to read."""

import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from glmem.store.settings.user import set_option
from tests.support.stores import write

# Each call takes the next reply, and the last is given again.
_SCRIPT = """import os, sys
os.chdir(os.path.dirname(__file__))
n = sum(name.startswith("prompt-") for name in os.listdir())
open(f"prompt-{n}", "wb").write(sys.stdin.buffer.read())
sys.stdout.buffer.write(open(f"reply-{n}" if os.path.exists(f"reply-{n}") else "reply", "rb").read())
"""
NOTHING = {"proposals": []}


class Model:
    def __init__(self, dirs, folder):
        self._dirs, self.folder = dirs, folder
        self.replies(NOTHING)

    def runs(self, script):
        if not shutil.which("sh"):
            pytest.skip("needs sh")
        self._set("sh", write(self.folder / "the model.sh", script))

    def _set(self, *words):
        set_option(self._dirs, "model_command", shlex.join(map(str, words)))

    def replies(self, *replies):
        """For the next calls, in order. What is not a string is sent as JSON."""
        self._set(sys.executable, "-IS", write(self.folder / "the model.py", _SCRIPT))
        texts = [reply if isinstance(reply, str) else json.dumps(reply) for reply in replies]
        for number, text in enumerate(texts, len(self.prompts)):
            write(self.folder / f"reply-{number}", text)
        write(self.folder / "reply", texts[-1])

    def proposes(self, *proposals, **rest):
        self.replies({"proposals": list(proposals), **rest})

    @property
    def prompts(self):
        count = len(list(self.folder.glob("prompt-*")))
        return [(self.folder / f"prompt-{number}").read_text("utf-8") for number in range(count)]


@pytest.fixture
def model(memory, tmp_path):
    return Model(memory.dirs, Path(tempfile.mkdtemp(dir=tmp_path)))


def lesson(text, quote, **fields):
    return {"text": text, "quote": quote, "reason": "It will matter again.", **fields}


def change(action, *ids, **fields):
    return {"action": action, "ids": ids, "reason": "The file says so.", **fields}


def append_lines(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def said(role, content, timestamp="2026-06-21T09:00:00Z"):
    return {
        "type": "message",
        "timestamp": timestamp,
        "message": {"role": role, "content": content},
    }


def converse(*texts, id="one", cwd=None, **header):
    """Begin or continue a pi session, in which the user and the assistant take turns."""
    path = Path.home() / f".pi/agent/sessions/--shop--/2026_{id}.jsonl"
    if not path.exists():
        append_lines(path, {"type": "session", "id": id, "cwd": str(cwd or Path.cwd()), **header})
    turns = (said("assistant" if n % 2 else "user", text) for n, text in enumerate(texts))
    return append_lines(path, *turns)
