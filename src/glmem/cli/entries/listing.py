"""`glmem list`, `show` and `export`."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from glmem.cli.console import JsonFlag, open_memory, say, say_entry, say_json, warn
from glmem.cli.entries.selecting import Id, QueryCommand, QueryWords, found_by
from glmem.text.display import counted

commands = typer.Typer()

RevealFlag = Annotated[bool, typer.Option("--reveal", help="Do not mask credentials.")]


@commands.command("list", cls=QueryCommand)
def list_entries(
    context: typer.Context,
    query: QueryWords = None,
    sort: Annotated[
        Literal["age", "size", "recalls"] | None,
        typer.Option(case_sensitive=False, help="The oldest, largest or most recalled first."),
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="In the opposite order.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N.")] = None,
    only_ids: Annotated[bool, typer.Option("--ids", help="Print only the ids.")] = False,
    as_json: JsonFlag = False,
    reveal: RevealFlag = False,
) -> None:
    """List the entries of global and local memory, or those that match, with their ids."""
    from glmem.query.ordering import Order, ordered
    from glmem.text.tokens import estimate_tokens

    if only_ids and as_json:
        raise typer.BadParameter("give only one of --ids and --json.")
    memory = open_memory(context, observe=True)
    entries, facts = found_by(memory, " ".join(query or ()))
    entries = ordered(entries, Order(sort), facts.recalls) if sort else entries
    entries = (entries[::-1] if reverse else entries)[:limit]
    if as_json:
        say_json([entry.to_json() for entry in entries])
        return
    for entry in entries:
        if only_ids:
            say(entry.id)
        elif sort == "size":
            say_entry(entry, note=counted(estimate_tokens(entry.text), "token"), reveal=reveal)
        elif sort == "recalls":
            say_entry(entry, note=counted(facts.recalls.get(entry.id, 0), "recall"), reveal=reveal)
        else:
            say_entry(entry, reveal=reveal)
    if not (entries or only_ids):
        first = "`glmem add TEXT`" if memory.local else "`glmem init`, or `glmem add --global TEXT`"
        say("No entry matches." if query else f"Nothing is remembered yet. Start with {first}.")


@commands.command()
def show(
    context: typer.Context, id: Id, as_json: JsonFlag = False, reveal: RevealFlag = False
) -> None:
    """Show one entry with its place, cues and parts, who wrote it, and whether agents are told it."""
    from glmem.cli.entries.details import details_of
    from glmem.safety.secrets import mask

    memory = open_memory(context, observe=True)
    details = details_of(memory, memory.get(id))
    if as_json:
        say_json(details.to_json())
        return
    say_entry(details.entry, reveal=reveal)
    say()
    for label, text in details.rows():
        say(f"{label:<9}{text if reveal else mask(text)}")


@commands.command(cls=QueryCommand)
def export(
    context: typer.Context,
    query: QueryWords = None,
    as_json: JsonFlag = False,
    reveal: RevealFlag = False,
) -> None:
    """Print all entries, or those that match, as one Markdown document without stamps."""
    from glmem.cli.entries.clean_markdown import clean_markdown
    from glmem.safety.secrets import mask
    from glmem.store.moving import is_private

    memory = open_memory(context, observe=True)
    entries, _ = found_by(memory, " ".join(query or ()))
    if private := sum(map(is_private, entries)):
        what = counted(private, "private entry", "private entries")
        warn(f"This includes {what}. -file:MEMORY.local.md leaves private memory out.")
    if as_json:
        say_json([entry.to_json() for entry in entries])
    elif not entries:
        warn("There is nothing to export.")
    else:
        blocks = list(clean_markdown(entries, memory.project.name if memory.project else ""))
        shown = blocks if reveal else list(map(mask, blocks))
        if shown != blocks:
            warn("Credentials are masked. --reveal leaves them in.")
        say("".join(shown).strip("\n"))
