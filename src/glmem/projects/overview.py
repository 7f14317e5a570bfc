"""Every project that has a store: finding them, summing each up, and setting their flags."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

from glmem.context.injection import InjectionSettings
from glmem.context.snapshot import build_context
from glmem.search.ranking import match_spans
from glmem.search.reader import Hit
from glmem.store.disk import file_io
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import expanded, find_project, resolved
from glmem.store.errors import GlmemError, NoStoreError, NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.journal.rows import known_stores, set_listed
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.settings import project as settings
from glmem.store.settings.project import Settings
from glmem.store.write.draft import Draft, move_entries, require_entry_file
from glmem.store.write.writer import Writer
from glmem.text.display import counted
from glmem.transcripts.conversations import working_directories

T = TypeVar("T")

_NOT_SEARCHED = {
    *(names.STORE_FOLDER, ".git", ".hg", ".svn", "node_modules", ".venv", "site-packages"),
    *("__pycache__", ".cache", ".npm", ".cargo", ".rustup", ".Trash", "Trash", "$RECYCLE.BIN"),
}


@dataclass(frozen=True)
class Project:
    path: Path
    store: Store
    vanished: bool
    settings: Settings
    """The settings as its file has them: `GLMEM_INJECT_*` belongs to a process, not to a project."""
    last_activity: datetime | None
    current: bool

    @property
    def name(self) -> str:
        return self.path.name or str(self.path)


@dataclass(frozen=True)
class Summary:
    entries: int = 0
    """How many the project's own store has."""
    tokens: int = 0
    """The size of the snapshot that a session there gets, global memory included."""
    findings: int = 0


@dataclass(frozen=True)
class Isolation:
    changed: list[Project]
    failed: list[tuple[Project, str]]


def projects(memory: Memory) -> list[Project]:
    """The known projects, most recently used first and the vanished last. It reads no entries."""
    known = known_stores(memory.database)
    used = {row.store.root: row.last_used for row in known}
    # Forgetting holds only while a store is gone: a disk that is mounted again brings it back.
    links = [row.store.root for row in known if row.listed or row.store.exists]
    links += [memory.project / names.STORE_FOLDER] if memory.project else []
    paths = {
        memory.trust_of(link.parent).store(): link.parent
        for link in links
        if link.name == names.STORE_FOLDER
    }
    found = [_project(memory, path, store, used.get(store.root)) for store, path in paths.items()]
    never = datetime.min.replace(tzinfo=UTC)
    return sorted(found, key=lambda p: (not p.vanished, p.last_activity or never), reverse=True)


def project_at(memory: Memory, folder: Path) -> Project:
    """The project that `folder` belongs to, whether or not it is on the list."""
    folder = expanded(folder)
    if not (os.path.isdir(folder) and (path := find_project(folder))):
        raise NoStoreError(f"{folder} is not in a project. Run `glmem init` there.")
    return _project(memory, path, memory.trust_of(path).store(), None)


def settings_of(store: Store) -> Settings:
    return settings.read(store.read(names.SETTINGS), store.path(names.SETTINGS))


def _project(memory: Memory, path: Path, store: Store, used: datetime | None) -> Project:
    times = [used] if used else []
    if written := max((signature[0] for signature in store.scan().files.values()), default=0):
        with contextlib.suppress(OverflowError, ValueError, OSError):
            times.append(datetime.fromtimestamp(written / 1e9, UTC))
    last = max(times, default=None)
    return Project(path, store, not store.exists, settings_of(store), last, store == memory.local)


def discover(memory: Memory) -> list[Path]:
    """Put the current project, and those in which pi has run, on the list. Gives the new ones."""
    listed = {row.store.root for row in known_stores(memory.database) if row.listed}
    near = [memory.directory, *(root.parent for root in listed)]
    directories = [memory.directory, *filter(os.path.isdir, working_directories(near))]
    found = {project for directory in directories if (project := find_project(directory))}
    return _remember(memory, (path for path in found if path / names.STORE_FOLDER not in listed))


def scan(memory: Memory, folder: Path) -> list[Path]:
    """Put every project under `folder` on the list, and give them. Links are not followed."""
    top = resolved(expanded(folder))
    if not os.path.isdir(top):
        raise NotFoundError(f"There is no folder {folder}. Name one that holds your projects.")
    found = []
    for parent, children, _ in os.walk(top):
        if names.STORE_FOLDER in children:
            found.append(Path(parent))
        children[:] = [child for child in children if child not in _NOT_SEARCHED]
    return _remember(memory, found)


def _remember(memory: Memory, paths: Iterable[Path]) -> list[Path]:
    # Not resolved: where the store is a link, only the link says which project it belongs to.
    found = sorted(paths)
    set_listed(memory.database, (Store(Scope.LOCAL, path / names.STORE_FOLDER) for path in found))
    return found


def forget(memory: Memory, gone: Sequence[Project]) -> None:
    """Take vanished projects off the list. Their history stays."""
    if still := next((project for project in gone if project.store.exists), None):
        raise RefusedError(f"{still.path} still has its store. Only a vanished one is forgotten.")
    roots = {root for p in gone for root in (p.store.root, p.path / names.STORE_FOLDER)}
    set_listed(memory.database, (Store(Scope.LOCAL, root) for root in roots), listed=False)


