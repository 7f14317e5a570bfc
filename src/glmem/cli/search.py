"""The commands that find and show entries: list, show, export, search and semantic."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from glmem.cli import console
from glmem.cli.console import JsonFlag, open_memory, progress_bar, say, say_entry, say_json, warn
from glmem.cli.conversations import search_conversations
from glmem.cli.selection import Id, QueryCommand, QueryWords, facts_for, found_by
from glmem.safety.secrets import mask
from glmem.store.disk.locations import shorten_home
from glmem.store.errors import JournalError
from glmem.store.model import Actor, Entry, Scope
from glmem.text.display import counted, excerpt
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.context.snapshot import Reason
    from glmem.query.language import Query
    from glmem.search.reader import Hit
    from glmem.search.recall import Recall
    from glmem.store.memory import Memory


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
    """List all entries, or those that match, with their ids."""
    from glmem.query.matching import ListOrder, ordered

    if only_ids and as_json:
        raise typer.BadParameter("give only one of --ids and --json.")
    memory = open_memory(context, observe=True)
    entries, facts = found_by(memory, " ".join(query or ()))
    entries = ordered(entries, ListOrder(sort), facts.recalls) if sort else entries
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
    """Show one entry in full. With its place, cues, parts, author, and whether agents are told it."""
    memory = open_memory(context, observe=True)
    details = _details_of(memory, memory.get(id))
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
    """Print entries as one Markdown document. All or those that match, without stamps."""
    from glmem.store.audience import is_private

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
        blocks = list(_as_markdown(entries, memory.project.name if memory.project else ""))
        shown = blocks if reveal else list(map(mask, blocks))
        if shown != blocks:
            warn("Credentials are masked. --reveal leaves them in.")
        say("".join(shown).strip("\n"))


# All that `glmem show` says about an entry besides its text.


@dataclass(frozen=True)
class Details:
    entry: Entry
    parts: Sequence[Entry]
    omitted: Reason | None
    writer: Actor | None
    edited: bool
    recalls: int
    prompt: str | None
    """What the person had asked when the agent saved it."""
    later: Entry | None
    """The entry that overrules it."""

    def to_json(self) -> dict[str, Any]:
        return self.entry.to_json() | {
            "tokens": estimate_tokens(self.entry.text),
            "injected": self.omitted is None,
            "reason": self.omitted,
            "recalls": self.recalls,
            "edited_by_person": self.edited,
            "prompt": self.prompt,
            "parts": [part.to_json() for part in self.parts],
        }

    def rows(self) -> Iterator[tuple[str, str]]:
        entry = self.entry
        if later := self.later:
            yield "Later", f"{later.id} seems to overrule it: {excerpt(mask(later.text))}"
        if entry.cues:
            yield "Cues", ", ".join(entry.cues)
        if entry.before:
            yield "Before", ", ".join(entry.before)
        agent = f"the agent {entry.session}" if entry.session else "you or an agent"
        writer = self.writer or ("you" if entry.by_person else agent)
        reworded = ", then edited by you" if self.edited and not entry.by_person else ""
        yield "Written", f"by {writer}{reworded}"
        if self.prompt:
            yield "Prompt", excerpt(mask(self.prompt), 200)
        yield "Size", counted(estimate_tokens(entry.text), "token")
        yield "Told", f"no: {self.omitted.label}" if self.omitted else "yes"
        yield "Recalled", counted(self.recalls, "time") if self.recalls else "never"
        for number, part in enumerate(self.parts):
            yield "" if number else "Parts", f"{part.id}  {excerpt(mask(part.text))}"


def _details_of(memory: Memory, entry: Entry) -> Details:
    from glmem.context.snapshot import build_context
    from glmem.query.language import Facts
    from glmem.transcripts.conversations import prompt_for

    document, facts = memory.read(entry.scope, entry.file), Facts.of(memory)
    try:
        writer = memory.history.origins([entry]).get(entry.id)
    except JournalError:  # `Facts.of` has warned of it.
        writer = None
    session = writer.session if writer else None
    prompt = prompt_for(entry, session, memory.project, memory.dirs)
    # A part of a short entry is injected with the whole.
    whole = [e for e in document.entries if e.line <= entry.line][-1:] or [entry]
    snapshot = build_context(memory, [document])
    return Details(
        entry,
        document.parts(entry),
        snapshot.reason(whole[0]),
        writer,
        entry.id in facts.edited,
        facts.recalls.get(entry.id, 0),
        prompt.text if prompt else None,
        snapshot.overrulings.of(whole[0]),
    )


# The document that `glmem export` prints: each entry below its place, without its stamp.

_LIST_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])[ \t]")


def _as_markdown(entries: Iterable[Entry], project: str) -> Iterator[str]:
    """The document in pieces, each beginning with the line ends that set it off."""
    for scope, in_store in groupby(entries, attrgetter("scope")):
        yield "\n\n# " + ("Global memory" if scope is Scope.GLOBAL else f"Memory of {project}")
        for name, in_file in groupby(in_store, attrgetter("file")):
            if scope is Scope.LOCAL:
                yield f"\n\n## {name}"
            # What has no place goes first, or it would seem to stand under the last heading.
            yield from _file(sorted(in_file, key=lambda entry: bool(entry.trail)))


def _file(entries: Iterable[Entry]) -> Iterator[str]:
    last: Entry | None = None
    for (headings, lead_in), run in groupby(entries, attrgetter("headings", "lead_in")):
        gap = "\n\n"
        if headings != (last.headings if last else ()):
            yield f"\n\n### {' › '.join(headings)}" if headings else "\n\n---"
        elif last and last.lead_in and not lead_in:
            yield "\n\n---"
        if lead_in and not (last and last.headings == headings and last.text.endswith(lead_in)):
            yield f"\n\n{lead_in}"
        for last in run:
            text = last.text if last.part else _as_item(last.text)
            is_item = bool(_LIST_ITEM.match(text))
            yield (gap if is_item else "\n\n") + text
            gap = "\n" if is_item else "\n\n"


def _as_item(text: str) -> str:
    """Inside a list item, an entry's own headings and code fences cannot take in the next entry."""
    if _LIST_ITEM.match(text) and "\n" not in text:
        return text
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)


