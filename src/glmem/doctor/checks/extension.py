"""pi's extension as it is installed: whether pi loads it, and what it would start."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from glmem import __version__
from glmem.agent.pi import install
from glmem.agent.pi.configuration import agent_folder
from glmem.agent.pi.install import Installed
from glmem.doctor.checks.pi_loading import own_package, why_not_loaded
from glmem.doctor.report import Cell, Layer, Problem, Status, Way
from glmem.store.disk.foreign_files import read_text
from glmem.store.disk.locations import resolved, shorten_home
from glmem.store.errors import GlmemError

_problem = partial(Problem, way=Way.PI)
REINSTALL = "Run `glmem install`, then /reload in a pi that is running."


def find_program(name: str) -> str | None:
    # A relative result is a file in the project, which Windows and a `.` on PATH put first.
    found = shutil.which(name)
    return found if found and os.path.isabs(found) else None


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
            return Cell(
                Status.UNUSED, "not installed", (f"pi would load {install.extension_path()}",)
            )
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
    home, here = Path.home(), install.extension_path()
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
