"""The proposals that wait, kept current, and the run of `learn` or `tidy` that is under way."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from textual.message_pump import MessagePump

from glmem.store.errors import GlmemError, JournalError
from glmem.store.journal.database import open_proposals
from glmem.store.memory import Memory
from glmem.tui.jobs import Job, from_thread, report_from_thread, start_thread
from glmem.tui.safe_text import toast

if TYPE_CHECKING:
    from glmem.inbox.runs import Plan, RunOutcome
    from glmem.store.proposals import Waiting


class Running(NamedTuple):
    name: str
    done: int
    total: int


class Inbox:
    def __init__(self, owner: MessagePump, memory: Memory, changed: Callable[[], None]) -> None:
        self._owner, self._memory, self._changed = owner, memory, changed
        self.waiting: Sequence[Waiting] = ()
        self.running: Running | None = None
        self._read_at: object = None
        self._latest: Sequence[Waiting] = ()
        self._reading, self._stop = threading.Lock(), threading.Event()
        self._looking = Job[None](owner, lambda _: self.show_latest())

    def look(self, *, files_changed: bool = False) -> None:
        """Read the proposals in a job. A new one changes no file, so a timer calls this too."""
        if files_changed:
            self._read_at = None
        self._looking.request(self.read)

    def read(self) -> None:
        """Read the proposals if they have changed. Call it off the UI's thread."""
        from glmem.store.proposals import Proposals

        with self._reading, contextlib.suppress(JournalError):  # The workspace reports that.
            if (revision := open_proposals(self._memory.database)) != self._read_at:
                self._read_at = revision
                self._latest = Proposals(self._memory).waiting()

    def show_latest(self) -> None:
        if self._latest != self.waiting:
            self.waiting = self._latest
            self._changed()

    def start(self, plan: Plan) -> None:
        """Run the plan in a thread. Each reply's proposals show as it comes."""
        self._stop.clear()
        # No daemon: when the UI quits, this thread still has to end the model's command.
        start_thread(threading.Thread(target=self._run, args=(plan,), name="glmem-model-run"))
        self._set_running(Running(plan.name, 0, len(plan.calls)))

    def stop(self) -> None:
        self._stop.set()

    def _run(self, plan: Plan) -> None:
        from glmem.inbox.runs import run

        def advance(outcome: RunOutcome) -> None:
            now = Running(plan.name, outcome.calls, len(plan.calls))
            from_thread(self._owner, lambda: self._set_running(now))

        try:
            outcome = run(self._memory, plan, stop=self._stop, advance=advance)
            self._tell(" ".join([*outcome.errors[-1:], outcome.summary]), bool(outcome.errors))
        except GlmemError as error:
            self._tell(str(error), failed=True)
        except Exception as error:
            report_from_thread(self._owner, error)
        finally:
            from_thread(self._owner, lambda: self._set_running(None))

    def _tell(self, message: str, failed: bool) -> None:
        from_thread(
            self._owner, lambda: toast(self._owner, message, "error" if failed else "information")
        )

    def _set_running(self, running: Running | None) -> None:
        self.running = running
        self._changed()
        self.look()
