import contextlib
import json
import os
import subprocess
import sys

import pytest

from tests.released import stored

_EVALUATOR = """
import json, sys
from glmem import GlmemError, Memory
memory = Memory()
for line in sys.stdin:
    try:
        answer = {"value": eval(line)}
    except GlmemError as error:
        answer = {"error": str(error)}
    print(json.dumps(answer | {"warnings": memory.take_warnings()}, default=str), flush=True)
"""


@pytest.fixture
def release():
    return stored.LATEST


@pytest.fixture
def project(release, home, monkeypatch):
    """The project that the release left behind, in place of an empty one."""
    for name, value in stored.environment(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project := stored.unpack(release, home))
    return project


@pytest.fixture
def start_release(release, project, tmp_path):
    """Starts the release's own code. Gives a function that evaluates an expression in that process."""
    env = os.environ | {"PYTHONPATH": str(stored.source(release, tmp_path))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    def start():
        command = [sys.executable, "-c", _EVALUATOR]
        child = children.enter_context(subprocess.Popen(command, env=env, text=True, **pipes))

        def evaluate(expression):
            print(expression, file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        return evaluate

    with contextlib.ExitStack() as children:
        yield start
