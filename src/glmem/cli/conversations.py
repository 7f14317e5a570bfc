"""The commands for past conversations: list, show, hide and unhide, and `search --conversations`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import JsonFlag, open_memory, progress_bar, say, say_json, warn
from glmem.text.display import counted, excerpt, local_time

if TYPE_CHECKING:
    from glmem.search.conversations import ConversationSearch, Said

commands = typer.Typer()
conversations = typer.Typer()
commands.add_typer(conversations, name="conversations")

ConversationId = Annotated[
    str, typer.Argument(metavar="ID", help="The agent's own id for it, or its start or end.")
]


@contextlib.contextmanager
def _indexed(context: typer.Context) -> Iterator[ConversationSearch]:
    from glmem.search.conversations import ConversationSearch

    with ConversationSearch(open_memory(context)) as past:
        with progress_bar("Indexing conversations") as report:
            past.sync(report)
        yield past
        if past.note:
            warn(past.note)


@conversations.callback(invoke_without_command=True)
def list_conversations(
    context: typer.Context,
    hidden: Annotated[bool, typer.Option("--hidden", help="Those that are kept out.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List, read or hide this project's past conversations. The latest come first."""
    if context.invoked_subcommand:
        return
    with _indexed(context) as past:
        found, kept_out = [] if hidden else past.latest(), past.hidden()
    if as_json:
        ids = [{"conversation": one.id, "client": one.client} for one in kept_out]
        say_json(ids if hidden else [one.to_json() for one in found])
        return
    if hidden:
        say("\n".join(one.key for one in kept_out) or "No conversation is hidden.")
        return
    for one in found:
        size, script = counted(one.state.messages, "message"), not one.state.by_person
        facts = [one.transcript.key, local_time(one.when), one.branch, size, "script" * script]
        say(f"{'  '.join(filter(None, facts))}\n    {excerpt(one.subject, 100)}")
    if not found:
        say("No conversation with pi, Claude Code, Codex or Gemini CLI was found for this project.")
    if kept_out:
        say(f"{len(kept_out):,} hidden: see `glmem conversations --hidden`.")
    if skipped := sum(one.skipped for one in found):
        warn(f"Skipped {counted(skipped, 'line')} that could not be read.")


@conversations.command()
def show(context: typer.Context, id: ConversationId, as_json: JsonFlag = False) -> None:
    """Print what was said in one conversation, with credentials masked."""
    with _indexed(context) as past:
        messages = past.messages(past.find(id))
    if as_json:
        say_json([said.to_json() for said in messages])
        return
    for said in messages:
        _say(said, said.text)
    if not messages:
        say("Nothing was said in it.")


@conversations.command()
def hide(context: typer.Context, id: ConversationId) -> None:
    """Keep a conversation from search, `learn` and agents. Its transcript stays."""
    with _indexed(context) as past:
        past.hide(found := past.find(id))
    say(f"Hid {found.key}. `glmem conversations unhide {found.id}` takes that back.")


@conversations.command()
def unhide(context: typer.Context, id: ConversationId) -> None:
    """Let a hidden conversation be searched and learnt from again."""
    with _indexed(context) as past:
        past.unhide(found := past.find(id))
    say(f"{found.key} is not hidden.")


def search_conversations(context: typer.Context, words: str, limit: int, as_json: bool) -> None:
    from glmem.search.ranking import matching_passage

    with _indexed(context) as past:
        found = past.search(words, limit)
    if as_json:
        say_json([said.to_json() for said in found])
        return
    for said in found:
        _say(said, matching_passage(said.text, words))
    if found:
        say(f"`glmem conversations show {found[0].transcript.id}` prints all of the first.")
    else:
        say("No match in past conversations. Try other words, or fewer.")


def _say(said: Said, text: str) -> None:
    say(f"{said.label}\n    " + text.replace("\n", "\n    "))
