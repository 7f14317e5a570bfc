"""The stores, journal and config that the release wrote, and the release's own code."""

import contextlib
import functools
import io
import os
import shutil
import sqlite3
import subprocess
import tarfile
from pathlib import Path

import pytest

RELEASE = "f90a9d0"
RECORDED = Path(__file__).with_name("recorded")
PLACES = {
    "global": "global",
    "local": "code/shop/.pi-gl-mem",
    "glmem": "glmem",
}
"""From each folder of `RECORDED` to its place in a home."""


def environment(home):
    return {"GLMEM_HOME": str(home / "glmem"), "GLMEM_GLOBAL_DIR": str(home / "global")}


def relocate(journal, old_home, new_home):
    with contextlib.closing(sqlite3.connect(journal)) as db:
        with db:
            for id, path in db.execute("SELECT id, path FROM stores").fetchall():
                moved = new_home / Path(os.fsdecode(path)).relative_to(old_home)
                db.execute("UPDATE stores SET path = ? WHERE id = ?", (os.fsencode(moved), id))
        db.execute("VACUUM")


def unpack(home):
    """Put the recorded files into `home`. Gives the project."""
    for folder, place in PLACES.items():
        shutil.copytree(RECORDED / folder, home / place)
    relocate(home / "glmem/data/journal.sqlite3", "/recorded", home)
    return (home / PLACES["local"]).parent


@functools.cache
def _archive():
    command = ["git", "archive", RELEASE, "src"]
    done = subprocess.run(command, cwd=RECORDED.parents[2], capture_output=True)
    return None if done.returncode else done.stdout


def source(folder):
    """Unpack the release from git's history. Gives the entry for PYTHONPATH."""
    if not shutil.which("git") or not _archive():
        pytest.skip(f"needs a clone that has {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(_archive())) as archive:
        archive.extractall(folder, filter="data")
    return folder / "src"
