"""What the tabs share: one project's memory, kept current, and the way to change it."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from textual.app import App, SuspendNotSupported
from textual.message_pump import MessagePump

from glmem.store.disk.editor import run_editor
from glmem.store.disk.locations import Dirs, make_private, shorten_home
from glmem.store.errors import FileError, GlmemError
from glmem.store.format.document import Document
from glmem.store.format.names import BOOTSTRAP
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.tui.contents import Contents, ContentsReader
from glmem.tui.inbox import Inbox
from glmem.tui.jobs import Job, from_thread, report_from_thread
from glmem.tui.safe_text import toast
from glmem.tui.watcher import Watcher

if TYPE_CHECKING:
    from glmem.onboarding import Offer
    from glmem.query.language import Facts
    from glmem.review.finding import Finding
    from glmem.search.recall import Recall
    from glmem.store.activity import Event
    from glmem.store.journal.rows import Change
    from glmem.store.presence import Agent
    from glmem.tui.analysis import Injection


# Whether the project's store is the person's own, as the UI last found it.


@dataclass(frozen=True)
class Standing:
    is_trusted: bool = True
    notice: str = ""
    """Why there is something to trust."""
    news: str = ""
    """The notice, if the UI has never shown it for this store."""
    version: int = 0
    """The `Contents.version` that it was found for."""

    @property
    def label(self) -> str:
        if not self.is_trusted:
            return "untrusted"
        if BOOTSTRAP in self.notice:
            return "untrusted slot"
        return "untrusted link" if self.notice else ""

    def renewed(self, memory: Memory, version: int) -> Standing:
        """The standing now. Links are looked for only after a change, since that lists the store."""
        if (trust := memory.trust) is None:
            return Standing()
        if ((is_trusted := trust.is_trusted), version) == (self.is_trusted, self.version):
            return self
        notice = trust.notice
        return Standing(is_trusted, notice, notice and trust.take_notice("tui"), version)


# The workspace.

T = TypeVar("T")
Happening: TypeAlias = "Change | Event"
_PAGE_OF_HAPPENINGS = 300


class Topic(Enum):
    FILES = auto()
    INJECTION = auto()
    FINDINGS = auto()
    STATUS = auto()
    ACTIVITY = auto()


class Workspace:
    def __init__(
        self, owner: MessagePump, memory: Memory, changed: Callable[[Topic], None]
    ) -> None:
        self.memory = memory
        self._owner, self._changed = owner, changed
        self._reader = ContentsReader(memory)
        self.contents = self._reader.read_memory_files()
        self.injection: Injection | None = None
        self.findings: Sequence[Finding] | None = None
        self.flags: Mapping[str, Finding] = {}
        """The worst finding about each entry that needs a decision, by id."""
        self.dismissed: list[tuple[float, Callable[[Memory], object]]] = []
        """Dismissals and rejections, which history lacks: when, and how to take each back."""
        self.inbox = Inbox(owner, memory, lambda: changed(Topic.FINDINGS))
        self._settled: set[str] = set()
        self.agents: list[Agent] = []
        self.offers: Sequence[Offer] = ()
        """The next steps, which are looked for only once a pane is empty."""
        self.happenings: Sequence[Happening] | None = None
        """The latest changes and events, the newest first."""
        self._most_happenings = _PAGE_OF_HAPPENINGS
        self._recalls_seen_at = time.time()
        self._revision: object = None
        self.standing = Standing()
        self._facts: Facts | None = None
        self.fresh: dict[str, Entry] = {}
        """What others wrote while the UI was open, until the person has looked at it."""
        self.restored: list[Entry] = []
        """The entries that the person's last change wrote or brought back."""
        self.fresh_tasks: set[Hashable] = set()
        self.polling = ""
        """Why changes are polled for, if they are."""
        self.working = False
        """Whether a change is taking long, as one that waits for a lock does."""
        self.reveal = False
        self.is_started = False
        """False until the first frame is drawn."""
        self._basis: object = None
        self._reported: set[str] = set()
        self._watcher = Watcher(memory, self._rescan, self._poll, self.read_happenings)
        self._observing = Job[None](owner, lambda _: self._report())
        self._injecting = Job["Injection"](owner, self._set_injection, delay=0.1)
        self._reviewing = Job["Sequence[Finding]"](owner, self._set_findings, delay=0.1)
        self._vetting = Job[Standing](owner, self._set_standing)
        self._recounting = Job["Facts"](owner, self._set_facts)
        self._noticing = Job["list[Happening] | None"](owner, self._set_happenings)
        self._offering = Job["list[Offer]"](owner, self._set_offers, delay=0.1)
        self._counting = Job["list[Agent]"](owner, self._set_agents)

    def start(self) -> None:
        """Read the stores in full and begin the background work, after the first frame. Runs once."""
        if self.is_started:
            return
        self.is_started = True
        self._rescan()
        self.contents = self._reader.last
        gc.freeze()  # Or every full collection would walk all the entries: a visible hitch.
        gc.enable()
        self._changed(Topic.FILES)
        self._report()
        self.count_agents()
        self.read_happenings()
        self.check_standing()
        self.analyse()
        self._watcher.start()
        self._owner.set_interval(3, self.count_agents)
        self._owner.set_interval(3, self.inbox.look)
        self._owner.set_interval(3, self.check_standing)
        self._owner.set_interval(3, self.analyse_if_outdated)

    def stop(self) -> None:
        """End the work, and close the databases, which Windows cannot delete while they are open."""
        self.inbox.stop()
        self._watcher.stop()
        if "recall" in vars(self):
            self.recall.close()
        self.memory.close()

    async def change(self, work: Callable[[Memory], T]) -> T:
        """Make a change off the UI's thread, and show its result. Raises GlmemError."""

        def run() -> T:
            with self._reader.lock:
                try:
                    return work(self.memory)
                finally:
                    self._reader.rescan(own=True)

        version = self.contents.version
        slow = self._owner.set_timer(0.4, lambda: self._set_working(True))
        try:
            return await asyncio.to_thread(run)
        finally:
            slow.stop()
            self._set_working(False)
            after = self._reader.last
            self.restored = list(after.arrivals.values()) if after.version > version else []
            self._adopt(after)
            self.read_happenings()

    async def attempt(
        self, work: Callable[[Memory], T], done: str | Callable[[T], str] = ""
    ) -> T | None:
        """`change`, with its outcome as a toast. Gives None if it failed."""
        try:
            result = await self.change(work)
        except GlmemError as error:
            self.say(str(error), failed=True)
            return None
        if message := done(result) if callable(done) else done:
            self.say(message)
        return result

    def say(self, message: str, *, failed: bool = False) -> None:
        """A toast that replaces the one before, so that quick pruning does not bury the screen."""
        toast(self._owner, message, "error" if failed else "information", alone=True)

    async def undo(self) -> None:
        def work(memory: Memory) -> str:
            if self.dismissed:
                change = memory.history.undoable()
                if change is None or change.time < self.dismissed[-1][0]:
                    return f"Undid: {self.dismissed.pop()[1](memory) or 'Dismissed a finding'}"
            return f"Undid: {memory.history.undo().summary}"

        await self.attempt(work, str)
        self.analyse()

    def drop_finding(self, key: str) -> None:
        """Take a settled finding off the queue now, without waiting for the next review."""
        self._settled.add(key)
        self._set_findings([finding for finding in self.findings or () if finding.key != key])

    def injects(self, scope: Scope) -> bool:
        """Whether a store's flag is on. Outside a project, one setting stands for the flags."""
        if self.contents.has_local:
            return self.contents.settings.injects(scope)
        return scope is Scope.GLOBAL and self.memory.config.global_everywhere

    def overruling(self, entry: Entry) -> Entry | None:
        """The later entry that Review holds against this one."""
        pairs = (f.entries for f in self.findings or () if f.kind == "overruled")
        return next((later for earlier, later in pairs if earlier.id == entry.id), None)

    def toggle_reveal(self) -> None:
        self.reveal = not self.reveal
        self._changed(Topic.INJECTION)

    def analyse(self) -> None:
        """Work out again what is injected, and then what the review finds."""
        contents = self.contents

        def work() -> Injection:
            from glmem.tui.analysis import injection_of

            return injection_of(self.memory, contents)

        self.inbox.look(files_changed=True)
        self._injecting.request(work)

    def analyse_if_outdated(self) -> None:
        """The day and the user's settings decide what is injected too, and neither is in a store."""
        basis = (self.memory.config, self.memory.daily())
        if self._basis not in (None, basis):
            self.analyse()
        self._basis = basis

    def find_offers(self) -> list[Offer]:
        """The next steps to offer. Call it off the UI's thread."""
        from glmem.onboarding import offers

        return offers(self.memory)

    def look_for_offers(self) -> None:
        self._offering.request(self.find_offers)

    def _set_offers(self, offers: list[Offer]) -> None:
        if offers != list(self.offers):
            self.offers = offers
            self._changed(Topic.FILES)

    def count_agents(self) -> None:
        from glmem.store.presence import attached

        self._counting.request(lambda: attached(self.memory.dirs))
        # The watcher may see the journal being written before what is written can be read.
        self._noticing.request(self._read_new_happenings)

    def read_happenings(self) -> None:
        """Read the latest changes and events in a job. Any thread may call it."""
        self._revision = None
        self._noticing.request(self._read_new_happenings)

    def read_older_happenings(self) -> None:
        if len(self.happenings or ()) >= self._most_happenings:
            self._most_happenings += _PAGE_OF_HAPPENINGS
            self.read_happenings()

    def _read_new_happenings(self) -> list[Happening] | None:
        memory, most = self.memory, self._most_happenings
        try:
            if self._revision == (revision := memory.activity.revision()):
                return None
            self._revision = revision
            found: list[Happening] = [*memory.history.changes(most), *memory.activity.events(most)]
        except GlmemError as error:
            memory.warn(f"{error} The feed stands still.")
            return None
        return sorted(found, key=lambda happening: -happening.time)[:most]

    def _set_happenings(self, found: list[Happening] | None) -> None:
        if found is not None and found != self.happenings:
            self.happenings = found
            self._changed(Topic.ACTIVITY)

    @property
    def unseen_recalls(self) -> int:
        """The automatic recalls since the person last looked at Activity."""
        unseen = takewhile(lambda h: h.time > self._recalls_seen_at, self.happenings or ())
        return sum(getattr(happening, "automatic", False) for happening in unseen)

    def see_recalls(self) -> None:
        self._recalls_seen_at = time.time()

    def check_standing(self, *, afresh: bool = False) -> None:
        known = Standing() if afresh else self.standing
        self._vetting.request(lambda: known.renewed(self.memory, self.contents.version))

    def _set_standing(self, standing: Standing) -> None:
        before, self.standing = self.standing, standing
        if standing.news and standing is not before:
            toast(self._owner, f"{standing.news} Or press ctrl+t here.", "warning")
        if (standing.is_trusted, standing.notice) != (before.is_trusted, before.notice):
            self.analyse()
            self._changed(Topic.STATUS)

    @cached_property
    def recall(self) -> Recall:
        """The search engine. Use it only in jobs, since the first use imports it."""
        from glmem.search.recall import Recall

        return Recall(self.memory)

    @property
    def facts(self) -> Facts:
        """What queries and orders go by. The journal's part is as it was last read."""
        from glmem.query.language import Facts

        context = self.injection.context if self.injection else None
        return replace(self._facts or Facts(), context=context, new=self.fresh, flagged=self.flags)

    def _read_facts(self) -> Facts:
        from glmem.query.language import Facts

        return Facts.of(self.memory)

    async def read_facts(self) -> None:
        """A recall changes no file, so the counts are read when they are about to be used."""
        self._facts = await asyncio.to_thread(self._read_facts)

    def read_facts_later(self) -> None:
        self._recounting.request(self._read_facts)

    def _set_facts(self, facts: Facts) -> None:
        self._facts = facts
        self._changed(Topic.INJECTION)

    def _rescan(self) -> None:
        try:
            contents = self._reader.rescan()
        except Exception as error:  # The watcher goes on: the next look may succeed.
            report_from_thread(self._owner, error)
            return
        if contents is not self.contents:
            from_thread(self._owner, lambda: self._adopt(contents))

    def _adopt(self, contents: Contents) -> None:
        if contents.version > self.contents.version:
            self.contents = contents
            if not contents.is_own:
                self.fresh.update(contents.arrivals)
                self.fresh_tasks.update(contents.new_tasks)
            self._changed(Topic.FILES)
            if self.findings:
                self._set_findings(self.findings)
            self.read_happenings()
            self.analyse()
        self._report()

    def _report(self) -> None:
        """Tell each problem once, for as long as it lasts."""
        problems = dict.fromkeys([*self.contents.problems, *self.memory.take_warnings()])
        news = [problem for problem in problems if problem not in self._reported]
        self._reported = {*problems, *(p for p in self._reported if "journal" in p)}
        if news:
            more = f" (And {len(news) - 1} more; `glmem list` has all.)" if news[1:] else ""
            toast(self._owner, news[0] + more, "warning")

    def _set_working(self, working: bool) -> None:
        if working != self.working:
            self.working = working
            self._changed(Topic.STATUS)

    def _poll(self, reason: str) -> None:
        def tell() -> None:
            self.polling = reason
            toast(self._owner, f"Polling for changes, because {reason}.", "warning")
            self._changed(Topic.STATUS)

        from_thread(self._owner, tell)

    def _set_injection(self, injection: Injection) -> None:
        from glmem.tui.analysis import findings_of

        def review() -> Sequence[Finding]:
            self._settled = settled = set[str]()
            found = findings_of(self.memory, self.contents, injection)
            # What the person settled while this ran must not come back for a moment.
            return [finding for finding in found if finding.key not in settled]

        self.injection = injection
        self._changed(Topic.INJECTION)
        self._observing.request(self.memory.history.observe)
        self._reviewing.request(review)

    def _set_findings(self, findings: Sequence[Finding]) -> None:
        """Adopt the findings whose entries are still there, so that no key acts on a settled one."""
        from glmem.review.finding import flags_of

        found = self.contents.find(entry.id for finding in findings for entry in finding.entries)
        self.findings = [f for f in findings if all(entry.id in found for entry in f.entries)]
        self.flags = flags_of(self.findings)
        self._changed(Topic.FINDINGS)

    def _set_agents(self, agents: list[Agent]) -> None:
        if agents != self.agents:
            self.agents = agents
            self._changed(Topic.STATUS)


