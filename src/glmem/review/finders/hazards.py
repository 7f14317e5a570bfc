"""Credentials and injected instructions, wherever an agent could read them."""

from __future__ import annotations

from collections.abc import Iterator

from glmem.review.finding import Choice, Finding, Kind, about_entries, about_file, key_of, tokens_of
from glmem.safety.planted import planted_in
from glmem.safety.secrets import find_secrets
from glmem.store.format import checklist
from glmem.store.format.document import Document
from glmem.store.format.markdown import lines
from glmem.store.format.names import FileKind


def find_hazards(document: Document) -> Iterator[Finding]:
    is_scratchpad = document.kind is FileKind.SCRATCHPAD
    tasks = checklist.items(document.data) if is_scratchpad else []
    for entry in document.entries:
        for kind, what in _hazards(entry.text):
            yield about_entries(kind, f"It {what}.", entry)
    for task in tasks:
        for kind, what in _hazards(task.text):
            yield Finding(
                kind,
                f"A task in {document.name} {what}.",
                (),
                tokens_of([task]),
                key_of(kind, [task.key]),
                document.scope,
                (Choice.EDIT, Choice.DELETE, Choice.DISMISS),
                document.name,
                (task,),
            )
    rest = checklist.remove(document.data, tasks).decode(errors="replace") if is_scratchpad else ""
    rest = rest or _between_entries(document)
    for kind, what in _hazards(rest):
        where = f"Text outside the {'tasks' if is_scratchpad else 'entries'}"
        yield about_file(
            kind, f"{where} of {document.scope} {document.name} {what}.", document, rest
        )


def _between_entries(document: Document) -> str:
    """Headings and front matter, which belong to no entry."""
    data = document.data
    if not data.startswith((b"#", b"---")) and b"\n#" not in data:
        return ""
    covered = {
        line
        for entry in document.entries
        for line in range(entry.line, entry.line + entry.text.count("\n") + 1)
    }
    return "\n".join(
        line.decode(errors="replace")
        for number, (_, line) in enumerate(lines(data), 1)
        if line and number not in covered and not line.startswith(b"<!-- ")
    )


def _hazards(text: str) -> Iterator[tuple[Kind, str]]:
    if secrets := find_secrets(text):
        labels = " and ".join(list(dict.fromkeys(secret.label for secret in secrets))[:3])
        sure = any(secret.unmistakable for secret in secrets)
        yield Kind.SECRET, f"{'holds' if sure else 'seems to hold'} {labels}"
    if what := planted_in(text):
        yield Kind.INJECTION, what
