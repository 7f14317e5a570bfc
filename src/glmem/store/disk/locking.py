"""The lock that glmem's writers share, across processes and threads."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from glmem.store.disk import file_io, repository
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved, top_of
from glmem.store.errors import FileError, NoStoreError, file_error
from glmem.store.format.names import LOCK
from glmem.store.model import Scope

WAIT_SECONDS = 10.0
_SAFE_OPEN = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


def try_lock(descriptor: int) -> bool:
    """Take the lock on an open file if it is free. The system frees it when its holder dies."""
    # filelock takes longer to load than most commands take to run, and elsewhere does just this.
    if sys.platform == "win32":
        from filelock import lock_descriptor

        return bool(lock_descriptor(descriptor, blocking=False))
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            return False
        raise
    return True


def _acquire(descriptor: int, path: Path, wait: float | None) -> None:
    wait = WAIT_SECONDS if wait is None else wait
    deadline = time.monotonic() + wait
    while not try_lock(descriptor):
        if time.monotonic() >= deadline:
            raise FileError(
                f"Waited {wait:g} s for the lock {path}, which another process holds. "
                "Nothing was changed; try again."
            )
        # The jitter keeps a crowd of waiters from starving one of them.
        time.sleep(0.001 + os.urandom(1)[0] / 64_000)


@contextlib.contextmanager
def file_lock(path: Path, wait: float | None = None, mode: int = 0o666) -> Iterator[int]:
    with contextlib.ExitStack() as stack:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | _SAFE_OPEN, mode)
            stack.callback(os.close, descriptor)
            _acquire(descriptor, path, wait)
        except OSError as error:
            raise file_error("lock", path, error) from error
        yield descriptor


@contextlib.contextmanager
def folders_locked(files: Iterable[Path]) -> Iterator[None]:
    """Keep apart writers who reach one file by links from different stores, and so share no `.lock`.

    Windows and some network file systems cannot lock a folder, and go without.
    """
    with contextlib.ExitStack() as stack:
        for folder in sorted({resolved(parent) for parent in {file.parent for file in files}}):
            with contextlib.suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | getattr(os, "O_DIRECTORY", 0))
                stack.callback(os.close, descriptor)
                _acquire(descriptor, folder, None)
        yield


@contextlib.contextmanager
def locked(stores: Iterable[Store], wait: float | None = None) -> Iterator[None]:
    """Hold the locks of all these stores, taken in one order everywhere."""
    by_root = {store.root: store for store in stores}
    mains = [store.main_root for store in by_root.values() if store.main_root]
    by_root = {root: Store(Scope.LOCAL, root) for root in mains} | by_root
    with contextlib.ExitStack() as stack:
        for root, store in sorted(by_root.items()):
            if store.scope is Scope.LOCAL and not store.exists and root not in mains:
                raise NoStoreError(f"{root} is gone. Run `glmem init` to make it again.")
            store.require_unbarred()
            file_io.require_writable(root)
            try:
                file_io.make_folder(root)
            except OSError as error:
                raise file_error("create", root, error) from error
            descriptor = stack.enter_context(file_lock(root / LOCK, wait))
            with contextlib.suppress(OSError):
                if os.fstat(descriptor).st_size == 0:
                    # Windows locks the first byte, so the identity starts after it.
                    os.write(descriptor, b"\n" + os.urandom(12).hex().encode() + b"\n")
        shared = (store for store in by_root.values() if wait is None and store.is_in_git)
        checkouts = set(filter(None, (top_of(store.root) for store in shared)))
        for top in checkouts:
            repository.wait_for_git(top)
        yield
        for top in checkouts:  # If one began meanwhile, what it overwrites can then be put back.
            repository.wait_for_git(top)


def identity(root: Path) -> str | None:
    """The random name in a store's lock file, by which its history follows a moved folder."""
    try:
        descriptor = os.open(root / LOCK, os.O_RDONLY | _SAFE_OPEN)
        try:
            os.lseek(descriptor, 1, os.SEEK_SET)
            found = re.search(rb"[0-9a-f]{24}", os.read(descriptor, 32))
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return found[0].decode() if found else None
