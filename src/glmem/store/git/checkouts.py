"""A store's checkouts: which is the main one, and what switches and merges did to its files."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk import file_io, locations, repository
from glmem.store.disk.file_io import read_text
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import git_folders, resolved, top_of
from glmem.store.disk.repository import HeadMove, run_git
from glmem.store.errors import FileError, RefusedError
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.store.model import Entry, Scope
from glmem.text.patterns import regex

Edit = list[list[Document]]
"""Some files of a store before a change, and after it."""

# Telling a repository's worktrees where the main checkout is.


def note_main_checkout(directory: Path) -> None:
    """Note the main checkout in a git folder that lies apart: a submodule's, or a separate one."""
    if not (top := top_of(directory)) or os.path.isdir(top / ".git"):
        return
    own, shared = map(resolved, git_folders(top))
    if shared.name == ".git" or locations.noted_checkout(shared):
        return
    note, way = shared / locations.MAIN_CHECKOUT_FILE, b""
    with contextlib.suppress(FileError, OSError, ValueError):
        if own == shared and locations.find_project(directory):
            way = os.fsencode(top)
        elif own != shared and "modules" in shared.parts and not note.exists():
            way = run_git(shared, "config", "--file=config", "--get", "core.worktree") or b"."
        if way and (shared / "HEAD").is_file():
            file_io.replace(note, way)


def last_touched(store: Store | None) -> list[float]:
    """Modification times that change when git may have removed a file. It starts no git."""
    with contextlib.suppress(OSError):
        if store and (top := top_of(store.root)):
            return [repository.last_run(top), os.path.getmtime(store.root)]
    return []


# Finding the switch of branches that took some text out of a tracked store.

_CHECKOUT = regex(r"checkout: moving from (\S+) to (\S+)")
_CHANGED = regex(rb":\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)\0")


class BranchSwitch(NamedTuple):
    source: str
    """The branch that has the text."""
    target: str
    when: datetime
    file: str


def switch_that_removed(root: Path, holds: Callable[[str], bool]) -> BranchSwitch | None:
    """The branch switch that removed the text which `holds` recognises.

    None unless the last move of HEAD to add or remove that text was a checkout, and removed it.
    """
    if not (top := top_of(root)):
        return None
    for old, new, seconds, action in repository.head_moves(top):
        if old in (new, ""):
            continue
        try:
            sides = _changed_files(top, root, old, new)
        except FileError:
            return None
        before, after = ([file.name for file in side if holds(file.text)] for side in sides)
        if after and not before:
            return None
        if before and not after:
            named, when = _CHECKOUT.fullmatch(action), datetime.fromtimestamp(seconds, UTC)
            return BranchSwitch(named[1], named[2], when, before[0]) if named else None
    return None


def _changed_files(top: Path, root: Path, old: str, new: str) -> Edit:
    """The store's files that differ between two commits, as each of the two has them."""
    pathspec = f":(literal){root.relative_to(top).as_posix()}"
    changed = _CHANGED.findall(
        repository.run_in(top, "diff-tree", "-r", "-z", old, new, "--", pathspec)
    )
    ids = [id.decode() for *pair, _ in changed for id in pair]
    raws = repository.blobs(top, repository.blob_ids(top, ids).values()) if ids else {}
    files = [
        Path(os.path.relpath(top / os.fsdecode(path), root)).as_posix() for *_, path in changed
    ]
    return [
        [blob_document(file, raws[id]) for file, id in zip(files, side, strict=True) if id in raws]
        for side in (ids[::2], ids[1::2])
    ]


def blob_document(name: str, raw: bytes) -> Document:
    """A file as git has it; empty if it is binary."""
    try:
        return Document(Scope.LOCAL, name, decode(raw).content)
    except BinaryFileError:
        return Document(Scope.LOCAL, name)


# Following an entry from file to file through a merge. The merge driver sees one file at a time.

_HEADINGS = regex(r"\A(?:#{1,6} .*\n+)+")
_MOST_MERGES = 10
_COMMITS_SEARCHED = 500
_BRANCHES_SEARCHED = 5


def last_merged(top: Path) -> float:
    """A number that changes when HEAD moves, a branch is squashed or a stash is popped."""
    own, shared = git_folders(top)
    traces = filter(os.path.exists, (own / "SQUASH_MSG", shared / "logs/refs/stash"))
    return repository.last_move(top) + sum(map(os.path.getmtime, traces))


def revived_entries(
    top: Path,
    store: Store,
    moves: Sequence[HeadMove],
    count: int,
    own_edits: Callable[[float, float], list[Edit]],
) -> list[Entry]:
    """The entries that one side of a merge moved and the other deleted, in the `count` latest moves.

    `own_edits` gives what was changed here between two times, since a stash leaves git no record.
    """
    files = store.scan(folders=(names.FileKind.NOTE,)).files
    if files.keys() <= {names.MEMORY, *names.PERSONAL}:
        return []  # There is no other shared file that an entry could have been moved to.
    found: dict[str, Entry] = {}
    changed = partial(_changed_files, top, store.root)
    for index, move in enumerate(moves[:count]):
        pairs = [
            (changed(b, ours), changed(b, theirs)) for b, ours, theirs in _merges(top, moves, index)
        ]
        if move.old not in ("", move.new) and not (move.is_commit or _is_jump(move)):
            committed = next((m.seconds for m in moves[index:] if m.is_commit), 0)
            if edits := own_edits(committed, move.seconds + 1):
                pairs += product(edits, [changed(move.old, move.new)])
        pairs += [(theirs, ours) for ours, theirs in pairs]
        # One way only: a branch's moved copy shows that it was squashed, and its deletion cannot.
        pairs += [
            (changed(b, ours), changed(b, theirs)) for b, ours, theirs in _squashes(top, move)
        ]
        found |= {entry.id: entry for pair in pairs for entry in _revived(store, *pair)}
        if _is_jump(move):
            break  # What came before this happened to another line of commits.
    return list(found.values())


