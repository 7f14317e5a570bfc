"""How a command is told which entries it is about: by ids, from standard input, or by a query."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from glmem.cli import console
from glmem.cli.console import read_input, say, say_json, warn
from glmem.safety.secrets import mask
from glmem.store.model import Entry
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from collections.abc import Sequence

    from glmem.query.language import Facts, Query
    from glmem.store.format.document import Document
    from glmem.store.memory import Memory


Id = Annotated[
    str,
    typer.Argument(metavar="ID", help="An id, or its start.", autocompletion=console.ids),
]
Ids = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="ID",
        help="Ids, or their starts; - reads them from standard input.",
        autocompletion=console.ids,
    ),
]
Where = Annotated[
    str | None,
    typer.Option(
        metavar="QUERY", help="The entries that this matches.", autocompletion=console.query
    ),
]
QueryWords = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="QUERY",
        help='Words, "a phrase", -word, type: scope: file: is: before: after: older:',
        autocompletion=console.query,
    ),
]


class QueryCommand(TyperCommand):
    """A command on whose line `-word` is part of the query, and no cluster of short options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        negated = [a for a in args[:end] if a[:1] == "-" and a[:2] != "--" and a != "-h"]
        if negated:
            args = [*(a for a in args[:end] if a not in negated), "--", *negated, *args[end + 1 :]]
        return super().parse_args(ctx, args)


def facts_for(memory: Memory, query: Query, documents: Sequence[Document] | None = None) -> Facts:
    """Builds the context only for a query that asks about it."""
    from glmem.query.language import Facts

    if not query.states & {"injected", "omitted", "overruled", "flagged"}:
        return Facts.of(memory)
    from glmem.context.snapshot import build_context

    context = build_context(memory, documents)
    facts = Facts.of(memory, context)
    if "flagged" not in query.states:
        return facts
    from glmem.review.finding import flags_of
    from glmem.review.queue import review

    return replace(facts, flagged=flags_of(review(memory, context.review_budget())))


def found_by(memory: Memory, text: str) -> tuple[list[Entry], Facts]:
    """The entries of both stores that a query matches, in the order of their files."""
    from glmem.query.language import Query, misspelt_filter
    from glmem.query.matching import matching

    query, documents = Query.parse(text), list(memory.documents())
    if remark := misspelt_filter(text):
        warn(remark)
    facts = facts_for(memory, query, documents)
    return matching(query, (e for document in documents for e in document.entries), facts), facts


def selected(
    memory: Memory, ids: Sequence[str] | None, where: str | None, *, spare_pinned: bool = False
) -> list[Entry]:
    """With `spare_pinned`, a query takes pinned entries only if it asks for them."""
    from glmem.query.language import Query
    from glmem.store.memory import by_ids

    if bool(ids) == (where is not None):
        raise typer.BadParameter("give either ids or --where QUERY.")
    if where is None:
        return list(dict.fromkeys(by_ids(memory, _given(ids or ())).values()))
    if not (query := Query.parse(where)):
        raise typer.BadParameter("the query is empty, and would take every entry.")
    entries, _ = found_by(memory, where)
    if spare_pinned and "pinned" not in query.states:
        if pinned := sum(entry.pinned for entry in entries):
            what = counted(pinned, "pinned entry", "pinned entries")
            warn(f"Leaving {what} alone. is:pinned selects pins.")
        return [entry for entry in entries if not entry.pinned]
    return entries


def _given(ids: Sequence[str]) -> list[str]:
    return [id for word in ids for id in (read_input().split() if word == "-" else [word])]


# What a command says before and after it changes several entries.

_PREVIEWED = 20
_MASKED = 20_000
"""So much more than is shown that a credential in what is shown is whole."""


def gist(entry: Entry, width: int = 60) -> str:
    """The start of an entry on one line, after its place."""
    place = f"[{excerpt(mask(entry.trail), width)}] " if entry.trail else ""
    return place + excerpt(mask(entry.text[:_MASKED]), width)


def preview(entries: Sequence[Entry]) -> list[str]:
    lines = [f"{entry.id}  {entry.place}  {gist(entry)}" for entry in entries[:_PREVIEWED]]
    more = len(entries) - len(lines)
    return [*lines, f"… and {more:,} more"] if more else lines


def report(entries: Sequence[Entry], done: str, as_json: bool) -> None:
    """`done` has {} where the count goes."""
    if as_json:
        say_json([entry.to_json() for entry in entries])
    elif entries:
        say(done.replace("{}", counted(len(entries), "entry", "entries"), 1))
    else:
        say("No entry was selected, so nothing was changed.")
