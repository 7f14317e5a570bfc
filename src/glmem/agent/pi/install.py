"""Putting the extension where pi loads it, bound to this installation's interpreter."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glmem import __version__
from glmem.store.creation import init_global
from glmem.store.disk import file_io
from glmem.store.disk.file_io import json_object
from glmem.store.disk.locations import resolved
from glmem.store.disk.processes import python_command
from glmem.store.errors import RefusedError, file_error
from glmem.store.memory import Memory
from glmem.transcripts.reader import PI_FOLDER

# How pi is set up on this machine: its folder, and whether it loads the original pi-gl-mem.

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


# The extension's file.

_SOURCE = Path(__file__).with_name("extension.js")
_BINDING = re.compile(rb"^const GLMEM = (\{.*\});(?=\r?$)", re.MULTILINE)
_OWN_MODULE = re.compile(rb'require\("\./(\w+\.js)"\)')


def child_command() -> list[str]:
    return python_command("glmem.agent.bridge")


@dataclass(frozen=True)
class Installed:
    path: Path
    version: str
    command: list[str]
    """What the extension runs as its child."""
    current: bool
    """Whether `install` would leave the file as it is."""

    @property
    def python(self) -> str:
        return self.command[0]


def extension_path() -> Path:
    return agent_folder() / "extensions" / "glmem.js"


def installed() -> Installed | None:
    """None if there is no extension. Raises a GlmemError if the file there is not glmem's."""
    path = extension_path()
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise file_error("read", path, error) from error
    match = _BINDING.search(content)
    try:
        binding = json.loads(match[1] if match else b"{}")
        python, *arguments = map(str, binding["command"])
        return Installed(path, str(binding["version"]), [python, *arguments], content == _bound())
    except (ValueError, KeyError, TypeError):
        if not content.strip():
            return None
        raise RefusedError(
            f"{path} is not glmem's extension, or is damaged. Move it away, then run `glmem install`."
        ) from None


def install(memory: Memory) -> bool:
    """Write the extension and create the global MEMORY.md. Gives whether the extension had to be written."""
    before, path = installed(), resolved(extension_path())
    is_needed = not (before and before.current)
    if is_needed:
        try:
            file_io.replace(path, _bound())
        except OSError as error:
            raise file_error("write", path, error) from error
    init_global(memory.global_store)
    return is_needed


def uninstall() -> bool:
    """Remove the extension and nothing else. Gives whether it was there."""
    if found := installed():
        try:
            file_io.remove(found.path)
        except OSError as error:
            raise file_error("remove", found.path, error) from error
    return bool(found)


def _bound() -> bytes:
    binding = json.dumps({"version": __version__, "command": child_command()})
    return _BINDING.sub(lambda _: f"const GLMEM = {binding};".encode(), extension_source())


def extension_source(file: Path = _SOURCE) -> bytes:
    """The extension as one file, which can be copied alone: each of its modules is put in place."""

    def module(required: re.Match[bytes]) -> bytes:
        source = extension_source(file.with_name(required[1].decode()))
        return b"((module) => {\n%sreturn module.exports;\n})({})" % source

    return _OWN_MODULE.sub(module, file.read_bytes())
