"""The selected entry in full, with where it came from."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from glmem.store.model import Entry
from glmem.text.display import counted, local_time
from glmem.tui.jobs import Job
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.memory.tree_rows import Node
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail, markdown
from glmem.tui.workspace import Workspace

_LEGEND = "● injected   ○ not injected   ★ pinned   ✓ marked"
_LIMIT = 6000


class Preview(Detail):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(id="preview")
        self._workspace = workspace
        self._origin = Static(id="origin", markup=False)
        self._entry: Entry | None = None
        self._state: object = None
        self._tracing = Job[tuple[Entry, str]](self, self._show_origin, delay=0.15)

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._origin

    def show_node(self, node: Node | None) -> None:
        workspace = self._workspace
        entry = node.entry if node else None
        if node and entry:
            self._show_entry(entry, node.whole or entry)
        elif node:
            self.show(node.key.rstrip("/"), _summary(node), node.key)
        else:
            self.show("", plain(_LEGEND, MUTED))
        if entry is None or self._entry is None or entry.id != self._entry.id:
            self._origin.display = False
            if entry:
                self._tracing.request(lambda: (entry, _trace(workspace, entry)))
        self._entry, self._state = entry, self._state if entry else None

    def _show_entry(self, entry: Entry, whole: Entry) -> None:
        workspace = self._workspace
        status = workspace.injection.status(whole) if workspace.injection else ""
        loaded = bool(workspace.contents.version)
        if (state := (entry, status, workspace.reveal, loaded)) == self._state:
            return
        self._state = state
        author = "you" if entry.by_person else f"agent {entry.session}"
        facts = [f"{entry.file}:{entry.line}", local_time(entry.when), author, status]
        facts += [entry.heading and f"under {entry.heading}", entry.id]
        text = safe(entry.text, _LIMIT, reveal=workspace.reveal)
        if len(entry.text) > _LIMIT:
            text += f"\n\n({len(entry.text):,} characters in all; E opens it in your editor.)"
        # Markdown takes a while to import, so the first frame goes without.
        self.show(
            " · ".join(filter(None, facts)), markdown(text) if loaded else Content(text), entry.id
        )
        is_masked = not workspace.reveal and text != safe(entry.text, _LIMIT, reveal=True)
        self.border_subtitle = (
            plain("v reveals · X purges") if is_masked and len(text) < _LIMIT else None
        )

    def _show_origin(self, found: tuple[Entry, str]) -> None:
        entry, story = found
        if story and self._entry and self._entry.id == entry.id:
            self._origin.update(plain(story))
            self._origin.display = True


def _summary(node: Node) -> Content:
    size = counted(node.total, "entry", "entries")
    lines = [plain(f"{size} in {counted(len(node.files), 'file')}" if node.is_group else size)]
    problems = [file.document.problem for file in node.files if file.document.problem]
    lines += [plain(f"! {problem}", "$text-error") for problem in problems[:20]]
    return Content("\n").join([*lines, plain(_LEGEND, MUTED)])


def _trace(workspace: Workspace, entry: Entry) -> str:
    from glmem.tui.analysis import provenance

    return "\n".join(one_line(line, 400) for line in provenance(workspace.memory, entry))
