import os
import shutil
import subprocess

import pytest

from glmem.agent.install import extension_path, install

_GIT = shutil.which("git")


@pytest.fixture(autouse=True)
def no_pi_on_path(monkeypatch):
    """The developer's own pi stays out of it, and so does their git configuration."""
    folders = os.environ["PATH"].split(os.pathsep)
    monkeypatch.setenv(
        "PATH", os.pathsep.join(f for f in folders if not shutil.which("pi", path=f))
    )
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)


@pytest.fixture
def extension(memory):
    install(memory)
    return extension_path()


@pytest.fixture
def git(project):
    if not _GIT:
        pytest.skip("needs git")

    def run(*arguments, check=True):
        who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        return subprocess.run(
            [_GIT, *who, *arguments], cwd=project, check=check, capture_output=True
        )

    run("init")
    return run
