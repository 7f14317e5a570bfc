"""A throwaway home and project."""

from __future__ import annotations

import os
import re
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from glmem.store.disk.locations import Dirs, resolved
from glmem.store.format import names
from glmem.store.initialising import init_project

# Only what a program needs to start: no API key, no proxy, no folder of glmem's or pi's.
_PASSED_ON = re.compile(
    "PATH|PATHEXT|SYSTEMROOT|WINDIR|COMSPEC|LANG|LC_.*|TZ"
    "|(DY)?LD_LIBRARY_PATH|PYTHONPATH|NODE_COMPILE_CACHE|(VOLTA|ASDF|MISE)_.*"
)


@dataclass(frozen=True)
class Sandbox:
    home: Path
    project: Path
    env: Mapping[str, str]

    @property
    def store(self) -> Path:
        return self.project / names.STORE_FOLDER


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="glmem-doctor-", ignore_cleanup_errors=True) as top:
        home, project = resolved(Path(top)) / "home", resolved(Path(top)) / "project"
        home.mkdir()
        init_project(project)
        env = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        env |= dict.fromkeys(("HOME", "USERPROFILE", "GLMEM_HOME", "TMPDIR", "TEMP"), str(home))
        # Set, so that a folder which `glmem install` wrote into a command does not count.
        env["GLMEM_GLOBAL_DIR"] = str(Dirs.under(home).global_store)
        # After `pip install --user`, Python finds glmem by the home folder.
        env["PYTHONUSERBASE"] = site.getuserbase()
        yield Sandbox(home, project, env | {"GLMEM_TOKEN": secrets.token_hex()})
