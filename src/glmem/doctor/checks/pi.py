"""The checks of pi: whether it loads the extension, what that would start, and rival extensions."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from glmem import __version__
from glmem.agent.pi import install
from glmem.agent.pi.install import (
    Installed,
    Original,
    agent_folder,
    extension_path,
    find_original,
    listed,
)
from glmem.doctor.report import Cell, Layer, Problem, Status, Way
from glmem.store.disk.file_io import json_object, read_text
from glmem.store.disk.locations import resolved, shorten_home
from glmem.store.disk.processes import find_program
from glmem.store.errors import GlmemError

# Matching patterns in .gitignore's syntax, as pi does when it looks for extensions.


def _is_ignored(ignore_file: Path, name: str) -> bool:
    """Whether an ignore file excludes the file of this name beside it. The last match decides."""
    verdicts = (_verdict(line, name) for line in reversed(read_text(ignore_file).splitlines()))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _glob_matches(pattern: str, path: str) -> bool:
    """Whether a glob matches the whole path. Only `**` reaches across folders."""
    return bool(_verdict("/" + pattern.lstrip("/"), path.lstrip("/")))


def _verdict(line: str, path: str) -> bool | None:
    """True if the line excludes the path itself, False if it lets it in again, else None."""
    try:
        pattern = GitIgnoreSpecPattern(line)
    except (ValueError, re.error):
        return None  # git passes over a pattern that it cannot read.
    if not pattern.match_file(path):
        return None
    # pathspec also matches all that lies in a folder which matches. git judges that folder apart.
    parent = path.rstrip("/").rpartition("/")[0]
    if parent and pattern.match_file(parent + "/") and not line.rstrip().endswith("**"):
        found = pattern.regex and re.search(f"(?:{pattern.regex.pattern})$", path)
        if not found:
            return None
    return pattern.include


# Which extensions pi would load, worked out from its files as pi does.

_IGNORE_FILES = (".gitignore", ".ignore", ".fdignore")


def why_not_loaded(folder: Path, extension: Path) -> tuple[str, str] | None:
    """For a file in `folder/extensions`: why pi passes it over, and what to do about that."""
    settings, name = folder / "settings.json", extension.name
    rules = [rule for rule in listed(folder, "extensions") if isinstance(rule, str)]
    spellings = (name, f"extensions/{name}", extension.as_posix())

    def naming(sign: str) -> list[str]:
        paths = ((rule, _plain(rule[1:])) for rule in rules if rule.startswith(sign))
        if sign != "!":
            return [rule for rule, path in paths if path.removeprefix("./") in spellings[1:]]
        return [rule for rule, path in paths if any(_glob_matches(path, s) for s in spellings)]

    if against := naming("-") or (not naming("+") and naming("!")):
        return (
            f'is disabled in pi\'s settings, by "{against[0]}" in {settings}',
            'Enable it with `pi config`, or remove that item from "extensions".',
        )
    if any(folder / _plain(rule) == extension for rule in rules):
        return None
    by_hand = f'add "extensions/{name}" to "extensions" in {settings}.'
    for index in (extension.with_name(index) for index in ("index.ts", "index.js")):
        if index != extension and read_text(index):
            return (
                f"is passed over, since pi loads only {index} there",
                f"Rename that, or {by_hand}",
            )
    for ignore in map(extension.with_name, _IGNORE_FILES):
        if _is_ignored(ignore, name):
            return f"is passed over, since {ignore} matches it", f"Change that file, or {by_hand}"
    return None


def packages(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each package in these settings whose extensions are on: its source, and where its code is."""
    for item in listed(folder, "packages"):
        source = item.get("source") if isinstance(item, dict) else item
        is_off = isinstance(item, dict) and item.get("extensions") == []
        if isinstance(source, str) and not is_off:
            yield source, _package_folder(folder, source)


def is_glmem(package: Path) -> bool:
    return json_object(package / "package.json").get("name") == "glmem"


def own_package() -> Path | None:
    found = (code for folder in (Path(".pi"), agent_folder()) for _, code in packages(folder))
    return next((Path(os.path.abspath(code)) for code in found if is_glmem(code)), None)


def _package_folder(folder: Path, source: str) -> Path:
    if npm := re.match(r"npm:(@?[^@]+)", source):
        return folder / "npm" / "node_modules" / npm[1]
    if git := re.match(r"(?:git:(?!//)(?:\w+://)?|\w+://)(?:git@)?([^@#]+)", source):
        return folder / "git" / git[1].replace(":", "/").removesuffix(".git")
    return folder / os.path.expanduser(source)


