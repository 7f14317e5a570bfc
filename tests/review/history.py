"""A project under git in which some files once existed."""

import os
import subprocess

from tests.support.stores import write

LATER = "2030-01-01T00:00:00Z"
"""After every stamp that the tests write."""


def commit(project, when=LATER, also=None):
    """Commit all but the store, of which `also` may name one file."""
    git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    env = os.environ | {"GIT_COMMITTER_DATE": when}
    adds = [["add", "-A", "--", ":!.pi-gl-mem"], *([["add", "-f", also]] if also else [])]
    for command in (["init"], *adds, ["commit", "-m", "Change"]):
        subprocess.run([*git, *command], env=env, check=True, capture_output=True)


def with_history(project, has, had, when=LATER):
    for name in (*has, *had):
        write(project / name, f"{name}\n")
    commit(project, when)
    for name in had:
        (project / name).unlink()
    commit(project, when)
