"""Every test gets a home folder of its own, and most get a project in it."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from glmem.store.creation import init_project
from glmem.store.memory import Memory
from glmem.store.model import Actor, Who

pytest_plugins = [
    "tests.support.git",
    "tests.support.pi",
    "tests.support.pi_probes",
    "tests.support.clients",
    "tests.support.tools",
    "tests.support.inbox",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=3000)
settings.load_profile("seeded")

SESSION = "019ee9a1-7c2e-7d11-b0a4-5f3c2d1e0a99"
_INHERITED = ("GLMEM_", "XDG_", "PI_CODING_", "PI_MEMORY_", "CLAUDE_", "CODEX_", "GEMINI_", "GIT_")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for name in list(os.environ):
        if name.startswith(_INHERITED) or name in ("VISUAL", "EDITOR", "NO_COLOR", "HF_HOME"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    if sys.platform == "win32":  # There, the user's folders do not follow the home folder.
        monkeypatch.setenv("GLMEM_HOME", str(home / "glmem"))
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def project(home, monkeypatch):
    project = home / "code" / "shop"
    project.mkdir(parents=True)
    init_project(project)
    monkeypatch.chdir(project)
    return project


@pytest.fixture
def root(project):
    """The project's store."""
    return project / ".pi-gl-mem"


@pytest.fixture
def memory(project):
    """The project's memory, as the person changes it."""
    with Memory(project) as memory:
        yield memory


@pytest.fixture
def agent(memory):
    """The same memory, as a pi session changes it."""
    return memory.acting_as(Actor(Who.AGENT, "pi", SESSION))


@pytest.fixture
def glmem():
    """Runs the real command in the working directory."""

    def run(*arguments, status=0, input="", env=None, cwd=None):
        done = subprocess.run(
            [sys.executable, "-m", "glmem", *map(str, arguments)],
            input=input,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | (env or {}),
            cwd=cwd or Path.cwd(),
            timeout=120,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def seoul(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("needs a time zone that can be set")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "KST-9")
        time.tzset()
        yield
    time.tzset()