def _plain(path: str) -> str:
    home = Path.home().as_posix()
    return (home + path[1:] if path.startswith("~") else path).replace("\\", "/")


# pi's extension as it is installed: whether pi loads it, and what it would start.

_problem = partial(Problem, way=Way.PI)
REINSTALL = "Run `glmem install`, then /reload in a pi that is running."


@dataclass(frozen=True)
class Extension:
    installed: Installed | None
    damage: str = ""
    package: Path | None = None
    """The copy of glmem that `pi install` has, if pi loads one."""

    @classmethod
    def find(cls) -> Extension:
        try:
            return cls(install.installed(), package=own_package())
        except GlmemError as error:
            return cls(None, str(error))

    @property
    def is_present(self) -> bool:
        return bool(self.installed or self.package)

    @property
    def can_start(self) -> bool:
        return bool(self.installed and shutil.which(self.installed.python))

    def declared(self, tools: str) -> Cell:
        if self.package and not self.installed:
            return Cell(Status.OK, f"{shorten_home(self.package)}, a package of pi's", (tools,))
        if not (found := self.installed):
            return Cell(Status.UNUSED, "not installed", (f"pi would load {extension_path()}",))
        return Cell(Status.OK, f"{shorten_home(found.path)}, version {found.version}", (tools,))

    def entry(self) -> Cell:
        if self.package and not self.installed:
            return Cell(Status.OK, "an installed glmem, else the package's own copy through uv")
        if not self.installed:
            return Cell(Status.UNUSED, "none")
        return Cell(Status.OK, shlex.join(self.installed.command))

    def problems(self, *, needed: bool, served: bool) -> Iterator[Problem]:
        """`needed`: no other way in has a caller. `served`: it talks to a server, not to a child."""
        if self.damage:
            yield _problem(Layer.DECLARED, self.damage, "Move it away, then run `glmem install`.")
        elif not self.installed:
            yield from () if self.package else _missing(needed)
        else:
            yield from _faults(self.installed)
            if not self.can_start:
                message = (
                    f"The extension points to an interpreter that is gone: {self.installed.python}."
                )
                yield _problem(Layer.ENTRY, message, REINSTALL, broken=not served)
            elif Path(self.installed.python).parent != Path(install.child_command()[0]).parent:
                message = (
                    f"The extension runs another installation of glmem: {self.installed.python}."
                )
                yield _problem(Layer.ENTRY, message, REINSTALL, broken=False)


def _missing(needed: bool) -> Iterator[Problem]:
    home, here = Path.home(), extension_path()
    usual = [home / ".pi", *home.glob(".pi?*"), home / ".config" / "pi"]
    name = f"{here.parent.name}/{here.name}"
    others = [
        path for top in usual for pattern in (name, f"*/{name}") for path in top.glob(pattern)
    ]
    if other := next((path for path in others if resolved(path) != resolved(here)), None):
        yield _problem(
            Layer.DECLARED,
            f"The extension is in another agent folder, {other.parents[1]}, "
            f"while pi uses {agent_folder()} here.",
            "Run `glmem install` with the PI_CODING_AGENT_DIR that pi runs with, or correct that variable.",
        )
    elif needed or find_program("pi"):
        yield _problem(
            Layer.DECLARED,
            f"The extension is not installed: there is no {here}, so pi has no memory.",
            "Run `glmem install`, with the same PI_CODING_AGENT_DIR as pi if you set one.",
            broken=needed,
        )


def _faults(found: Installed) -> Iterator[Problem]:
    if why := why_not_loaded(agent_folder(), found.path):
        yield _problem(Layer.DECLARED, f"The extension {why[0]}.", why[1])
    shipped = install.extension_source().decode()
    if found.version != __version__:
        message = f"The extension is outdated: it is from glmem {found.version}, and this is {__version__}."
        yield _problem(Layer.DECLARED, message, REINSTALL)
    elif _code(read_text(found.path)) != _code(shipped):
        message = f"The extension is outdated or was edited: {found.path} is not this glmem's."
        yield _problem(Layer.DECLARED, message, REINSTALL)


def _code(text: str) -> list[str]:
    """The extension's code, without the line that names the interpreter."""
    return [line for line in text.splitlines() if not line.startswith("const GLMEM = ")]


# Other memory extensions in pi: the original pi-gl-mem, and any that looks like one.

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


def rival_problems(directory: Path, *, alongside: bool) -> Iterator[Problem]:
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
                remedy = f'Remove {source} from "extensions" in {settings}'
                yield source, code, Original(settings, remedy)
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
