"""Running git, for what its files cannot do: setting a key, and reading objects and history."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from glmem.store.errors import FileError, file_error

_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def run_git(
    folder: Path, *arguments: str | Path, given: bytes = b"", seconds: float | None = None
) -> bytes:
    """What git prints. Raises FileError if it complains.

    A repository's configuration can name commands, so this is only for plumbing that runs none.
    """
    git = shutil.which("git")
    # On Windows `which` looks in the working directory first, which may be a stranger's.
    if not (git and Path(git).is_absolute()):
        raise FileError("git is not on PATH.")
    env = {name: value for name, value in os.environ.items() if name not in _ANOTHER_REPOSITORY}
    try:
        done = subprocess.run(
            [git, "--literal-pathspecs", "-c", "core.fsmonitor=", *arguments],
            cwd=folder,
            env=env | {"GIT_ALLOW_PROTOCOL": "none"},  # A partial clone fetches what it lacks.
            input=given,
            timeout=seconds,
            capture_output=True,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise FileError(f"git did not answer within {seconds} seconds.") from None
    except OSError as error:
        raise file_error("run", Path(git), error) from error
    if done.returncode and done.stderr.strip():  # A key that is not set fails without a word.
        raise FileError(f"git says: {os.fsdecode(done.stderr).strip().splitlines()[-1]}.")
    return done.stdout