# Leaving the UI for the person's own editor, and coming back.


def edit_copy(app: App[Any], content: bytes) -> tuple[bytes, Path]:
    """`run_editor`, with the terminal handed over to the editor."""

    @contextlib.contextmanager
    def suspended() -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(SuspendNotSupported):
                stack.enter_context(app.suspend())
            yield

    return run_editor(content, suspended)


async def edit_file(app: App[Any], workspace: Workspace, document: Document) -> None:
    try:
        if not document.readable:
            raise FileError(document.problem)
        edited, copy = edit_copy(app, document.data)
    except GlmemError as error:
        workspace.say(str(error), failed=True)
        return
    try:
        await workspace.change(lambda memory: memory.files.save(document, edited))
    except GlmemError as error:
        workspace.say(f"{error} Your version is kept in {copy}.", failed=True)
    else:
        copy.unlink()
        workspace.say(
            "Nothing was changed." if edited == document.data else f"Saved {document.name}."
        )


# Text that was being typed when the UI was ended from outside.


def unsaved_path(dirs: Dirs) -> Path:
    return dirs.data / "unsaved.md"


def keep_unsaved(dirs: Dirs, text: str) -> str:
    """Gives what to print once the terminal is back: where the text is, or else the text."""
    path = unsaved_path(dirs)
    try:
        make_private(path.parent)
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{text}\n\n")
    except OSError:
        return f"This was not saved:\n{text}"
    return f"What you were typing is kept in {shorten_home(path)}."


def unsaved_reminder(dirs: Dirs) -> str:
    path = unsaved_path(dirs)
    if not path.is_file():
        return ""
    return f"Text that you had not saved is in {shorten_home(path)}. Delete that file when done."
