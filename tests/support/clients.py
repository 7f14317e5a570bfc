"""The real Claude Code, Codex and Gemini CLI, each prompt in a network namespace with only loopback.

They take 800 MB, so tests do not fetch them: python -m tests.support.clients
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from glmem.agent.hooks.client import NAMES, named
from glmem.agent.hooks.install import Setup
from glmem.doctor.proof.scripted import DIALECTS, request_text
from glmem.store.disk.locations import Dirs
from tests.support import offline, pi

PACKAGES = {
    "claude-code": ("2.1.358", "@anthropic-ai/claude-code"),
    "codex": ("0.177.3", "@openai/codex"),
    "gemini": ("0.72.0", "@google/gemini-cli"),
}
_RESUME = {"claude-code": ["--continue"], "codex": ["resume", "--last"], "gemini": ["-r", "latest"]}
# The model has to listen in the client's namespace, so both are started from inside it.
_INSIDE = (
    "import json, sys; from glmem.doctor.proof.scripted import run_client\n"
    "json.dump(run_client(*json.load(sys.stdin)), sys.stdout)"
)


def set_up(name):
    setup = Setup(named(name), Dirs.default())
    setup.install()
    setup.save()
    return setup


def program_of(name):
    program = pi.installed_program(name, PACKAGES[name][0], named(name).program)
    if not program:
        pi.unavailable(f"{name} is not installed: run `python -m tests.support.clients`.")
    if not offline.wrapper():
        pi.unavailable(
            "The clients run only in a network namespace, and `unshare` gives none here."
        )
    return program


class RealClient:
    def __init__(self, name, home):
        self.name, self.program, self._dialect = name, program_of(name), DIALECTS[name]
        self.env = {"PATH": pi.search_path(), "HOME": str(home), "NODE_COMPILE_CACHE": pi.COMPILED}
        (home / ".codex").mkdir(exist_ok=True)

    def say(self, prompt, *script, resume=False, options=()):
        """The model plays `script`: see `ScriptStep`. Gives the text of each request that it got."""
        arguments = [*options, *(_RESUME[self.name] if resume else ())]
        given = [self.name, self.program, prompt, script, str(Path.cwd()), self.env, arguments]
        done = subprocess.run(
            [*offline.wrapper(), sys.executable, "-c", _INSIDE],
            input=json.dumps(given),
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return [request_text(request) for request in json.loads(done.stdout)]

    def memory_call(self, tool, **arguments):
        return self._dialect.memory_tool + tool, arguments

    def reading(self, path):
        if self.name == "codex":
            return self.running(f"cat {path.name}")
        return "Read" if self.name == "claude-code" else "read_file", {"file_path": str(path)}

    def running(self, command):
        return {
            "claude-code": ("Bash", {"command": command}),
            "codex": ("exec_command", {"cmd": command}),
            "gemini": ("run_shell_command", {"command": command}),
        }[self.name]


@pytest.fixture(params=NAMES)
def real_client(request, home, project):
    """Each client in turn, not yet set up."""
    return RealClient(request.param, home)


if __name__ == "__main__":
    pi.search_path()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: pi.install_package(name, *PACKAGES[name]), NAMES))
