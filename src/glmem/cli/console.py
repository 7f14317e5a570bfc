"""What every command shares: the memory it works on, and how it prints and asks."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.terminal import complain, is_typed_input
from glmem.safety.secrets import mask
from glmem.store.disk.processes import read_stdin
from glmem.store.errors import GlmemError, RefusedError
from glmem.store.model import Actor, Entry, EntryType
from glmem.text.display import excerpt, local_time, printable

if TYPE_CHECKING:
    from glmem.store.memory import Memory


JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesFlag = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
UNDO_HINT = "`glmem undo` takes this back."


def open_memory(context: typer.Context, *, observe: bool = False) -> Memory:
    """The person's memory in the working directory. Its warnings are printed as the command ends.

    With `observe`, changes that were made outside glmem are recorded first.
    """
    from glmem.store.memory import Memory

    memory = Memory(actor=Actor(interface="cli"))

    is_doctor = context.info_name == "doctor"  # It changes nothing.

    def finish() -> None:
        # What lies behind a link that is not followed would otherwise just seem to be missing.
        trust = None if is_doctor else memory.trust
        if trust and trust.barred_links() and (notice := trust.take_notice("cli")):
            warn(notice)
        for warning in memory.take_warnings():
            warn(warning)
        memory.close()

    context.call_on_close(finish)
    if observe:
        memory.history.observe()
    elif not is_doctor:
        memory.follow_git()
    return memory


def say(text: str = "") -> None:
    """Print a line. Stored text may be in it: nothing in it can act on the terminal."""
    print(printable(text))


def warn(message: str) -> None:
    complain(f"warning: {message}")


def say_json(value: object) -> None:
    """Print JSON with its text intact, but with terminal controls written as escapes."""
    print(printable(json.dumps(value, ensure_ascii=False), lambda char: json.dumps(char)[1:-1]))


def say_entry(
    entry: Entry, text: str | None = None, *, note: str = "", reveal: bool = False
) -> None:
    """Print an entry, or `text` in its stead, under a line that says which it is and its place."""
    facts = [entry.id, entry.place, local_time(entry.when), entry.type, entry.pinned and "pinned"]
    say("  ".join(str(fact) for fact in (*facts, note) if fact))
    if entry.trail:
        say(f"  § {entry.trail if reveal else mask(entry.trail)}")
    if text is None:
        text = entry.text if reveal else mask(entry.text)
    say("    " + text.replace("\n", "\n    "))


def read_input(*, one_line: bool = False) -> str:
    """Standard input as text. Bytes that are not UTF-8 arrive as they do in an argument."""
    return read_stdin(one_line=one_line).decode("utf-8-sig", "surrogateescape")


def confirm(question: str, yes: bool = False) -> bool:
    """Ask y/N. No answer, as when nothing is attached to the input, is no."""
    if yes:
        return True
    print(f"{printable(question)} [y/N]", end=" ", flush=True)
    if not (answer := read_input(one_line=True)):
        print()
    return _is_yes(answer)


def require_consent(question: str, refusal: str, *, shown: Iterable[str] = ()) -> None:
    """Show some lines and ask, on stderr so that the output can be piped. Raises unless told yes."""
    print(printable("\n".join([*shown, f"{question} [y/N]"])), end=" ", file=sys.stderr, flush=True)
    answer = read_input(one_line=True)
    if not (answer and is_typed_input()):
        print(file=sys.stderr)
    if not _is_yes(answer):
        raise RefusedError(f"{refusal} Answer y, or pass --yes.")


def _is_yes(answer: str) -> bool:
    """ㅛ is the y key with a Korean input method on."""
    return answer.strip().casefold() in ("y", "yes", "ｙ", "ｙｅｓ", "ㅛ")


@contextlib.contextmanager
def in_editor(content: bytes) -> Iterator[bytes]:
    """Gives what the person made of `content`. If saving it fails, the error says where it is."""
    from glmem.store.disk.editor import run_editor

    edited, copy = run_editor(content)
    try:
        yield edited
    except GlmemError as error:
        if edited.strip():
            raise GlmemError(f"{error} Your text is kept in {copy}.") from None
        copy.unlink()
        raise
    copy.unlink()


def exit_on_signals() -> None:
    """End by exit when killed or when the terminal closes, so that temporary folders are removed."""
    for name in ("SIGHUP", "SIGTERM"):
        if number := getattr(signal, name, None):
            signal.signal(number, lambda received, _: sys.exit(128 + received))


# What the shell offers for ids, types, notes, slots, tools and queries.

_MOST_IDS = 200


def _bash_words() -> list[str]:
    """The line, if bash is completing. It breaks words at a colon: `type:b` is `type`, `:` and `b`."""
    is_bash = os.environ.get("_GLMEM_COMPLETE") == "complete_bash"
    return os.environ.get("COMP_WORDS", "").split() if is_bash else []


def step_past_colon() -> None:
    """Straight after `type:`, bash says that the colon is being completed, but inserts after it."""
    if (words := _bash_words()) and words[(at := int(os.environ["COMP_CWORD"])) :] == [":"]:
        os.environ["COMP_CWORD"] = str(at + 1)


def _memory(context: typer.Context) -> Memory:
    """No callback runs while the shell completes, so -C has not been acted on."""
    from glmem.store.memory import Memory

    return Memory(os.path.expanduser(context.find_root().params.get("directory") or "."))


def _described(text: str) -> str:
    """typer writes a description into a line of shell code, so only harmless characters stay."""
    words = "".join(c if c.isalnum() or c in ".,/-_" else " " for c in mask(text[:2000]))
    return excerpt(words, 50)


def ids(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    with contextlib.suppress(GlmemError, OSError), _memory(context) as memory:
        entries = (entry for document in memory.documents() for entry in document.entries)
        found = islice((entry for entry in entries if entry.id.startswith(incomplete)), _MOST_IDS)
        return [(entry.id, _described(entry.text)) for entry in found]
    return []


def types(incomplete: str) -> list[str]:
    return [type.value for type in EntryType if type.startswith(incomplete)]


def ids_then_type(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    is_first = not (context.params.get("words") or context.params.get("where"))
    names = [] if is_first else [(name, "type") for name in [*types(""), "none"]]
    return [pair for pair in names if pair[0].startswith(incomplete)] or ids(context, incomplete)


def files(context: typer.Context, incomplete: str) -> list[str]:
    with contextlib.suppress(GlmemError, OSError), _memory(context) as memory:
        names = memory.store("local").scan().files
        # A repository can bring any name, and typer does not quote what it hands to the shell.
        plain = (name for name in names if all(c.isalnum() or c in "./-_ " for c in name))
        found = sorted(name for name in plain if name.startswith(incomplete))
        return [name.replace(" ", "\\ ") for name in found] if _bash_words() else found
    return []


def _titles(context: typer.Context, folder: str, incomplete: str) -> list[str]:
    found = files(context, folder + incomplete)
    return [name.removeprefix(folder).removesuffix(".md") for name in found]


def notes(context: typer.Context, incomplete: str) -> list[str]:
    return _titles(context, "notes/", incomplete)


def slots(context: typer.Context, incomplete: str) -> list[str]:
    return _titles(context, "slots/", incomplete)


def tools(incomplete: str) -> list[str]:
    from glmem.agent.registry import TOOLS

    return [name for name in TOOLS if name.startswith(incomplete)]


def query(incomplete: str) -> list[str]:
    from glmem.query.language import completions

    words = _bash_words()[: int(os.environ.get("COMP_CWORD") or 0)]
    if len(words) > 1 and words[-1] == ":":
        key = f"{words[-2]}:"
        return [term.removeprefix(key) for term in completions(key + incomplete)]
    return completions(incomplete)


# Progress.

_QUIET_SECONDS = 0.5


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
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
