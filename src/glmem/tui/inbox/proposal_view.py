"""How a proposal looks in the Review tab: its row, and its diff above its evidence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from textual.content import Content, Span

from glmem.inbox.describing import evidence, lines_of
from glmem.review.differing_words import differing_words
from glmem.store.proposals import Action, Waiting
from glmem.text.display import printable
from glmem.tui.entries.entry_rows import row_text
from glmem.tui.safe_text import one_line, plain
from glmem.tui.themes import MUTED
from glmem.tui.widgets.row_list import Line

_STYLES = {"-": "$text-error", "+": "$text-success", "§": MUTED}
_LONGEST = 40_000
_LONGEST_COMPARED = 4000


def proposal_line(waiting: Waiting, is_marked: bool) -> Line:
    proposal = waiting.proposal
    about = proposal.text or waiting.entries[0].text
    left = [
        (f"{'✓' if is_marked else '?'} {proposal.action:<11}", "strong" if is_marked else "good"),
        (row_text(about), ""),
    ]
    many = f"×{len(waiting.entries):,} " if waiting.entries[1:] else ""
    return Line(left, [(many + one_line(proposal.by.interface, 12), "muted")])


def proposal_card(waiting: Waiting) -> Content:
    whole = "\n".join(lines_of(waiting))  # Masked already.
    lines = printable(whole[:_LONGEST]).expandtabs(4).split("\n")
    parts = [Content.styled(line, _STYLES.get(line[:1], "")) for line in lines]
    if waiting.proposal.action is Action.REPLACE and len(whole) <= _LONGEST_COMPARED:
        for number, spans in _changed_words(waiting, lines):
            marks = [Span(start + 2, end + 2, "bold underline") for start, end in spans]
            parts[number] = parts[number].add_spans(marks)
    if len(whole) > _LONGEST:
        parts.append(plain("Cut here. `glmem inbox` prints all of it.", "bold $text-warning"))
    return Content("\n").join([*parts, *(plain(line, MUTED) for line in evidence(waiting))])


def _changed_words(
    waiting: Waiting, lines: Sequence[str]
) -> Iterable[tuple[int, Sequence[tuple[int, int]]]]:
    """By line, where one line takes the place of another."""
    old = [number for number, line in enumerate(lines) if line.startswith("-")]
    if len(old) != 1 or "\n" in waiting.proposal.text:
        return ()
    return enumerate(differing_words([line[2:] for line in lines[old[0] : old[0] + 2]]), old[0])
