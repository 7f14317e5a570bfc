"""Commands: search and semantic."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli import completion
from glmem.cli.console import JsonFlag, open_memory, say, say_entry, say_json, warn
from glmem.cli.entries.selecting import facts_for
from glmem.text.display import counted

if TYPE_CHECKING:
    from glmem.query.language import Query
    from glmem.recall.hits import Hit
    from glmem.recall.searching import Recall
    from glmem.store.memory import Memory

commands = typer.Typer()
semantic = typer.Typer(help="Search by meaning too, with a local model.", no_args_is_help=True)
commands.add_typer(semantic, name="semantic")

_QUIET_SECONDS = 0.5
_FEW_ENTRIES = 32


@commands.command()
def search(
    context: typer.Context,
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="Words or a question.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many entries.")] = 10,
    type: Annotated[
        str | None,
        typer.Option(metavar="T", help="Only this type.", autocompletion=completion.types),
    ] = None,
    scope: Annotated[str | None, typer.Option(metavar="S", help="local or global.")] = None,
    where: Annotated[
        str | None,
        typer.Option(
            metavar="QUERY",
            help="Only entries that this matches, as in `glmem list`.",
            autocompletion=completion.query,
        ),
    ] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="In every project that `glmem projects` lists.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find entries in both stores, best first. Of a long one, show the passage that matched."""
    from glmem.projects.everywhere import Found, search_everywhere
    from glmem.query.language import Query
    from glmem.recall.highlighting import matching_passage
    from glmem.safety.secrets import mask
    from glmem.store.disk.locations import shorten_home
    from glmem.store.model import Scope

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
        note = f"in {shorten_home(project.path)}" if project else ""
        say_entry(hit.entry, matching_passage(mask(hit.entry.text), words), note=note)
    if not found:
        say("No match. Try other words, or fewer.")


def _best(
    memory: Memory, words: str, limit: int, type: str | None, scope: str | None, narrowing: Query
) -> list[Hit]:
    """Looks further and further down the ranking, until enough hits pass `narrowing`."""
    from glmem.query.facts import Facts
    from glmem.query.matching import matching
    from glmem.recall.searching import Recall

    facts, depth = facts_for(memory, narrowing) if narrowing else Facts(), limit
    with Recall(memory) as recall:
        _sync(recall)
        # With no agent or UI running, this is the only chance for new entries to be embedded.
        recall.embed(at_most=_FEW_ENTRIES)
        while True:
            results = recall.search(words, depth, type, scope)
            passed = {e.id for e in matching(narrowing, (hit.entry for hit in results.hits), facts)}
            if len(passed) >= limit or len(results.hits) < depth:
                break
            depth *= 10
    if results.note:
        warn(results.note)
    return [hit for hit in results.hits if hit.entry.id in passed][:limit]


@semantic.command()
def on(context: typer.Context) -> None:
    """Download the model, embed this project's and global memory, and turn it on."""
    from glmem.recall.searching import Recall
    from glmem.recall.semantic.model_files import download_model
    from glmem.store.settings.user import set_option

    memory = open_memory(context)
    name = memory.config.embedding_model
    files = download_model(name)
    from glmem.recall.semantic.embedder import Embedder

    Embedder(name, files)  # A model that does not load must not be turned on.
    set_option(memory.dirs, "semantic", True)
    with Recall(memory) as recall:
        _sync(recall)
        with _progress("Embedding") as report:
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
    from glmem.recall.searching import Recall
    from glmem.recall.semantic.model_files import find_model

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
    with _progress("Indexing") as report:
        recall.sync(report)


@contextlib.contextmanager
def _progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal's stderr, once the work has taken long enough to be noticed."""
    started, bar = time.monotonic(), None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and sys.stderr.isatty() and time.monotonic() - started > _QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = shown.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(label)
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=total)

    with contextlib.ExitStack() as shown:
        yield report
