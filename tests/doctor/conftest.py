import os
import shutil

import pytest

from glmem.agent.pi.install import extension_path, install


@pytest.fixture(autouse=True)
def no_pi_on_path(monkeypatch):
    """The developer's own pi stays out of it."""
    folders = os.environ["PATH"].split(os.pathsep)
    monkeypatch.setenv(
        "PATH", os.pathsep.join(f for f in folders if not shutil.which("pi", path=f))
    )


@pytest.fixture
def extension(memory):
    install(memory)
    return extension_path()
