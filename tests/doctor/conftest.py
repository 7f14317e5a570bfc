import os
import shutil

import pytest

from glmem.agent.pi.install import extension_path, install


@pytest.fixture(autouse=True)
def no_agent_on_path(monkeypatch):
    """The developer's own agents stay out of it."""
    folders = os.environ["PATH"].split(os.pathsep)
    agents = ("pi", "claude", "codex", "gemini")
    kept = (f for f in folders if not any(shutil.which(agent, path=f) for agent in agents))
    monkeypatch.setenv("PATH", os.pathsep.join(kept))


@pytest.fixture
def extension(memory):
    install(memory)
    return extension_path()
