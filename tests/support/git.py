"""The real git, run in the project."""

import shutil
import subprocess

import pytest

_GIT = shutil.which("git")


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
