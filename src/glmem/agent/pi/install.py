"""Putting the extension where pi loads it, bound to this installation's interpreter."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

from glmem import __version__
from glmem.agent.pi.configuration import agent_folder
from glmem.store.disk import atomic
from glmem.store.disk.detached import python_command
from glmem.store.disk.locations import resolved
from glmem.store.errors import RefusedError, file_error
from glmem.store.initialising import init_global
from glmem.store.memory import Memory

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
            atomic.replace(path, _bound())
        except OSError as error:
            raise file_error("write", path, error) from error
    init_global(memory.global_store)
    return is_needed


def uninstall() -> bool:
    """Remove the extension and nothing else. Gives whether it was there."""
    if found := installed():
        try:
            atomic.remove(found.path)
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
