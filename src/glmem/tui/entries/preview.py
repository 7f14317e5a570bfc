"""The selected entry in full, with where it came from and what is related; or the selected file."""

from __future__ import annotations

import re

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.content import Content
from textual.visual import VisualType
from textual.widgets import Static

from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind
from glmem.store.model import Entry, Scope
from glmem.text.display import local_time
from glmem.tui.entries.rows import FLAGS, row_text
from glmem.tui.jobs import Job
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.widgets.detail import Detail, markdown
from glmem.tui.workspace import Workspace

_LIMIT = 6000
_FILE_LIMIT = 4000
_MOST_OTHERS = 3
_MOST_RELATED = 3
_OWN_COMMENTS = re.compile(r"^<!-- \d{4}-.*-->| ?<!-- (?:glmem|cues:|before:) .*?-->", re.MULTILINE)


class Preview(Detail):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(id="preview")
        self._workspace = workspace
        self._origin = Static(id="origin", markup=False)
        self._entry: Entry | None = None
        self._state: object = None
        self._tracing = Job[tuple[Entry, Content]](self, self._show_origin, delay=0.15)

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._origin

    def show_text(self, title: str, body: VisualType, subject: object = None) -> None:
        self._turn_to(None, None)
        self.show(title, body, subject)

    def show_file(self, title: str, document: Document) -> None:
        reveal = self._workspace.reveal
        if self._turn_to(None, (title, document.scope, document.signature, reveal)):
            start = document.data[: 8 * _FILE_LIMIT].decode(errors="ignore").replace("\r", "")
            text = safe(_OWN_COMMENTS.sub("", start), _FILE_LIMIT, reveal=reveal)
            self.show(title, markdown(text), (document.scope, document.name))
            if len(text) > _FILE_LIMIT or len(document.data) > 8 * _FILE_LIMIT:
                self.border_subtitle = plain("only its start; E opens all")

    def show_entry(self, entry: Entry, whole: Entry | None = None, remark: str = "") -> None:
        """`whole` is the entry that was opened into this part."""
        workspace = self._workspace
        status = workspace.injection.status(whole or entry) if workspace.injection else ""
        loaded, author = workspace.is_started, self._author(entry)
        flag, later = workspace.flags.get(entry.id), workspace.overruling(entry)
        state = (entry, status, author, remark, workspace.reveal, loaded, flag, later)
        if not self._turn_to(entry, state):
            return
        facts = [f"{entry.file}:{entry.line}", local_time(entry.when), author, entry.type, entry.id]
        text = safe(entry.text, _LIMIT, reveal=workspace.reveal)
        is_masked = not workspace.reveal and text != safe(entry.text, _LIMIT, reveal=True)
        if len(entry.text) > _LIMIT:
            text += f"\n\n({len(entry.text):,} characters in all; E opens it in your editor.)"
        # Markdown takes a while to import, so the first frame goes without.
        body = self._framed(entry, markdown(text), remark) if loaded else Content(text)
        self.show(" · ".join(filter(None, facts)), body, entry.id)
        notes = [status, "v reveals · X purges" if is_masked else ""]
        self.border_subtitle = plain(" · ".join(filter(None, notes))) or None

    def _framed(self, entry: Entry, text: RenderableType, remark: str) -> RenderableType:
        trail = row_text(entry.trail, 1000, reveal=self._workspace.reveal)
        marks = [
            f"{label}: {one_line(', '.join(items), 400, reveal=self._workspace.reveal)}"
            for label, items in (("Cues", entry.cues), ("Before", entry.before))
            if items
        ]
        above = [Text(trail, "dim bold")] if trail else []
        below = [Text(safe(remark), "italic")] if remark else []
        below += [*self._verdict(entry), *(Text(line, "dim") for line in marks)]
        return Group(*above, text, *below) if above or below else text

    def _verdict(self, entry: Entry) -> list[Text]:
        """What Review says of the entry, with the entries that it has to be weighed against."""
        workspace = self._workspace
        finding, later = workspace.flags.get(entry.id), workspace.overruling(entry)
        lines = []

        def say(label: str, text: str, colour: str = "yellow") -> None:
            # Textual turns these named colours into the theme's, also after a switch.
            lines.append(Text.assemble((f"{label}: ", f"bold {colour}"), text))

        def quote(other: Entry) -> str:
            where = ", ".join(filter(None, [local_time(other.when), other.place]))
            return f"{row_text(other.text, 600, reveal=workspace.reveal)} ({one_line(where)})"

        if later:
            say("↷ Overruled by", quote(later))
        if finding and not (later and finding.kind == "overruled"):
            sign, word, role = FLAGS[finding.kind]
            colour = "red" if role == "bad" else "yellow"
            say(f"{sign} {word.title()}", one_line(finding.reason), colour)
            for other in [e for e in finding.entries if e.id != entry.id][-_MOST_OTHERS:]:
                say("Compare", quote(other))
        return lines

    def _author(self, entry: Entry) -> str:
        """Only the journal knows which conversation wrote it, and the line below says so."""
        if names.kind_of(entry.file) is FileKind.SLOT:
            return "slot"
        if not entry.by_person:
            return "agent"
        is_foreign = entry.scope is Scope.LOCAL and not self._workspace.standing.is_trusted
        return "from the repository" if is_foreign else "you"

    def _turn_to(self, entry: Entry | None, state: object) -> bool:
        """False if just this is shown already."""
        if state is not None and state == self._state:
            return False
        if entry is None or self._entry is None or entry.id != self._entry.id:
            self._origin.display = False
        if entry:
            self._tracing.request(lambda: (entry, _trace(self._workspace, entry)))
        self._entry, self._state, self.border_subtitle = entry, state, None
        return True

    def _show_origin(self, found: tuple[Entry, Content]) -> None:
        entry, story = found
        if self._entry and self._entry.id == entry.id:
            self._origin.update(story)
            self._origin.display = True


def _trace(workspace: Workspace, entry: Entry) -> Content:
    """Where an entry came from, and the related ones that its verdict has not already quoted."""
    from glmem.query.topics import related
    from glmem.tui.analysis import provenance

    lines = [plain(one_line(line, 400)) for line in provenance(workspace.memory, entry)]
    finding = workspace.flags.get(entry.id)
    quoted = [workspace.overruling(entry), *(finding.entries if finding else ())]
    for other in related(entry, workspace.contents.all_files, _MOST_RELATED):
        if other not in quoted:
            words = row_text(other.text, 160, reveal=workspace.reveal)
            lines.append(Content.assemble(("Related: ", "bold"), words))
    return Content("\n").join(lines)
