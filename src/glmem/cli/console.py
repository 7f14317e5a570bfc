"""What every command shares: the memory it works on, and how it prints and asks."""

from __future__ import annotations

import json
import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.terminal import complain
from glmem.text.display import printable

if TYPE_CHECKING:
    from glmem.store.memory import Memory
    from glmem.store.model import Entry

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesFlag = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


def open_memory(context: typer.Context, *, observe: bool = False) -> Memory:
    """The person's memory in the working directory. Its warnings are printed as the command ends.

    With `observe`, changes that were made outside glmem are recorded first.
    """
    from glmem.store.memory import Memory
    from glmem.store.model import Actor

    memory = Memory(actor=Actor(interface="cli"))

    def finish() -> None:
        for warning in memory.take_warnings():
            warn(warning)
        memory.close()

    context.call_on_close(finish)
    if observe:
        memory.history.observe()
    return memory


def say(text: str = "") -> None:
    """Print a line. Stored text may be in it: nothing in it can act on the terminal."""
    print(printable(text))


def warn(message: str) -> None:
    complain(f"warning: {message}")


def say_json(value: object) -> None:
    """Print JSON with its text intact, but with terminal controls written as escapes."""
    print(printable(json.dumps(value, ensure_ascii=False), lambda char: json.dumps(char)[1:-1]))


def say_entry(entry: Entry, text: str | None = None) -> None:
    """Print all of an entry, under a line that says which it is."""
    from glmem.text.display import local_time

    facts = [entry.id, entry.place, local_time(entry.when), entry.type, entry.pinned and "pinned"]
    say("  ".join(str(fact) for fact in facts if fact))
    say("    " + (entry.text if text is None else text).replace("\n", "\n    "))


def confirm(question: str, yes: bool = False) -> bool:
    """Ask y/N. No answer, as when nothing is attached to the input, is no."""
    if yes:
        return True
    try:
        return input(f"{printable(question)} [y/N] ").strip().casefold() in ("y", "yes", "ｙ")
    except EOFError:
        print()
        return False


def exit_on_signals() -> None:
    """End by exit when killed or when the terminal closes, so that temporary folders are removed."""
    for name in ("SIGHUP", "SIGTERM"):
        if number := getattr(signal, name, None):
            signal.signal(number, lambda received, _: sys.exit(128 + received))
