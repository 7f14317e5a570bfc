"""How pi is set up on this machine: its folder, and whether it loads the original pi-gl-mem."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glmem.store.disk.foreign_files import json_object
from glmem.transcripts.reader import PI_FOLDER

_ORIGINAL = re.compile(r"(?:^|[/\\:])pi-gl-mem(?:\.git|\.[jt]s)?(?:$|[/\\@#])")


@dataclass(frozen=True)
class Original:
    """One way in which pi comes to load pi-gl-mem."""

    place: str
    remedy: str
    """How to remove it, as the start of a sentence."""

    @classmethod
    def package(cls, place: str, source: str, *, in_project: bool) -> Original:
        quoted = f'"{source}"' if " " in source else source
        return cls(place, f"Run `pi uninstall {quoted}{' -l' if in_project else ''}`")

    @classmethod
    def file(cls, path: str) -> Original:
        return cls(path, f"Remove {path} from pi's extensions")

    @property
    def warning(self) -> str:
        return (
            f"pi-gl-mem is installed too ({self.place}), and the two clash: it takes over the tools "
            f"and goes on injecting memory whatever the flags say. {self.remedy}; your memory "
            "stays. To keep its global memory outside projects, run "
            "`glmem config set global_everywhere true`."
        )


def agent_folder() -> Path:
    return PI_FOLDER.find()


def read_settings(folder: Path) -> dict[str, Any]:
    """The `settings.json` in one of pi's folders. pi takes nothing from one that it cannot read."""
    return json_object(folder / "settings.json")


def listed(folder: Path, key: str) -> list[Any]:
    """A list in pi's settings."""
    value = read_settings(folder).get(key)
    return value if isinstance(value, list) else []


def find_original(project: Path | None = None) -> list[Original]:
    """Find pi-gl-mem in pi's own settings and extensions, and in those of `project`."""
    found = list(_find_in(agent_folder(), in_project=False))
    return found + list(_find_in(project / ".pi", in_project=True)) if project else found


def _find_in(folder: Path, *, in_project: bool) -> Iterator[Original]:
    path = folder / "settings.json"
    for source in _original_sources(folder, "packages"):
        # pi keeps a local package's path relative to the settings, but is told it from anywhere.
        named = os.path.normpath(folder / source) if source.startswith(".") else source
        yield Original.package(str(path), named, in_project=in_project)
    for source in _original_sources(folder, "extensions"):
        yield Original(str(path), f'Remove {source} from "extensions" in that file')
    for name in ("pi-gl-mem.ts", "pi-gl-mem.js", "pi-gl-mem"):
        if os.path.exists(extension := folder / "extensions" / name):
            yield Original.file(str(extension))


def _original_sources(folder: Path, key: str) -> list[str]:
    items = listed(folder, key)
    sources = [item.get("source") if isinstance(item, dict) else item for item in items]
    return [s for s in sources if isinstance(s, str) and _ORIGINAL.search(s) and s[0] not in "!-"]
