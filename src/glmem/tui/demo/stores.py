"""Laying out the demo's home folder and projects."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from glmem.agent.pi.install import install
from glmem.store.disk.locations import Dirs
from glmem.store.format import names
from glmem.store.format.editing import stamped
from glmem.store.initialising import init_project
from glmem.store.memory import Memory
from glmem.store.model import HUMAN_TAG, Actor, Scope, iso_time
from glmem.tui.demo import content
from glmem.tui.demo.content import Seed

_LOG_DAYS = 70


def build(home: Path) -> Memory:
    """Fill an empty folder, which must already be this process's home. Gives the main project's memory."""
    dirs = Dirs.under(home)
    _write_entries(dirs.global_store / names.MEMORY, content.GLOBAL)
    for name, seeds in content.OTHER_PROJECTS.items():
        with Memory(_project(home, name, seeds), dirs=dirs) as other:
            other.history.observe()
            if name == "api":
                other.set_injection({Scope.GLOBAL: False})
    shutil.rmtree(home / "code" / content.VANISHED)
    memory = Memory(_shop(home), actor=Actor(interface="tui"), dirs=dirs)
    install(memory)
    memory.history.observe()
    memory.set_project_settings({"budget": content.BUDGET})
    return memory


def _project(home: Path, name: str, seeds: Sequence[Seed]) -> Path:
    folder = home / "code" / name
    init_project(folder)
    _write_entries(folder / names.STORE_FOLDER / names.MEMORY, seeds)
    return folder


def _shop(home: Path) -> Path:
    folder = _project(home, "shop", content.SHOP)
    root = folder / names.STORE_FOLDER
    for name in content.PROJECT_FILES:
        _write(folder / name, b"")
    _rename_under_git(folder, *content.RENAMED)
    for name, seeds in content.NOTES.items():
        _write_entries(root / "notes" / name, seeds)
    for name, text in content.SLOTS.items():
        _write(root / names.slot_name(name), f"{text}\n".encode())
    _write(root / names.SCRATCHPAD, content.SCRATCHPAD.encode())
    for day in range(1, _LOG_DAYS):
        numbers = range(3 * day, 3 * day + 1 + day % 3)
        work, areas = content.LOG_WORK, content.LOG_AREAS
        seeds = [Seed(day, work[n % len(work)].format(areas[n % len(areas)])) for n in numbers]
        seeds += [Seed(day, content.PASTED_TRACE)] * (day == 1)
        _write_entries(root / names.daily_name(_time(seeds[0])[:10]), seeds)
    return folder


def _rename_under_git(folder: Path, old: str, new: str) -> None:
    """Review calls a file stale only if git has known it. Without git, the demo lacks that finding."""
    _write(folder / old, b"export const coupons = [];\n")
    _write(folder / ".gitignore", f"{names.STORE_FOLDER}/\n".encode())
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    git = ["git", "-C", str(folder), "-c", "user.name=demo", "-c", "user.email=demo@example.com"]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        for command in (["init"], ["add", "."], ["commit", "-m", "Start"], ["mv", old, new]):
            subprocess.run([*git, *command], env=env, check=True, capture_output=True)


def _time(seed: Seed) -> str:
    return iso_time(time.time() - seed.days_ago * 86400)


def _write_entries(path: Path, seeds: Iterable[Seed]) -> None:
    blocks = (
        stamped(
            seed.text,
            _time(seed),
            HUMAN_TAG if seed.by_person else _tag(seed),
            seed.type,
            seed.pinned,
            seed.cues,
        )
        for seed in seeds
    )
    _write(path, b"\n\n".join(blocks))


def _tag(seed: Seed) -> str:
    return f"{0x019F0000 - int(seed.days_ago) * 1318:08x}"


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
