"""The path map: each way in, its four layers with their evidence, and what is wrong."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from glmem.agent.hooks.client import named


class Layer(StrEnum):
    DECLARED = "declared"
    ENTRY = "entry"
    CALLER = "caller"
    STORAGE = "storage"

    @property
    def label(self) -> str:
        return "Entry point" if self is Layer.ENTRY else self.capitalize()


class Way(StrEnum):
    """An entry point for agents. Its value is the interface that the journal records for its calls."""

    PI = "pi"
    MCP = "mcp"
    HTTP = "http"
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"

    @property
    def label(self) -> str:
        ours = {Way.PI: "pi extension", Way.MCP: "MCP on stdio", Way.HTTP: "HTTP bridge"}
        return ours.get(self) or named(self).label


class Status(StrEnum):
    OK = "ok"
    UNUSED = "unused"
    NOTICE = "notice"
    BROKEN = "broken"

    @property
    def glyph(self) -> str:
        return {Status.OK: "✓", Status.UNUSED: "○", Status.NOTICE: "!", Status.BROKEN: "✗"}[self]


@dataclass(frozen=True)
class Cell:
    status: Status
    """The status before problems are counted. `PathMap.status` counts them."""
    summary: str
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    """One thing that the proof tried."""

    name: str
    passed: bool
    detail: str = ""


@dataclass(frozen=True)
class Route:
    way: Way
    cells: Mapping[Layer, Cell]
    proof: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Problem:
    layer: Layer
    message: str
    fix: str
    broken: bool = True
    """False for a notice."""
    way: Way | None = None
    """None if it concerns every way in."""

    @property
    def status(self) -> Status:
        return Status.BROKEN if self.broken else Status.NOTICE

    def to_json(self) -> dict[str, Any]:
        fields = {"layer": self.layer, "message": self.message, "fix": self.fix}
        return fields | {"severity": self.status, "path": self.way}


@dataclass(frozen=True)
class PathMap:
    routes: tuple[Route, ...]
    problems: tuple[Problem, ...]

    def __post_init__(self) -> None:
        worst_first = sorted(dict.fromkeys(self.problems), key=lambda problem: not problem.broken)
        object.__setattr__(self, "problems", tuple(worst_first))

    @property
    def ok(self) -> bool:
        return not any(problem.broken for problem in self.problems)

    @property
    def shown(self) -> list[Route]:
        """The routes for a person to read: MCP and HTTP only where they are set up or at fault."""
        at_fault = {problem.way for problem in self.problems}
        return [
            route
            for route in self.routes
            if route.way not in {Way.MCP, Way.HTTP} - at_fault
            or route.cells[Layer.CALLER].status is not Status.UNUSED
        ]

    def route(self, way: Way) -> Route:
        return next(route for route in self.routes if route.way is way)

    def status(self, way: Way, layer: Layer) -> Status:
        here = (p.status for p in self.problems if p.layer is layer and p.way in (None, way))
        return next(here, self.route(way).cells[layer].status)

    def to_json(self) -> dict[str, Any]:
        paths = [
            {
                "path": route.way,
                "name": route.way.label,
                **{
                    layer: asdict(cell) | {"status": self.status(route.way, layer)}
                    for layer, cell in route.cells.items()
                },
                "proof": [asdict(step) for step in route.proof],
            }
            for route in self.routes
        ]
        return {"ok": self.ok, "paths": paths, "problems": [p.to_json() for p in self.problems]}
