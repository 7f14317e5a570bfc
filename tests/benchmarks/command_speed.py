"""What a shell command that no entry names waits for: the whole hook process, and pi's `tool_call`."""

import json
import os
import subprocess
import sys
import time
from statistics import median

from glmem.agent.hooks.client import named
from glmem.agent.hooks.install import hook_command
from tests.benchmarks.harness import Figure, milliseconds
from tests.support import pi
from tests.support.pi_rig import PiRig

LINE = "cd . && git status --short | tail -5"
RULES = ("git push --force", "npm publish", "terraform apply", "cd /srv")
RUNS = 31
# Loads glmem's extension, and writes down how long its handler takes for each call.
TIMER = """
const fs = require("node:fs");
const timed = (handle) => async (...given) => {
  const start = performance.now();
  const result = await handle(...given);
  fs.appendFileSync(process.env.TIMES, `${performance.now() - start}\\n`);
  return result;
};
module.exports = (pi) =>
  require(process.env.EXTENSION)({ ...pi, on: (name, f) => pi.on(name, name === "tool_call" ? timed(f) : f) });
"""


def in_a_hook(site):
    # Without GLMEM_HOME, as people run it: finding the user's folders is much of the time.
    env = {name: value for name, value in site.env.items() if name != "GLMEM_HOME"}

    def run(command, event=""):
        given = {"hook_event_name": event, "session_id": "one", "cwd": str(site.project)}
        given = json.dumps(given | {"tool_name": "Bash", "tool_input": {"command": LINE}})
        done = subprocess.run(command, input=given, env=env, capture_output=True, text=True)
        assert not done.stderr, done.stderr

    hook, bare = hook_command(named("claude-code")), [sys.executable, "-c", "pass"]
    run(hook, "SessionStart")
    # In turns, so that a change in the machine's load falls on both alike.
    rounds = [
        (milliseconds(lambda: run(hook, "PreToolUse")), milliseconds(lambda: run(bare)))
        for _ in range(RUNS)
    ]
    ours, python = map(median, zip(*rounds, strict=True))
    return Figure("A command's hook, against `python -c pass`", ours, baseline=python, target=5)


def in_pi(site):
    os.environ["PI_BIN"] = pi.install_pi(pi.VERSIONS[0])
    install = [sys.executable, "-m", "glmem", "install", "pi"]
    subprocess.run(install, env=site.env, check=True, capture_output=True)
    (timer := site.home / "timer.js").write_text(TIMER)
    env = {
        "PATH": pi.search_path(),
        "GLMEM_HOME": str(site.home),
        "EXTENSION": str(site.home / ".pi/agent/extensions/glmem.js"),
        "TIMES": str(times := site.home / "times"),
    }
    with PiRig(site.home, site.project, ["--no-extensions", "-e", str(timer)], env) as rig:
        assert "memory_save" in rig.say("Hello.").tools
        time.sleep(5)  # For the index, which is built in the background.
        rig.say("Go on.", *[("bash", {"command": LINE})] * RUNS)
    return Figure("A command in pi", median(map(float, times.read_text().split())), target=5)


def measure(site):
    with site.memory() as memory:
        for command in RULES:
            memory.add(f"Ask before you run {command}.", before=command)
    return [in_a_hook(site), in_pi(site)]
