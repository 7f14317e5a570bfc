"""The Doctor tab: for each way in, the path from tool to file, with its evidence."""

from __future__ import annotations

import asyncio
import re
import textwrap
from collections.abc import Hashable

from textual.app import ComposeResult
from textual.content import Content

from glmem.doctor.pathmap import survey
from glmem.doctor.proof.trips import prove
from glmem.doctor.report import Layer, PathMap, Problem, Route, Status
from glmem.doctor.why import explain
from glmem.tui.jobs import Job, from_thread
from glmem.tui.keys import bind_main
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.tab import Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail
from glmem.tui.widgets.dialogs import Ask, Notice
from glmem.tui.widgets.row_list import Line, RowList, padded
from glmem.tui.workspace import Topic, Workspace

Row = Route | Problem
_NAME_CELLS = 14
_FOLDERS = re.compile(r"(?<!\S)(?:[~/]|\w:\\)\S*[/\\](?=[\w.])")
"""A cell has room only for the end of a path; the evidence below has all of it."""
_LOOKS = {
    Status.OK: ("good", "$text-success"),
    Status.UNUSED: ("muted", MUTED),
    Status.NOTICE: ("warn", "$text-warning"),
    Status.BROKEN: ("bad", "$text-error"),
}


class DoctorTab(Tab):
    BINDINGS = [
        bind_main("p", "prove", "prove", "Prove each path on a temporary store"),
        bind_main("w", "why", "why", "Ask why something is not remembered"),
        bind_main("r", "survey", "check again", "Check the paths again"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.list = RowList[Row](self._line, _identify)
        self.list.heading = self._heading
        self._detail = Detail()
        self._map: PathMap | None = None
        self._settings: object = None
        self._checking = Job[PathMap](self, self._show_map)

    def compose(self) -> ComposeResult:
        yield self.list
        yield self._detail

    def enter(self) -> None:
        self.list.empty = ("Checking…",)
        self._settings = None
        super().enter()

    def update_view(self, topic: Topic) -> None:
        contents = self.workspace.contents
        if (settings := (contents.settings, contents.has_local)) != self._settings:
            self._settings = settings
            self.action_survey()

    @property
    def _cell_width(self) -> int:
        return max(6, (self.app.size.width - _NAME_CELLS - 6) // len(Layer))

    def _heading(self) -> Line:
        titles = "".join(padded(layer.label, self._cell_width - 1) + " " for layer in Layer)
        return Line([(" " * _NAME_CELLS + titles, "muted")])

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.double:
            self.app.push_screen(Notice("Evidence", self._detail.body))

    def on_resize(self) -> None:
        self.on_row_list_moved()

    def _show_map(self, path_map: PathMap) -> None:
        self._map = path_map
        is_proved = any(route.proof for route in path_map.routes)
        self.list.border_title = plain(
            f"Doctor · {'nothing is broken' if path_map.ok else 'something is broken'}"
        )
        self.list.border_subtitle = plain(
            "proved on a temporary store" if is_proved else "p proves each path"
        )
        self.list.show([*path_map.shown, *path_map.problems])

    def _line(self, row: Row) -> Line:
        if isinstance(row, Problem):
            layer = padded(f"{row.status.glyph} {row.layer}", _NAME_CELLS)
            return Line([(layer, _LOOKS[row.status][0]), (one_line(row.message), "")])
        pieces = [(padded(row.way.label, _NAME_CELLS), "strong")]
        is_wide = self.screen.has_class("-wide")
        for layer in Layer:
            status = self._status(row, layer)
            words = _FOLDERS.sub("", one_line(row.cells[layer].summary)) if is_wide else status
            summary = padded(words, self._cell_width - 3) + " "
            pieces += [
                (f"{status.glyph} ", _LOOKS[status][0]),
                (summary, "muted" if status is Status.UNUSED else ""),
            ]
        return Line(pieces)

    def _status(self, route: Route, layer: Layer) -> Status:
        return self._map.status(route.way, layer) if self._map else route.cells[layer].status

    def on_row_list_moved(self) -> None:
        row = self.list.current
        if isinstance(row, Problem):
            body = Content("\n\n").join(
                [plain(row.message), plain("Fix: ", "bold $text-accent") + plain(row.fix)]
            )
            self._detail.show(row.layer.label, body, _identify(row))
        elif row:
            self._detail.show(
                row.way.label, Content("\n").join(self._evidence(row)), _identify(row)
            )

    def _evidence(self, route: Route) -> list[Content]:
        lines = []
        for layer in Layer:
            status, cell = self._status(route, layer), route.cells[layer]
            label = (f"{layer.label}: ", "bold")
            lines.append(Content.assemble(_sign(status), label, plain(cell.summary)))
            lines += [
                plain(_indented(fact, self.app.size.width - 6), MUTED) for fact in cell.evidence
            ]
        lines += [Content(""), plain("Proof", "bold")] if route.proof else []
        for step in route.proof:
            sign = _sign(Status.OK if step.passed else Status.BROKEN)
            lines.append(Content.assemble(sign, plain(step.name), plain(f"  {step.detail}", MUTED)))
        return lines

    def action_survey(self) -> None:
        self._checking.request(lambda: survey(self.workspace.memory))

    def action_prove(self) -> None:
        def progress(step: str) -> None:
            from_thread(
                self, lambda: setattr(self.list, "border_subtitle", plain(f"proving: {step}"))
            )

        memory = self.workspace.memory
        progress("…")
        self._checking.request(lambda: prove(memory, survey(memory), progress))

    async def action_why(self) -> None:
        async def ask(text: str) -> Notice:
            lines = []
            for answer in await asyncio.to_thread(explain, self.workspace.memory, text):
                lines += [plain(answer.message, "bold")]
                lines += [plain(one_line(answer.entry.text), MUTED)] if answer.entry else []
                lines += [plain(answer.fix), Content("")]
            return Notice(f"Why not “{text}”?", Content("\n").join(lines))

        await self.app.push_screen(Ask("Why doesn't it remember…", ask, hint="some of the text"))


def _sign(status: Status) -> tuple[str, str]:
    return f"{status.glyph} ", _LOOKS[status][1]


def _indented(fact: str, width: int) -> str:
    return textwrap.fill(
        one_line(fact, 2000), max(20, width), initial_indent="    ", subsequent_indent="      "
    )


def _identify(row: Row) -> Hashable:
    return row.way if isinstance(row, Route) else row.message
