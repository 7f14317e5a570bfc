"""The Python processes that glmem starts."""

import re
import subprocess
from pathlib import Path

import glmem
from glmem.store.disk.processes import python_command
from tests.support.stores import write


def test_a_child_imports_no_file_of_the_project(memory, project, monkeypatch):
    memory.add("The worker reads from the shared broker.")
    for name in ("sqlite3.py", "glmem/__init__.py"):
        write(project / name, "raise SystemExit('shadowed')")
    monkeypatch.setenv("PYTHONPATH", str(project))
    listed = subprocess.check_output(python_command("glmem", "history"), cwd=project)
    assert b"shared broker" in listed


def test_every_child_is_started_by_the_one_command():
    sources = Path(glmem.__file__).parent.rglob("*.py")
    starts = [p for p in sources if re.search(r"[\[(]sys\.executable,", p.read_text("utf-8"))]
    assert len(starts) == 1, starts
