"""After a purge: searching glmem's own files for the text, to say what is really left."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from glmem.purge.needles import Needles
from glmem.store.disk.detached import python_command

_CHUNK = 1 << 24
_OVERLAP = 1 << 20


def files_with(paths: Iterable[Path], needles: Needles) -> list[Path] | None:
    """The files that hold a needle or cannot be read. None if the search itself failed.

    A child reads them, because closing any descriptor of a database would drop this process's locks.
    """
    request = json.dumps({"paths": list(map(str, paths)), "texts": sorted(needles.texts)})
    command = python_command(__name__)
    try:
        done = subprocess.run(command, input=request, capture_output=True, text=True, check=True)
        return list(map(Path, json.loads(done.stdout)))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def _may_hold(path: str, needles: Needles) -> bool:
    try:
        with open(path, "rb") as file:
            tail = b""
            while chunk := file.read(_CHUNK):
                if needles.are_in(tail + chunk):
                    return True
                tail = chunk[-_OVERLAP:]
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    sought = Needles(asked["texts"])
    json.dump([path for path in asked["paths"] if _may_hold(path, sought)], sys.stdout)