def _is_jump(move: HeadMove) -> bool:
    command = move.action.partition(":")[0]
    return move.old != move.new and (
        command in ("checkout", "reset") or command.endswith("(abort)")
    )


def _merges(top: Path, moves: Sequence[HeadMove], index: int) -> Iterator[tuple[str, str, str]]:
    """The base and both sides of each merge, rebase and cherry-pick that HEAD gained in one move."""
    old, new, _, action = moves[index]
    command, pairs = action.partition(":")[0], []
    if command.endswith("(finish)"):
        pairs = [move[:2] for move in moves[index:] if "(start): " in move.action][:1]
    elif "cherry-pick" in command:
        yield from ((f"{source}^", old, source) for source in _originals(top, new))
    elif old != new and not moves[index].is_commit:
        options = ("--merges", f"-{_MOST_MERGES}", f"{old}..{new}" if old else new, "--")
        pairs = [(f"{m}^1", f"{m}^2") for m in repository.words(top, "rev-list", *options)]
    for ours, theirs in pairs:
        bases = repository.words(top, "merge-base", ours, theirs) if ours else []
        yield from ((base, ours, theirs) for base in bases)


def _squashes(top: Path, move: HeadMove) -> Iterator[tuple[str, str, str]]:
    """The base and both sides for each branch that `merge --squash` may have brought: git does not say."""
    ours = read_text(git_folders(top).own / "ORIG_HEAD").strip()
    if ours == move.new or (ours and ours == move.old and move.is_commit):
        latest = (f"--count={_BRANCHES_SEARCHED}", "--sort=-committerdate")
        branches = ("--format=%(objectname)", f"--no-merged={ours}", "refs/heads", "refs/remotes")
        for theirs in repository.words(top, "for-each-ref", *latest, *branches):
            bases = repository.words(top, "merge-base", ours, theirs)
            yield from ((base, ours, theirs) for base in bases)


def _originals(top: Path, commit: str) -> list[str]:
    """The commit of which this one is a cherry-pick. git keeps only their author's line the same."""
    options = (
        "--all",
        f"-{_COMMITS_SEARCHED}",
        "--format=%H %P%x00%at %ae %s",
        "--no-show-signature",
    )
    listing = repository.run_in(top, "log", *options).decode(errors="replace").split("\n")
    lines = {
        ids.split()[0]: said
        for ids, _, said in (line.partition("\0") for line in listing)
        if ids.split()[1:]
    }
    return [id for id, said in lines.items() if said == lines.get(commit) and id != commit][:1]


def _revived(store: Store, deleting: Edit, moving: Edit) -> Iterator[Entry]:
    """Of the entries that the first side deleted or reworded, the copies that the second side moved."""
    (had, kept), (left, arrived) = map(_by_text, deleting), map(_by_text, moving)
    for text in (had.keys() - kept.keys()) & left.keys() & arrived.keys():
        old, moved = had[text], arrived[text]
        if moved.file == left[text].file or old.time not in (None, moved.time):
            continue
        edits = {t for t, e in kept.items() if e.time and e.time == old.time and t not in had}
        if edits and not edits & _by_text(store.documents()).keys():
            continue  # The conflict was settled against the edit, so this is the only copy.
        document = store.read(moved.file)
        for entry in (entry for entry in document.entries if entry.time == moved.time):
            if (whole := _statement(entry)) == text:
                yield entry
            elif whole in kept or whole not in had:  # Otherwise the part goes with its whole entry.
                yield from (part for part in document.parts(entry) if _statement(part) == text)


def _by_text(documents: Iterable[Document]) -> dict[str, Entry]:
    """The entries of these files, and their parts: a part that is moved becomes part of an entry."""
    found = (e for d in documents for whole in d.entries for e in (*d.parts(whole), whole))
    return {_statement(entry): entry for entry in found}


def _statement(entry: Entry) -> str:
    """An entry's text without the headings at its top, which a part gains when it is moved."""
    return _HEADINGS.sub("", entry.text) or entry.text


# Finding the files in which git has left conflict markers.


def files_with_markers(store: Store, suspects: Iterable[str]) -> Iterator[str]:
    """The files with conflict markers, among `suspects` and the files that git lists as unmerged."""
    for name in sorted({*suspects, *_unmerged_in(store.root)}):
        with contextlib.suppress(RefusedError):  # No file of memory, such as `.gitignore`.
            if store.read(name).has_conflict:
                yield name


def _unmerged_in(root: Path) -> list[str]:
    if not (top := top_of(root)):
        return []
    sides: Counter[str] = Counter()  # The index lists such a file once for each side.
    with contextlib.suppress(FileError):
        sides.update(repository.tracked_names(top, root))
    unmerged = [top / name for name, count in sides.items() if count > 1]
    return [Path(os.path.relpath(path, root)).as_posix() for path in unmerged]
