"""`Memory`: one project's local store together with the user's global one."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from glmem.store.access import StoreAccess
from glmem.store.audience import ARCHIVE, require_archivable
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import top_of
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.format.marks import Marks, checked, checked_cues
from glmem.store.format.parsing import file_key
from glmem.store.model import Entry, EntryType, Scope
from glmem.store.settings import project as settings
from glmem.store.write.draft import (
    Draft,
    Marking,
    add_entry,
    delete_entries,
    describe_entries,
    edit_entry,
    left_bare,
    mark_entries,
    move_entries,
    require_entry_file,
)
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from glmem.store.activity import Activity
    from glmem.store.dismissals import Dismissals
    from glmem.store.files import Files
    from glmem.store.history import History
    from glmem.store.scratchpad import Scratchpad


# Finding entries by their ids, or by the start of one.

T = TypeVar("T")

_ID_LENGTH = 12
_SHORTEST_FROM_AGENT = 4
"""A model that passes "1" or "12" means a place in a list, and must not hit an entry by chance."""
_NAMED = 5


def by_ids(memory: StoreAccess, ids: Sequence[str]) -> dict[str, Entry]:
    """Entries by id or unique prefix, as it was given. Each file that could hold one is read once."""
    plain = {id: _plain(id) for id in ids}
    shortest = _SHORTEST_FROM_AGENT if memory.actor.is_agent else 1
    by_file_key: defaultdict[str, set[str]] = defaultdict(set)
    for prefix in plain.values():
        if len(prefix) >= shortest:
            by_file_key[prefix[:2]].add(prefix)
    found: defaultdict[str, list[Entry]] = defaultdict(list)
    for store in memory.stores if by_file_key else ():
        for name in store.scan().entry_files():
            key = file_key(store.scope, name)
            if wanted := by_file_key[key] | by_file_key[key[0]]:
                for prefix, entries in _starting_with(store.read(name), wanted).items():
                    found[prefix] += entries
    advice = "It may have been edited or removed."
    return {
        id: by_prefix({entry.id: entry for entry in found[prefix]}, id, "entry", advice)
        for id, prefix in plain.items()
    }


def _starting_with(document: Document, prefixes: set[str]) -> dict[str, list[Entry]]:
    """The hidden parts of a short entry, which no listing shows, go by their whole id only."""
    whole = {prefix for prefix in prefixes if len(prefix) >= _ID_LENGTH}
    found = {id: [entry] for id, entry in document.find_all(whole).items()}
    for length in {len(prefix) for prefix in prefixes - whole}:
        for entry in document.entries:
            if entry.id[:length] in prefixes:
                found.setdefault(entry.id[:length], []).append(entry)
    return found


def by_prefix(known: Mapping[str, T], id: str, noun: str, advice: str) -> T:
    """The one value whose key begins with `id`. `advice` follows the error if there is none."""
    prefix = _plain(id)
    found = [key for key in known if prefix and key.startswith(prefix)]
    if not found:
        raise NotFoundError(f"No {noun} has the id {id!r:.40}. {advice}")
    if len(found) > 1:
        named = ", ".join(found[:_NAMED]) + (", …" if len(found) > _NAMED else "")
        raise RefusedError(f"{len(found):,} ids begin with {id!r} ({named}). Give more of the id.")
    return known[found[0]]


def _plain(id: str) -> str:
    return unicodedata.normalize("NFKC", id).strip().lower()


# The library's interface.


class Memory(StoreAccess):
    """Reads and changes the memory that applies in `directory`. Threads may share one.

    Every change is locked, journalled and on disk when its method returns. Failures are
    `GlmemError`s, whose message says what to do.
    """

    # The parts that have a module of their own, imported on use so that an agent starts sooner

    @property
    def scratchpad(self) -> Scratchpad:
        from glmem.store.scratchpad import Scratchpad

        return Scratchpad(self)

    @property
    def files(self) -> Files:
        from glmem.store.files import Files

        return Files(self)

    @property
    def history(self) -> History:
        from glmem.store.history import History

        return History(self)

    @property
    def activity(self) -> Activity:
        from glmem.store.activity import Activity

        return Activity(self)

    @property
    def dismissals(self) -> Dismissals:
        from glmem.store.dismissals import Dismissals

        return Dismissals(self)

    def follow_git(self, *, tell: bool | None = None) -> None:
        """Put back what git overwrote. With `tell`, as for a person, warn of what else it took."""
        if top_of(self.directory):
            from glmem.store.git_repair import follow_git

            follow_git(self, tell=not self.actor.is_agent if tell is None else tell)

    # Settings

    def set_injection(self, flags: Mapping[Scope, bool]) -> None:
        self.set_project_settings(
            {settings.FLAG_KEYS[Scope(scope)]: on for scope, on in flags.items()}
        )

    def set_project_settings(self, values: Mapping[str, int | None]) -> None:
        """Write keys of `pi_gl_settings.json`; None removes one."""
        store = self.store(Scope.LOCAL)

        def plan(draft: Draft) -> None:
            words = {"True": "on", "False": "off", "None": "the default"}
            draft.summary = "Set " + ", ".join(
                f"{k} to {words.get(str(v), v)}" for k, v in values.items()
            )
            draft.set_settings(store, values)

        self.writer.change("settings", [store], plan, harmless=True)

    # Reading

    def entries(self, scope: Scope | str | None = None) -> list[Entry]:
        self.follow_git()
        return [entry for document in self.documents(scope) for entry in document.entries]

    def get(self, id: str) -> Entry:
        """The entry with this id. Here and below, any unique start of an id will do."""
        return by_ids(self, [id])[id]

    # Changing

    def add(
        self,
        text: str,
        scope: Scope | str = Scope.LOCAL,
        file: str = names.MEMORY,
        *,
        type: EntryType | str | None = None,
        pinned: bool = False,
        cues: str | Iterable[str] = (),
        before: str | Iterable[str] = (),
        folder: str = "",
    ) -> Entry:
        """Append an entry. A text of over 2,000 characters becomes several; this gives the first."""
        store, body = self.store(scope), checked(text)
        require_entry_file(store, file)
        kind = EntryType.parse(type) if type else None
        marks = Marks(kind, pinned, checked_cues(cues), checked_cues(before, "commands"), folder)

        def plan(draft: Draft) -> Entry:
            draft.summary = f"Added “{excerpt(body)}” to {store.scope} {file}"
            return add_entry(draft, store, file, body, marks)

        added = self.writer.change("add", [store], plan, harmless=True)
        self.follow_git()
        return added

    def edit(
        self,
        entry: Entry | str,
        text: str,
        *,
        cues: str | Iterable[str] | None = None,
        before: str | Iterable[str] | None = None,
    ) -> Entry:
        """Replace an entry's text, and its cues and its commands if they are given.

        Raises ConflictError if that entry changed since it was read.
        """
        (found,), body = self._resolve([entry]), checked(text)
        store, cued = self.store(found.scope), None if cues is None else checked_cues(cues)
        held = None if before is None else checked_cues(before, "commands")

        def plan(draft: Draft) -> Entry:
            edited = edit_entry(draft, store, found, body)
            marks = Marks.of(edited)._replace(
                cues=edited.cues if cued is None else cued,
                before=edited.before if held is None else held,
            )
            if marks == Marks.of(edited):
                return edited
            return mark_entries(draft, {store.scope: store}, [edited], lambda _: marks)[0]

        return self.change("edit", plan, stores=[store])

    def delete(self, *entries: Entry | str) -> list[Entry]:
        """Remove entries as one step, and give all that was removed."""
        found = self._resolve(entries)
        stores = self._stores_of(found)
        bare = [item for store in stores.values() for item in left_bare(store, found)]
        removed = self.change(
            "delete",
            lambda draft: delete_entries(draft, stores, found),
            stores=stores.values(),
        )
        if bare:
            self.warn(
                f"The line that led into {counted(len(bare), 'entry', 'entries')} in "
                f"{bare[0].scope} {bare[0].file} is gone, which may change what is said there."
            )
        return removed

    def move(
        self,
        *entries: Entry | str,
        scope: Scope | str,
        file: str = names.MEMORY,
        expose: bool = False,
    ) -> list[Entry]:
        """Move entries, with their stamps, to the end of a file. Gives them as they are there.

        A part takes its headings and lead-in along, and a lead-in its list. Text that teammates
        cannot read goes to a file that they can only with `expose`, which is the person's yes.
        """
        found, target = self._resolve(entries), self.store(scope)
        stores = self._stores_of(found) | {target.scope: target}
        require_entry_file(target, file)
        return self.change(
            "move",
            lambda draft: move_entries(draft, stores, found, target, file, expose=expose),
            stores=stores.values(),
        )

    def archive(self, *entries: Entry | str, expose: bool = False) -> list[Entry]:
        """Move local entries to `notes/archive.md` as one step. Refuses global and private ones."""
        found = self._resolve(entries)
        require_archivable(found)
        return self.move(*found, scope=Scope.LOCAL, file=ARCHIVE, expose=expose)

    def pin(self, *entries: Entry | str, pinned: bool = True) -> list[Entry]:
        return self._mark(
            "Pinned {}" if pinned else "Unpinned {}", entries, lambda m: m._replace(pinned=pinned)
        )

    def set_type(self, *entries: Entry | str, type: EntryType | str | None) -> list[Entry]:
        kind = EntryType.parse(type) if type else None
        return self._mark(
            f"Set the type of {{}} to {kind or 'none'}", entries, lambda m: m._replace(type=kind)
        )

    def set_cues(self, *entries: Entry | str, cues: str | Iterable[str]) -> list[Entry]:
        """Replace the cues, given as a list or with commas between them. An empty one clears."""
        cued = checked_cues(cues)
        return self._mark("Set the cues of {}", entries, lambda m: m._replace(cues=cued))

    def set_before(self, *entries: Entry | str, before: str | Iterable[str]) -> list[Entry]:
        """Replace the commands that are held once for these entries. Given as cues are."""
        held = checked_cues(before, "commands")
        return self._mark("Set the commands of {}", entries, lambda m: m._replace(before=held))

    def _mark(self, summary: str, entries: Sequence[Entry | str], change: Marking) -> list[Entry]:
        found = self._resolve(entries)
        stores = self._stores_of(found)

        def plan(draft: Draft) -> list[Entry]:
            draft.summary = summary.format(describe_entries(found))
            return mark_entries(draft, stores, found, change)

        return self.change("mark", plan, stores=stores.values())

    def _resolve(self, entries: Sequence[Entry | str]) -> list[Entry]:
        by_id = by_ids(self, [entry for entry in entries if isinstance(entry, str)])
        found = [by_id[entry] if isinstance(entry, str) else entry for entry in entries]
        if not found:
            raise RefusedError("Name at least one entry.")
        return list({entry.id: entry for entry in found}.values())

    def _stores_of(self, entries: Iterable[Entry]) -> dict[Scope, Store]:
        return {scope: self.store(scope) for scope in {entry.scope for entry in entries}}
