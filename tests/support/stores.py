"""Small helpers for putting stores on disk and reading them back."""

import os
import pickle
import select
import signal
import traceback
import zlib

import pytest

from glmem.store.format.document import Document
from glmem.store.journal import diff, rows
from glmem.store.model import Scope

HANG_SECONDS = 600
_NOBODY = 65534
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs links, modes or fork")


def stamp(second=0, tag="019ee9a1", day="2026-06-21"):
    return f"<!-- {day} 09:{second // 60 % 60:02}:{second % 60:02} [{tag}] -->"


def stamped(*texts, tag="019ee9a1", day="2026-06-21"):
    """A file's text as pi-gl-mem writes it."""
    return "\n\n".join(f"{stamp(n, tag, day)}\n{text}" for n, text in enumerate(texts))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def rename(folder, name):
    """Rename a folder from outside it, since Windows moves no process's working directory."""
    os.chdir(folder.parent)
    return folder.rename(folder.with_name(name))


def document(content, name="MEMORY.md"):
    data = content if isinstance(content, bytes) else content.encode()
    return Document(Scope.LOCAL, name, data, signature=(0, 0, len(data), 0))


def texts(entries):
    return [entry.text for entry in entries]


def tree(folder):
    """Every file's bytes, for comparing a folder before and after."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def in_child(work):
    """Run `work` in a forked process, where it may set limits. Gives its result, or fails as it did."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            try:
                outcome = (work(), None)
            except BaseException:
                outcome = (None, traceback.format_exc())
            with open(writer, "wb") as pipe:
                pickle.dump(outcome, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with open(reader, "rb") as pipe:
            assert select.select([pipe], [], [], HANG_SECONDS)[0], "The child hangs."
            result, failure = pickle.load(pipe)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert failure is None, failure
    return result


def unprivileged(folder, work):
    """`in_child`, as a user whom permissions bind. Under root, `folder` is given to that user.

    Pytest's own folders are closed to other users, so `folder` has to lie outside them.
    """

    def run():
        if os.geteuid() == 0:
            for path in (folder, *folder.rglob("*")):
                os.lchown(path, _NOBODY, _NOBODY)
            os.setgroups([])
            os.setgid(_NOBODY)
            os.setuid(_NOBODY)
        return work()

    return in_child(run)


def open_tree(folder):
    """`tree` for a folder with open databases. On POSIX, closing a file drops this process's locks on it."""
    return tree(folder) if os.name == "nt" else in_child(lambda: tree(folder))


def stored_bytes(database):
    """All that the journal's folder holds, with the compressed bases unpacked."""
    bases = database.read(lambda db: db.execute("SELECT content FROM bases").fetchall())
    unpacked = [zlib.decompress(content) for (content,) in bases]
    return b"\0".join([*open_tree(database.path.parent).values(), *unpacked])


def check_journal(memory):
    """Every patch passes its checksum, none is pending, and each chain ends at the real file."""
    memory.history.observe()

    def check(db):
        assert not rows.being_written(db)
        for store in memory.stores:
            sql = "SELECT id, name FROM files WHERE store = ?"
            for file, name in db.execute(sql, (rows.find_store(db, store),)).fetchall():
                data = bytearray(rows.content(db, file, 0))
                sql = "SELECT crc, hunks FROM patches WHERE file = ? ORDER BY id"
                for crc, hunks in db.execute(sql, (file,)):
                    diff.apply(data, diff.unpack(hunks))
                    assert zlib.crc32(data) == crc
                assert data == store.read(name.decode()).data

    memory.database.read(check)
    assert not memory.database.set_aside_copies()