# Ranked search, and the embeddings for it.

semantic = typer.Typer(help="Search by meaning too, with a local model.", no_args_is_help=True)
commands.add_typer(semantic, name="semantic")

_FEW_ENTRIES = 32


@commands.command()
def search(
    context: typer.Context,
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="Words or a question.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many entries.")] = 10,
    type: Annotated[
        str | None,
        typer.Option(metavar="T", help="Only this type.", autocompletion=console.types),
    ] = None,
    scope: Annotated[str | None, typer.Option(metavar="S", help="local or global.")] = None,
    where: Annotated[
        str | None,
        typer.Option(
            metavar="QUERY",
            help="Only entries that this matches, as in `glmem list`.",
            autocompletion=console.query,
        ),
    ] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="In every project that `glmem projects` lists.")
    ] = False,
    conversations: Annotated[
        bool, typer.Option("--conversations", help="In this project's past conversations instead.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find entries in both stores, best first. Of a long one, show the passage that matched."""
    from glmem.projects.overview import Found, search_everywhere
    from glmem.query.language import Query
    from glmem.search.ranking import matching_passage

    if conversations:
        if type or scope or where or all_projects:
            raise typer.BadParameter("--conversations goes only with --limit and --json.")
        search_conversations(context, " ".join(query), limit, as_json)
        return
    memory, words, narrowing = open_memory(context), " ".join(query), Query.parse(where or "")

    def best(there: Memory, scope: str | None) -> list[Hit]:
        return _best(there, words, limit, type, scope, narrowing)

    if all_projects:
        if not (scopes := [known for known in Scope if (scope or known).casefold() == known]):
            raise typer.BadParameter("--scope is local or global.")
        found = search_everywhere(memory, words, best, scopes)[:limit]
    else:
        found = [Found(None, hit) for hit in best(memory, scope)]
    if as_json:
        rows = [hit.entry.to_json() | {"score": hit.score} for _, hit in found]
        for row, (project, _) in zip(rows, found, strict=True) if all_projects else ():
            row["project"] = project and str(project.path)
        say_json(rows)
        return
    for project, hit in found:
        place = f"in {shorten_home(project.path)}" if project else ""
        note = "  ".join(filter(None, [place, hit.later and f"overruled by {hit.later.id}"]))
        say_entry(hit.entry, matching_passage(mask(hit.entry.text), words), note=note)
    if not found:
        also = " With --conversations it searches what was said." if memory.local else ""
        say(f"No match. Try other words, or fewer.{also}")


def _best(
    memory: Memory, words: str, limit: int, type: str | None, scope: str | None, narrowing: Query
) -> list[Hit]:
    """Looks further and further down the ranking, until enough hits pass `narrowing`."""
    from glmem.query.language import Facts
    from glmem.query.matching import matching
    from glmem.search.recall import Recall

    facts, depth = facts_for(memory, narrowing) if narrowing else Facts(), limit
    with Recall(memory) as recall:
        _sync(recall)
        # With no agent or UI running, this is the only chance for new entries to be embedded.
        recall.embed(at_most=_FEW_ENTRIES)
        while True:
            results = recall.search(words, depth, type, scope)
            # A correction may come from the other store. The hit that it overrules names it.
            found = (
                h.entry
                for h in results.hits
                if not scope or h.entry.scope == scope.strip().casefold()
            )
            passed = {entry.id for entry in matching(narrowing, found, facts)}
            if len(passed) >= limit or len(results.hits) < depth:
                break
            depth *= 10
    if results.note:
        warn(results.note)
    return [hit for hit in results.hits if hit.entry.id in passed][:limit]


@semantic.command()
def on(context: typer.Context) -> None:
    """Download the model and turn it on. Embeds this project's and global memory."""
    from glmem.search.embeddings import download_model
    from glmem.search.recall import Recall
    from glmem.store.settings.user import set_option

    memory = open_memory(context)
    name = memory.config.embedding_model
    files = download_model(name)
    from glmem.search.vectors import Embedder

    Embedder(name, files)  # A model that does not load must not be turned on.
    set_option(memory.dirs, "semantic", True)
    with Recall(memory) as recall:
        _sync(recall)
        with progress_bar("Embedding") as report:
            recall.embed(report)
        say(_status(recall, name))


@semantic.command()
def off(context: typer.Context) -> None:
    """Search by words alone. The model and the embeddings are kept."""
    from glmem.store.settings.user import set_option

    set_option(open_memory(context).dirs, "semantic", False)
    say("Semantic search is off.")


@semantic.command()
def status(context: typer.Context, as_json: JsonFlag = False) -> None:
    """Say whether it is on, and how many entries are embedded."""
    from glmem.search.embeddings import find_model
    from glmem.search.recall import Recall

    memory = open_memory(context)
    state = {"on": memory.config.semantic, "model": memory.config.embedding_model}
    if not memory.config.semantic:
        if as_json:
            say_json(state)
        else:
            say("Semantic search is off. `glmem semantic on` downloads the model and turns it on.")
        return
    find_model(memory.config.embedding_model)
    with Recall(memory) as recall:
        _sync(recall)
        if as_json:
            say_json(state | dict(zip(("embedded", "entries"), recall.embedded(), strict=True)))
        else:
            say(_status(recall, memory.config.embedding_model))


def _status(recall: Recall, model: str) -> str:
    done, total = recall.embedded()
    rest = " `glmem semantic on` embeds the rest." if done < total else ""
    entries = counted(total, "entry", "entries")
    return f"Semantic search is on, with {model}: {done:,} of {entries} embedded.{rest}"


def _sync(recall: Recall) -> None:
    with progress_bar("Indexing") as report:
        recall.sync(report)
