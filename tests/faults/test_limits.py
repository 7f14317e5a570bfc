"""The largest things that a store meets, each in a child with a memory cap and a hang guard."""

import random
import resource
import sys
import time
from pathlib import Path

import pytest

from glmem.purge.purge import purge
from glmem.store.disk import locking
from glmem.store.errors import FileError, RefusedError
from tests.support.stores import in_child, stamp, stamped, texts, write

MB = 2**20


def capped(megabytes, work):
    """Run `work` with this much more memory than the process has now."""

    def run():
        if sys.platform == "linux":
            pages = int(Path("/proc/self/statm").read_text().split()[0])
            limit = pages * resource.getpagesize() + megabytes * MB
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        return work()

    return in_child(run)


def test_every_limit_refuses_without_loading_what_is_past_it(memory, root):
    text = "x" * (50 * MB)
    for name in ("MEMORY.md", "SCRATCHPAD.md", "pi_gl_settings.json"):
        with (root / name).open("wb") as file:
            file.truncate(1024 * MB)

    def work():
        entry = memory.add("fine", "global")
        for change in (
            memory.add,
            memory.scratchpad.add,
            lambda text: memory.edit(entry, text),
            lambda text: memory.files.overwrite("global", "MEMORY.md", text),
            lambda text: memory.files.write_slot("focus", text),
        ):
            with pytest.raises(RefusedError, match="1 MB"):
                change(text)
        with pytest.raises(RefusedError, match="2,000 characters"):
            memory.files.write_slot("focus", "x" * 2001)
        for change in (memory.add, memory.scratchpad.add):
            with pytest.raises(FileError, match="64 MB"):
                change("small")
        memory.history.observe()
        assert (memory.entries(), "64 MB" in memory.settings().problem) == ([entry], True)
        locking.WAIT_SECONDS = 0.01
        with locking.locked([memory.global_store]), pytest.raises(FileError, match=r"\.lock"):
            memory.delete(entry)

    capped(30, work)


def test_an_append_never_takes_a_file_past_the_limit_where_it_would_be_skipped(memory, root):
    path = write(root / "MEMORY.md", (b"x" * 1023 + b"\n") * (64 * 1024 - 1))

    def work():
        with pytest.raises(RefusedError, match="64 MB"):
            memory.add("y" * 1024)

    capped(400, work)
    assert path.stat().st_size == 64 * MB - 1024


@pytest.mark.parametrize("piece", [" ", "`", "\\<!-- ", "\u0323\u0301"], ids=ascii)
def test_a_line_of_10_mb_is_read_changed_around_and_restored(memory, root, piece, long_run):
    # Marks take the longest, and a tenth of them would already take hours in quadratic time.
    size = (10 * MB if long_run or piece.isascii() else MB) // len(piece.encode())
    path = write(root / "MEMORY.md", stamped("before", f"x{piece * size}x", "after"))
    write(root / "SCRATCHPAD.md", f"- [ ] x{piece * size}x")

    def work():
        content = path.read_bytes()
        _, line, _ = memory.entries()
        memory.delete(line)
        memory.add("later")
        memory.history.revert(1)
        assert path.read_bytes().startswith(content)
        assert len(memory.scratchpad.items()) == 1

    capped(300, work)


SHAPES = {
    "stamped": lambda count: stamped(*(f"entry {n}\nsame line" for n in range(count))),
    "one list": lambda count: f"{stamp()}\n" + "".join(f"- item {n}\n" for n in range(count)),
    "unstamped": lambda count: "".join(f"paragraph {n}\n\n" for n in range(count)),
    "twins": lambda count: f"{stamp()}\nsame\n\n" * count,
}


def change_half_in_bulk(memory, shape, count):
    """Gives the CPU seconds that it took."""
    write(memory.local.root / "MEMORY.md", SHAPES[shape](count))
    start, entries = time.process_time(), memory.entries("local")
    ids = [entry.id for entry in random.Random(1).sample(entries, count // 2)]
    for change, left in (
        (memory.delete, count - len(ids)),
        (lambda *ids: memory.move(*ids, scope="global"), count - len(ids)),
        (memory.pin, count),
    ):
        change(*ids)
        assert len(memory.read("local").entries) == left
        # With an append in between, undo has to merge.
        write(
            memory.local.root / "MEMORY.md", memory.read("local").data + f"\n\n{stamp(9)}".encode()
        )
        memory.history.undo()
        assert texts(memory.entries()) == texts(entries)
        write(memory.local.root / "MEMORY.md", SHAPES[shape](count))
    purge(memory, entries[0])
    return time.process_time() - start


@pytest.mark.parametrize("shape", SHAPES)
def test_half_of_a_large_file_is_deleted_moved_and_pinned_and_each_undoes(memory, shape, long_run):
    def work():
        small = change_half_in_bulk(memory, shape, 3000 if long_run else 1000)
        if long_run:
            assert change_half_in_bulk(memory, shape, 30_000) < 10 * 3 * small

    capped(1000, work)
