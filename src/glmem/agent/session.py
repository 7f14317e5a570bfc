"""One agent's conversation: the memory that it works on, and what it has seen and changed."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from glmem.store.disk.locations import Dirs
from glmem.store.disk.processes import module_command, start_detached
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry, Who
from glmem.store.settings.project import FLAG_VARIABLES

if TYPE_CHECKING:
    from glmem.search.conversations import ConversationSearch
    from glmem.search.recall import Recall
    from glmem.store.presence import Presence


class Session:
    def __init__(self, memory: Memory, host: Session | None = None) -> None:
        self.memory = memory
        self.env = {name: os.environ.get(name, "") for name in FLAG_VARIABLES.values()}
        """What overrides the project's flags for this conversation."""
        self._host = host
        self._recall: Recall | None = None
        self._conversations: ConversationSearch | None = None
        self._lock = threading.Lock()
        self.shown: dict[str, Entry] = {}
        """The entries that the model has seen in full, by id. Only these can it overwrite."""
        self.shown_before: set[str] = set()
        """The ids of those that it was shown through another process, such as a hook."""
        self.unread: set[str] = set()
        """Those of `shown` that are in replies which the model has yet to get."""
        self.begun: set[str] = set()
        """The ids of entries that the end of a page cut in two."""
        self.written: set[str] = set()
        self.removed: set[str] = set()

    @classmethod
    def open(
        cls,
        directory: str | os.PathLike[str] | None,
        interface: str,
        id: str | None = None,
        dirs: Dirs | None = None,
    ) -> Session:
        return cls(Memory(directory, actor=Actor(Who.AGENT, interface, id), dirs=dirs))

    def guest(self, interface: str, id: str | None = None) -> Session:
        """Another conversation in this process, sharing the journal and the index. It needs no closing."""
        return Session(self.memory.acting_as(Actor(Who.AGENT, interface, id)), self)

    def close(self) -> None:
        if self._recall:
            self._recall.close()
        if self._conversations:
            self._conversations.close()
        if not self._host:
            self.memory.close()

    @property
    def recall(self) -> Recall:
        if self._host:
            return self._host.recall
        with self._lock:
            if self._recall is None:
                from glmem.search.recall import Recall

                self._recall = Recall(self.memory)
            return self._recall

    @property
    def conversations(self) -> ConversationSearch:
        if self._host:
            return self._host.conversations
        with self._lock:
            if self._conversations is None:
                from glmem.search.conversations import ConversationSearch

                self._conversations = ConversationSearch(self.memory)
            return self._conversations

    def start_chores(self) -> None:
        """Slow chores for an agent that has attached: outside edits, the index, and `auto_learn`."""
        from glmem.transcripts.exclusions import Exclusions

        Exclusions(self.memory.dirs).note_worktree(self.memory.directory)
        if self.memory.config.auto_learn and self.memory.local:
            with contextlib.suppress(OSError):
                start_detached(background_command(self.memory, "auto", "learn"))
        try:
            self.memory.history.observe()
            self.recall.warm_up()
        except GlmemError as error:
            self.memory.warn(str(error))

    def presence(self) -> Presence:
        """Show this agent as attached until the result is closed."""
        from glmem.store.presence import Presence

        memory = self.memory
        return Presence(
            memory.dirs, memory.actor, memory.local.root if memory.local else None, self.env
        )

    def saw(self, entries: Iterable[Entry]) -> None:
        self.shown.update({entry.id: entry for entry in entries})

    def has_seen(self, entry: Entry) -> bool:
        is_shown = entry.id in self.shown and entry.id not in self.unread
        return is_shown or entry.id in self.shown_before

    def changed(self, written: Iterable[Entry] = (), removed: Iterable[Entry] = ()) -> None:
        """Note what this session did itself, so that it is not told about it as news."""
        new = list(written)
        self.saw(new)
        self.removed.update([entry.id for entry in removed])
        self.written.update([entry.id for entry in new])
        self.removed.difference_update([entry.id for entry in new])

    def find(self, id: str) -> Entry:
        """The entry as this session saw it, which spares parsing its file; else as it is now."""
        return self.shown.get(id) or self.memory.get(id)


def background_command(memory: Memory, mode: str, name: str) -> list[str]:
    """The command for `learn` or `tidy` in a process of its own, so that no agent waits for it."""
    return module_command("glmem.inbox.background", memory.directory, memory.dirs, mode, name)
