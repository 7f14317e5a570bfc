"""How the rows of a store's tree look."""

from __future__ import annotations

from typing import TYPE_CHECKING

from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.model import Entry
from glmem.text.display import age, counted
from glmem.text.tokens import estimate_tokens
from glmem.tui.entries.entry_rows import TEXT_ONLY_BELOW, place_pieces, row_text, text_pieces
from glmem.tui.safe_text import one_line
from glmem.tui.tabs.memory.tree_rows import Node
from glmem.tui.widgets.row_list import Line, Piece

if TYPE_CHECKING:
    from glmem.tui.tabs.memory.pane import StorePane


def entry_line(pane: StorePane, node: Node, entry: Entry, width: int) -> Line:
    workspace, is_ranked = pane.workspace, pane.hits is not None
    columns = pane.hit_columns if is_ranked else node.files[0].columns
    in_file_order = not (pane.is_narrowed or pane.order or node.whole)
    depth = node.depth + bool(in_file_order and entry.lead_in)
    left = [("  " * depth, ""), pane.sign(entry, node.whole), *columns.pieces(entry, width)]
    if node.is_open:
        left.append(("▾ ", "muted"))
    if not in_file_order:
        left += place_pieces(entry, width)
    left += text_pieces(entry, width, pane.spans, reveal=workspace.reveal, ranked=is_ranked)
    right = [("new ", "warn")] if entry.id in workspace.fresh else []
    if is_ranked and entry.file != names.MEMORY:
        right.append((f"{one_line(entry.file.removesuffix('.md'), 20)}  ", "muted"))
    measure = _measure(pane, entry) if width >= TEXT_ONLY_BELOW else ""
    return Line(left, [*right, (measure and f"{measure:>5}", "muted")])


def _measure(pane: StorePane, entry: Entry) -> str:
    """What the rows are ordered by; in the file's own order, the age."""
    if pane.order == "size":
        return f"{estimate_tokens(entry.text):,} t"
    if pane.order == "recalls":
        return f"{pane.workspace.facts.recalls.get(entry.id, 0):,}×"
    return age(entry.when)


def branch_line(pane: StorePane, node: Node, width: int) -> Line:
    indent = ("  " * node.depth, "")
    if node.is_gap:
        size = counted(node.total, "more entry", "more entries")
        return Line([indent, (f"⋯ {size}; enter shows them", "muted")])
    left = [indent, ("▾ " if node.is_open else "▸ ", "muted")]
    if node.stretch:
        return Line([*left, *_heading(node.label, width)], [(f"{node.total:,}", "muted")])
    left.append((one_line(node.label), "strong"))
    if problem := next((f.document.problem for f in node.files if f.document.problem), ""):
        left.append(("  ! " + ("" if node.is_group else _cause(problem, node.label)), "bad"))
    is_new = pane.fresh_files and any(file.name in pane.fresh_files for file in node.files)
    right = [("new ", "warn")] if is_new else []
    return Line(left, [*right, (f"{node.total:,}", ""), _weight(pane, node)])


def _heading(label: str, width: int) -> list[Piece]:
    """The nearest heading is the one to keep whole."""
    above, joint, nearest = row_text(label, 1000).rpartition(" › ")
    room = max(0, width - len(nearest) - 18)
    above = above if len(above) <= room else f"{above[:room]}…"
    return [(above + joint, "muted"), (nearest, "strong")]


def _weight(pane: StorePane, node: Node) -> Piece:
    """What a long-term file needs; for anything else, how long ago it was added to."""
    if node.key not in names.LONG_TERM:
        is_log = node.files[0].document.kind is FileKind.DAILY
        latest = [file.latest for file in (node.files[:1] if is_log else node.files) if file.latest]
        when = max(latest, key=lambda entry: entry.time or "").when if latest else None
        return (f"{age(when):>10}", "muted")
    if not (injection := pane.workspace.injection):
        return (" " * 10, "")
    needs = f"{injection.needs.get((pane.scope, node.key), 0):,} t"
    return (f"{needs:>10}", "muted")


def _cause(problem: str, label: str) -> str:
    """The problem without the path, which the row already gives."""
    return one_line(problem.partition(label)[2].lstrip(": ") or problem)
