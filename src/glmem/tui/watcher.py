"""Tells when the stores may have changed.

File events only ever mean "look again". They go silent in too many ways to be trusted alone,
so the files that agents write most are also checked twice a second, and all of them now and then.
"""

from __future__ import annotations

import os
import platform
import threading
import time
from collections.abc import Callable
from pathlib import Path

from glmem.store.disk.folder import signature_of
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.tui.jobs import start_thread

_PULSE_SECONDS = 0.5
_SWEEP_SECONDS = 30.0
_SWEEP_SHARE = 1 / 300
"""The share of one core that looking at every file may take."""


class Watcher:
    def __init__(
        self,
        memory: Memory,
        rescan: Callable[[], None],
        on_polling: Callable[[str], None],
        on_journal: Callable[[], None],
    ) -> None:
        self._on_journal, self._journal = on_journal, object()
        self._memory, self._rescan, self._on_polling = memory, rescan, on_polling
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="glmem-watcher", daemon=True)
        self._pulse: list[object] = []
        self._next_sweep = 0.0
        self._cost = 0.0

    def start(self) -> None:
        start_thread(self._thread)

    def stop(self) -> None:
        """Waits a little: a thread that is in watchfiles' native code at exit aborts the process."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(0.3)

    def _run(self) -> None:
        self._look(_SWEEP_SECONDS)
        reason = self._reason_to_poll()
        while not (reason or self._stop.is_set()):
            try:
                self._follow_events()
            except FileNotFoundError:
                self._stop.wait(0.05)  # A folder went away between listing and watching it.
            except Exception as error:  # watchfiles raises several kinds, from native code.
                reason = f"file events failed ({error})"
        if reason:
            self._next_sweep = 0
            self._on_polling(reason)
        while not self._stop.wait(_PULSE_SECONDS):
            self._look_if_due(_PULSE_SECONDS)

    def _reason_to_poll(self) -> str:
        forced = os.environ.get("WATCHFILES_FORCE_POLLING", "").lower()
        if self._memory.config.poll or forced not in ("", "false", "disable", "disabled"):
            return "polling is turned on"
        on_wsl = "microsoft" in platform.release().lower()
        if on_wsl and any(store.root.is_relative_to("/mnt") for store in self._memory.stores):
            return "WSL sends no file events from Windows drives"
        return ""

    def _follow_events(self) -> None:
        """Returns when the folders to watch are no longer the same ones."""
        import watchfiles

        if not (folders := self._folders()):
            self._stop.wait(_PULSE_SECONDS)
            self._look_if_due(_SWEEP_SECONDS)
            return
        for events in watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            force_polling=False,
            step=25,
            debounce=200,
            rust_timeout=int(_PULSE_SECONDS * 1000),
            yield_on_timeout=True,
            stop_event=self._stop,
        ):
            if events:
                self._look(_SWEEP_SECONDS)
            else:
                self._look_if_due(_SWEEP_SECONDS)
            # A folder that is made again can get its old inode back, so its event counts too.
            if self._folders() != folders or any(Path(path) in folders for _, path in events):
                self._next_sweep = 0
                return

    def _folders(self) -> dict[Path, int]:
        found = {}
        for store in self._memory.stores:
            for folder in (store.root_of(name) / name for name in self._folder_names()):
                if os.path.isdir(folder) and (signature := _signature(folder)):
                    found[folder] = signature[-1]
        return found

    def _folder_names(self) -> list[str]:
        worktree = self._memory.worktree
        return ["", *names.FOLDERS, *([f"slots/{worktree}"] if worktree else [])]

    def _take_pulse(self) -> list[object]:
        hot = (
            *self._folder_names(),
            *names.LONG_TERM,
            names.SCRATCHPAD,
            names.SETTINGS,
            self._memory.daily(),
        )
        return [
            _signature(store.root_of(name) / name) for store in self._memory.stores for name in hot
        ]

    def _look_if_due(self, sweep_seconds: float) -> None:
        # A recall changes no file of the stores, only the journal's write-ahead log.
        if self._journal != (journal := _signature(Path(f"{self._memory.database.path}-wal"))):
            self._journal = journal
            self._on_journal()
        if time.monotonic() >= self._next_sweep or self._take_pulse() != self._pulse:
            self._look(sweep_seconds)

    def _look(self, sweep_seconds: float) -> None:
        self._pulse, began = self._take_pulse(), time.thread_time()
        self._rescan()
        # A look that finds changes also reads them, which says nothing about the next one.
        self._cost = min(time.thread_time() - began, 2 * self._cost + 0.001)
        pause = max(sweep_seconds, self._cost / _SWEEP_SHARE)
        self._next_sweep = time.monotonic() + min(pause, _SWEEP_SECONDS)


def _signature(path: Path) -> tuple[int, ...] | None:
    try:
        return signature_of(path.stat())
    except OSError:
        return None
