"""Commands: search and semantic."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import JsonFlag, open_memory, say, say_entry, say_json, warn
from glmem.text.display import counted

if TYPE_CHECKING:
    from glmem.recall.searching import Recall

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
    type: Annotated[str | None, typer.Option(metavar="T", help="Only this type.")] = None,
    scope: Annotated[str | None, typer.Option(metavar="S", help="local or global.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find entries in both stores, best first."""
    from glmem.recall.searching import Recall
    from glmem.safety.secrets import mask

    memory = open_memory(context)
    with Recall(memory) as recall:
        _sync(recall)
        # With no agent or UI running, this is the only chance for new entries to be embedded.
        recall.embed(at_most=_FEW_ENTRIES)
        results = recall.search(" ".join(query), limit, type, scope)
    if results.note:
        warn(results.note)
    if as_json:
        say_json([hit.entry.to_json() | {"score": hit.score} for hit in results.hits])
    elif not results.hits:
        say("No match. Try other words, or fewer.")
    else:
        for hit in results.hits:
            say_entry(hit.entry, mask(hit.entry.text))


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
def status(context: typer.Context) -> None:
    """Say whether it is on, and how many entries are embedded."""
    from glmem.recall.searching import Recall
    from glmem.recall.semantic.model_files import find_model

    memory = open_memory(context)
    if not memory.config.semantic:
        say("Semantic search is off. `glmem semantic on` downloads the model and turns it on.")
        return
    find_model(memory.config.embedding_model)
    with Recall(memory) as recall:
        _sync(recall)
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
