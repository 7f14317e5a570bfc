"""A hook's command for Windows, given to each real shell that a client may pick there."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import venv
from unittest import mock

import pytest

from glmem.agent.hooks.client import named
from glmem.agent.hooks.install import hook_command, hook_group
from tests.support.stores import posix_only, write

FOLDERS = ["kim", "Kim Example", "O'Example", "김　예시 (2)", "R&D;a,b", "it's $HOME `x “y”"]
SHELLS = {"bash": ["-c"], "pwsh": ["-NoProfile", "-NonInteractive", "-Command"]}


def line_for(python, monkeypatch):
    client = named("gemini")
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("GLMEM_HOME", str(python.parent))
    with mock.patch("sys.platform", "win32"):
        return hook_group(client, client.hooks[0])["hooks"][0]["command"], hook_command(client)


@posix_only
@pytest.mark.parametrize("shell", SHELLS)
def test_the_program_gets_its_arguments_whatever_the_users_folder_is_called(
    home, monkeypatch, shell
):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    lines, wanted = [], []
    for folder in FOLDERS:
        python = write(home / folder / "python.exe", '#!/bin/sh\nprintf "%s\\n" "$0" "$@"\n')
        python.chmod(0o700)
        line, words = line_for(python, monkeypatch)
        assert shlex.split(line) == words  # As `doctor` reads it.
        lines.append(line)
        wanted += words
    said = subprocess.check_output([shell, *SHELLS[shell], "\n".join(lines)], encoding="utf-8")
    assert said.splitlines() == wanted


@pytest.mark.skipif(os.name != "nt", reason="needs cmd")
@pytest.mark.parametrize("folder", ["Kim Example", "O'Example"])
def test_cmd_runs_the_hook_from_a_venv(memory, home, monkeypatch, folder):
    memory.add("배포는 금요일에 하지 않는다.")
    venv.create(home / folder, system_site_packages=True)
    line, _ = line_for(home / folder / "Scripts" / "python.exe", monkeypatch)
    given = {"session_id": "a", "cwd": str(memory.project), "hook_event_name": "BeforeAgent"}
    said = subprocess.check_output(line, shell=True, input=json.dumps(given).encode())
    assert "금요일" in json.loads(said)["hookSpecificOutput"]["additionalContext"]
