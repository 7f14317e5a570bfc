"""Ways to see what glmem's extension and its child do inside a running pi."""

import json
import os
import subprocess
import sys
import time

import pytest

from glmem.agent.pi.install import extension_path, install
from glmem.store.memory import Memory
from glmem.store.presence import attached

uses_both_versions = pytest.mark.usefixtures("pi_bin")
uses_newest = pytest.mark.usefixtures("newest_pi")


@pytest.fixture
def installed(home):
    with Memory(home) as memory:
        install(memory)


def save(text):
    return "write_local_memory", {"target": "long_term", "content": text}


def notices(rig):
    return [event["message"] for event in rig.events if event.get("method") == "notify"]


def footer(rig):
    return [event["statusText"] for event in rig.events if event.get("method") == "setStatus"][-1]


def child(memory):
    until(lambda: attached(memory.dirs))
    (agent,) = attached(memory.dirs)
    return agent.pid


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] in (b"", b"Z")


def in_print_mode(rig, prompt="hi"):
    """The output of another pi, which uses the model of `rig`."""
    command = [os.environ["PI_BIN"], "--model", "rig/script", "-p", prompt]
    done = subprocess.run(
        command, env=rig.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
    )
    return done.stdout, done.stderr


def rebind(python):
    path = extension_path()
    path.write_text(path.read_text().replace(json.dumps(sys.executable), json.dumps(str(python))))
