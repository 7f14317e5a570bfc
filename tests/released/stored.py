"""The stores, journal and config that each release wrote, and the releases' own code."""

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

RELEASES = ["f90a9d0", "645863a"]
LATEST = RELEASES[-1]
HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
RECORDED_HOME = Path("/recorded")
PLACES = {
    "global": "global",
    "local": "code/shop/.pi-gl-mem",
    "glmem": "glmem",
    "sessions": ".pi/agent/sessions",
}
"""From each folder of a recording to its place in a home."""


def environment(home):
    return {"GLMEM_HOME": str(home / "glmem"), "GLMEM_GLOBAL_DIR": str(home / "global")}


def relocate(journal, sessions, old_home, new_home):
    """Rewrite the paths that the journal and the transcripts hold."""
    with contextlib.closing(sqlite3.connect(journal)) as db:
        with db:
            for id, path in db.execute("SELECT id, path FROM stores").fetchall():
                moved = new_home / Path(os.fsdecode(path)).relative_to(old_home)
                db.execute("UPDATE stores SET path = ? WHERE id = ?", (os.fsencode(moved), id))
        db.execute("VACUUM")
    old, new = (home.as_posix().encode() for home in (old_home, new_home))
    for path in sessions.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(old, new))


def unpack(release, home):
    """Put a release's recorded files into `home`. Gives the project."""
    for folder, place in PLACES.items():
        if (RECORDED / release / folder).exists():
            shutil.copytree(RECORDED / release / folder, home / place)
    relocate(home / "glmem/data/journal.sqlite3", home / PLACES["sessions"], RECORDED_HOME, home)
    return (home / PLACES["local"]).parent


@functools.cache
def _archive(release):
    command = ["git", "archive", release, "src", "docs", "README.md"]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True)
    return None if done.returncode else done.stdout


def source(release, folder):
    """Unpack a release from git's history. Gives the entry for PYTHONPATH."""
    if not shutil.which("git") or not _archive(release):
        pytest.skip(f"needs a clone that has {release}")
    with tarfile.open(fileobj=io.BytesIO(_archive(release))) as archive:
        archive.extractall(folder, filter="data")
    return folder / "src"
