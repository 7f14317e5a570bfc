"""Other memory extensions in pi: the original pi-gl-mem, and any that looks like one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from glmem.agent.pi.configuration import Original, agent_folder, find_original, listed
from glmem.agent.pi.install import extension_path
from glmem.doctor.checks.pi_loading import is_glmem, packages, why_not_loaded
from glmem.doctor.report import Layer, Problem, Way
from glmem.store.disk.foreign_files import read_text

_FLAGS = "It reads the flags only at start, so a toggle takes effect only when pi is restarted."
_MEMORY_TOOL = re.compile(
    r"""["'`](?:(?:read|write)_(?:global|local)_memory|memory_(?:write|save|store|search|recall))["'`]"""
)
_KNOWN = re.compile(r"(?:^|[/\\:])pi-mem(?:ory)?(?:\.git|\.[jt]s)?(?:$|[@#])")
_SUGGESTIVE = re.compile(r"(?<![a-z])mem(?:ory|ories|0|search|palace)?(?![a-z])", re.IGNORECASE)
_CODE = (".ts", ".js", ".mjs", ".cjs")
_MAX_FILES = 200


def original_warning(directory: Path) -> str:
    """A sentence for the UI if pi loads pi-gl-mem here, else nothing. It reads two small files."""
    found = find_original(directory)
    return f"pi-gl-mem is installed in pi. {_FLAGS} {found[0].remedy}." if found else ""


def problems(directory: Path, *, alongside: bool) -> Iterator[Problem]:
    """`alongside`: glmem's extension is installed, so there is something to clash with."""
    originals = find_original(directory)
    for original in originals:
        yield _clash(
            f"The original pi-gl-mem is installed ({original.place}).", original, alongside, _FLAGS
        )
    named = " ".join(original.remedy for original in originals)
    for folder in dict.fromkeys([agent_folder(), directory / ".pi"]):
        for source, code, other in _extensions(folder, in_project=folder != agent_folder()):
            if "pi-gl-mem" in source and os.path.basename(source) in named:
                continue
            if _KNOWN.search(source) or _registers_memory_tools(code):
                yield _clash(f"Another memory extension is installed: {source}.", other, alongside)
            elif _SUGGESTIVE.search(os.path.basename(source)):
                yield _clash(f"{source} may be another memory extension.", other, broken=False)


def _clash(what: str, other: Original, broken: bool, more: str = "") -> Problem:
    effect = (
        "Beside glmem, the first one loaded takes the tool names that they share, and both inject."
    )
    message = " ".join(filter(None, [what, effect, more]))
    return Problem(Layer.DECLARED, message, f"{other.remedy}; its memory stays.", broken, Way.PI)


def _extensions(folder: Path, *, in_project: bool) -> Iterator[tuple[str, Path, Original]]:
    """Each extension that is turned on: its name, where its code is, and how to remove it."""
    settings = str(folder / "settings.json")
    for source, code in packages(folder):
        if not is_glmem(code):
            name = os.path.normpath(code) if source.startswith(".") else source
            yield name, code, Original.package(settings, name, in_project=in_project)
    for source in listed(folder, "extensions"):
        if isinstance(source, str) and source[:1] not in "!+-":
            code = folder / os.path.expanduser(source)
            if code not in (extension_path(), extension_path().parent):
                yield (
                    source,
                    code,
                    Original(settings, f'Remove {source} from "extensions" in {settings}'),
                )
    for path in sorted((folder / "extensions").glob("[!.]*")):
        is_code = path.suffix in _CODE[:2] or (os.path.isdir(path) and path.name != "node_modules")
        if is_code and path != extension_path() and not why_not_loaded(folder, path):
            yield str(path), path, Original.file(str(path))


def _registers_memory_tools(code: Path) -> bool:
    places = (code, code / "src", code / "extensions", code / "dist")
    inside = (path for place in places if os.path.isdir(place) for path in place.glob("*"))
    files = [code, *islice((path for path in inside if path.suffix in _CODE), _MAX_FILES)]
    return any(
        "registerTool" in text and _MEMORY_TOOL.search(text) for text in map(read_text, files)
    )