def summarise(memory: Memory, project: Project) -> Summary:
    """A project's figures. It reviews the whole store, so it takes as long as `glmem review` there."""
    from glmem.review.queue import review

    with Memory(project.path, actor=memory.actor, dirs=memory.dirs) as there:
        if there.local != project.store or not project.store.exists:
            return Summary()
        documents = list(there.documents())
        # Not worth indexing every project's conversations for.
        injection = InjectionSettings.of(there, {})._replace(conversations=False)
        context = build_context(there, documents, injection=injection)
        findings = review(there, context.review_budget(), documents)
        entries = sum(len(d.entries) for d in documents if d.scope is Scope.LOCAL)
        return Summary(entries, context.tokens, len(findings))


def change_projects(
    memory: Memory, action: str, stores: Iterable[Store], plan: Callable[[Draft], T]
) -> T:
    """Change other projects' stores as one step, which an undo from here takes back."""
    writer = Writer(memory.database, memory.actor, memory.stores[-1], memory.warn)
    return writer.change(action, stores, plan)


def require_changeable(project: Project, name: str) -> None:
    if not project.store.exists:
        raise NoStoreError(f"{project.store.root} is gone.")
    for path in (project.store.root, project.store.root / names.LOCK, project.store.target(name)):
        file_io.require_writable(path)


def set_flag(memory: Memory, project: Project, scope: Scope, on: bool) -> None:
    key = settings.FLAG_KEYS[scope]

    def plan(draft: Draft) -> None:
        draft.summary = f"Set {key} to {'on' if on else 'off'} in {project.name}"
        draft.set_settings(project.store, {key: on})

    change_projects(memory, "settings", [project.store], plan)


def global_only_in(memory: Memory, chosen: Project) -> Isolation:
    """Turn `injectGlobal` on in one project and off in all others, as one step."""
    key = settings.FLAG_KEYS[Scope.GLOBAL]

    def set_in(draft: Draft, project: Project) -> bool:
        store, on = project.store, project.store == chosen.store
        now = settings.read(draft.read(store, names.SETTINGS), store.path(names.SETTINGS))
        if store.exists and not now.problem and now.inject_global == on:
            return False
        require_changeable(project, names.SETTINGS)
        draft.set_settings(store, {key: on})
        draft.files[store, names.SETTINGS].raw()  # Raises if the file's encoding would lose text.
        return True

    # A trial run, so that one store that cannot be changed does not stop all the others.
    wanted, failed = [chosen] * set_in(Draft(memory.actor), chosen), []
    for project in projects(memory):
        if project.store != chosen.store and not project.vanished:
            try:
                wanted += [project] * set_in(Draft(memory.actor), project)
            except GlmemError as error:
                failed.append((project, str(error)))

    def plan(draft: Draft) -> list[Project]:
        changed = [project for project in wanted if set_in(draft, project)]
        draft.summary = (
            f"Left {key} on in {chosen.name} only, changing {counted(len(changed), 'project')}"
        )
        return changed

    return Isolation(change_projects(memory, "settings", (p.store for p in wanted), plan), failed)


# One search through every known project.


class Found(NamedTuple):
    project: Project | None
    """None for global memory."""
    hit: Hit


def search_everywhere(
    memory: Memory,
    words: str,
    search: Callable[[Memory, Scope], Sequence[Hit]],
    scopes: Sequence[Scope] = tuple(Scope),
) -> list[Found]:
    """What `search` finds in each store, best first. A project that fails is a warning."""
    found = (
        [Found(None, hit) for hit in search(memory, Scope.GLOBAL)] if Scope.GLOBAL in scopes else []
    )
    discover(memory)
    for project in projects(memory) if Scope.LOCAL in scopes else ():
        if project.vanished:
            continue
        try:
            with Memory(project.path, actor=memory.actor, dirs=memory.dirs) as there:
                if there.local == project.store:
                    found += [Found(project, hit) for hit in search(there, Scope.LOCAL)]
                for warning in there.take_warnings():
                    memory.warn(warning)
        except GlmemError as error:
            memory.warn(f"{project.path} was not searched: {error}")

    # A score depends on what else its store holds, so the matched words count before it.
    def merit(one: Found) -> tuple[int, float]:
        entry = one.hit.entry
        text = "\n".join((entry.trail, *entry.cues, *entry.before, entry.text))
        return len({text[a:b].casefold() for a, b in match_spans(text, words)}), one.hit.score

    return sorted(found, key=merit, reverse=True)


# Moving entries into another project's store.


def move_to_project(
    memory: Memory,
    entries: Sequence[Entry],
    project: Project,
    file: str = names.MEMORY,
    *,
    expose: bool = False,
) -> list[Entry]:
    """As `Memory.move`, into `project`. An undo from either project takes it back."""
    target, stores = project.store, {entry.scope: memory.store(entry.scope) for entry in entries}
    require_entry_file(target, file)
    require_changeable(project, file)

    def plan(draft: Draft) -> list[Entry]:
        moved = move_entries(draft, stores, entries, target, file, expose=expose)
        draft.summary += f" of {project.name}"
        return moved

    return change_projects(memory, "move", [target, *stores.values()], plan)


def note_of(memory: Memory, project: Project, title: str) -> str:
    """The file that a note's title means in `project`."""
    with Memory(project.path, dirs=memory.dirs) as there:
        return there.files.note(title)
