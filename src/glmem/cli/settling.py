"""Settling Review's findings from the command line."""

from __future__ import annotations

from collections.abc import Sequence

from glmem.cli.console import UNDO_HINT, in_editor, say, say_entry
from glmem.review import choices
from glmem.review.finding import Choice, Finding
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.lookup import by_prefix
from glmem.store.memory import Memory
from glmem.text.display import counted


def id_of(finding: Finding) -> str:
    """Shorter than an entry's id, so that the two are not confused."""
    return finding.key.rpartition(":")[2][:8]


def _named(findings: Sequence[Finding], id: str) -> Finding:
    by_id = {id_of(finding): finding for finding in findings}
    return by_prefix(by_id, id, "finding", "`glmem review` shows it in [ ].")


def dismiss(memory: Memory, findings: Sequence[Finding], ids: Sequence[str]) -> None:
    for finding in [_named(findings, id) for id in ids]:
        choices.dismiss(memory, finding)
        say(f"Dismissed. `glmem review --undismiss {id_of(finding)}` brings it back.")


def undismiss(memory: Memory, findings: Sequence[Finding], id: str) -> None:
    if id == "all":
        memory.dismissals.remove()
        say("No finding is dismissed any more.")
    else:
        choices.undismiss(memory, _named(findings, id))
        say("The finding is back in `glmem review`.")


def keep(memory: Memory, findings: Sequence[Finding], id: str) -> None:
    entry = memory.get(id)
    found = [
        finding
        for finding in findings
        if Choice.KEEP in finding.choices and any(own.id == entry.id for own in finding.entries)
    ]
    if not found:
        raise NotFoundError(f"No finding offers a choice between {entry.id} and other entries.")
    if len(found) > 1:
        raise RefusedError(
            f"{entry.id} is in several findings: {', '.join(map(id_of, found))}. "
            "Remove the entries that you mean with `glmem rm`."
        )
    removed = choices.keep(memory, found[0], entry)
    for other in removed:
        say_entry(other)
    say(f"Kept {entry.id} and removed {counted(len(removed), 'other')}. {UNDO_HINT}")


def merge(memory: Memory, findings: Sequence[Finding], id: str) -> None:
    finding = _named(findings, id)
    if Choice.MERGE not in finding.choices:
        raise RefusedError("This finding has nothing to merge.")
    with in_editor(choices.merge_draft(finding).encode() + b"\n") as edited:
        merged = choices.merge(memory, finding, edited.decode(errors="replace"))
    say(f"Merged {len(finding.entries):,} entries into {merged.id}. {UNDO_HINT}")
