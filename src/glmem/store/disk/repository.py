"""Asking git what a checkout tracks and ignores, without letting it run a repository's commands."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk.locations import folded_name, git_folders
from glmem.store.disk.processes import NO_WINDOW, find_program
from glmem.store.errors import FileError, file_error
from glmem.text.patterns import regex

_IGNORED_VARIABLES = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"),  # Another repository's.
    *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
}
_NO_INDEX = "none"
_TIMEOUT_SECONDS = 10
_MOVE = regex(r"(?m)^([0-9a-f]+) HEAD@\{(\d{1,11})\} (.*)$")
MOST_MOVES = 100
_WRITING_SECONDS = 5
"""An older `index.lock` is that of a commit whose message is being typed, or of a killed git."""
_STEP_SECONDS = 0.1
_MOST_STEPS = 10
_UNFINISHED = ("MERGE_HEAD", "MERGE_AUTOSTASH", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


def run_git(
    folder: Path, *arguments: str | Path, given: bytes = b"", seconds: float | None = None
) -> bytes:
    """What git prints. Raises FileError if it complains.

    A repository's configuration can name commands, so this is only for plumbing that runs none.
    """
    import subprocess  # Most prompts need no git, and each starts a new process.

    if not (git := find_program("git")):
        raise FileError("git is not on PATH.")
    env = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    try:
        done = subprocess.run(
            [git, "-c", "core.fsmonitor=", *arguments],
            cwd=folder,
            env=env | {"GIT_ALLOW_PROTOCOL": "none"},  # A partial clone fetches what it lacks.
            input=given,
            timeout=seconds,
            capture_output=True,
            check=False,
            creationflags=NO_WINDOW,
        )
    except subprocess.TimeoutExpired:
        raise FileError(f"git did not answer within {seconds} seconds.") from None
    except OSError as error:
        raise file_error("run", Path(git), error) from error
    if done.returncode and done.stderr.strip():  # A key that is not set fails without a word.
        said = done.stderr.decode(errors="replace").strip().splitlines()[-1]
        raise FileError(f"git says: {said}.")
    if done.returncode < 0:
        raise FileError("git was killed before it answered.")
    return done.stdout


def run_in(top: Path, *arguments: str, given: bytes = b"") -> bytes:
    """What git prints about the checkout at `top`. Raises FileError.

    The checkout is named outright. git's own search could end in a repository further up, and
    refuses one that another user owns, as is usual in a container and on WSL's drives.
    """
    place = ("--git-dir=.git", "--work-tree=.")
    return run_git(top, *place, *arguments, given=given, seconds=_TIMEOUT_SECONDS)


def ask_checkout(top: Path, *arguments: str, given: bytes = b"") -> list[str]:
    """The NUL-ended fields of `run_in`."""
    return os.fsdecode(run_in(top, *arguments, given=given)).split("\0")[:-1]


def words(top: Path, *arguments: str) -> list[str]:
    """The words of `run_in`, for commands that print ids."""
    return run_in(top, *arguments).decode().split()


def _modified(top: Path, name: str) -> float:
    try:
        return os.path.getmtime(git_folders(top).own / name)
    except OSError:
        return 0


def created(top: Path) -> float:
    """When the repository was made: git writes `description` only once."""
    return _modified(top, "description") or time.time()


def last_move(top: Path) -> float:
    """When HEAD last moved. This and the next four start no git."""
    return _modified(top, "logs/HEAD") or _modified(top, "reftable/tables.list")


def last_run(top: Path) -> float:
    """When git last wrote the index or moved HEAD."""
    return max(_modified(top, "index"), last_move(top))


def is_writing(top: Path) -> bool:
    """Whether git may be writing the checkout's files at this moment."""
    return abs(time.time() - _modified(top, "index.lock")) < _WRITING_SECONDS


def wait_for_git(top: Path) -> None:
    """Return once git seems done. Taking its lock instead would make its commands fail.

    It lets go of the lock between the steps of one command, each of which touches its folder.
    """
    began = time.monotonic()
    while (waited := time.monotonic() - began) < _WRITING_SECONDS:
        is_between_steps = abs(time.time() - _modified(top, ".")) < _STEP_SECONDS
        if not (is_writing(top) or (is_between_steps and waited < _MOST_STEPS * _STEP_SECONDS)):
            return
        time.sleep(0.01)


def is_unfinished(top: Path) -> bool:
    """Whether a merge, rebase or cherry-pick has begun and not ended."""
    return any(_modified(top, name) for name in _UNFINISHED)


class HeadMove(NamedTuple):
    """One line of HEAD's reflog."""

    old: str
    """The commit that was left; empty for the first move."""
    new: str
    seconds: int
    action: str
    """Such as `checkout: moving from main to fix`."""

    @property
    def is_commit(self) -> bool:
        """Whether it recorded what was in the checkout, and so brought no text there."""
        return self.action.startswith(("commit:", "commit (initial)", "commit (amend)"))


def head_moves(top: Path) -> list[HeadMove]:
    """HEAD's latest moves, the newest first. None if git cannot say, as before the first commit."""
    # Without --no-show-signature, a repository's configuration could have its `gpg.program` run.
    options = ("--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    try:
        listing = run_in(top, "reflog", "show", *options, f"-{MOST_MOVES + 1}", "HEAD", "--")
    except FileError:
        return []
    found = _MOVE.findall(listing.decode(errors="replace"))
    olds = [*(commit for commit, _, _ in found[1:]), ""]
    pairs = zip(olds, found[:MOST_MOVES], strict=False)
    return [HeadMove(old, new, int(seconds), action) for old, (new, seconds, action) in pairs]


def stashes(top: Path) -> list[str]:
    """The stashes that someone meant to make: not the automatic ones that git failed to apply again."""
    options = (
        "-g",
        "--no-show-signature",
        "--ignore-missing",
        "--format=%H %gs",
        "refs/stash",
        "--",
    )
    lines = run_in(top, "log", *options).decode(errors="replace").split("\n")
    return [line.split()[0] for line in lines if line and line.split()[1:] != ["autostash"]]


def blob_ids(top: Path, names: Iterable[str]) -> dict[str, str]:
    """The id of each blob that git has, among names such as `HEAD:path`, `:path` or an id."""
    asked = [name for name in dict.fromkeys(names) if "\n" not in name]
    question = os.fsencode("".join(f"{name}\n" for name in asked))
    lines = run_in(top, "cat-file", "--batch-check=%(objecttype) %(objectname)", given=question)
    answers = zip(asked, lines.split(b"\n"), strict=False)
    return {name: line[5:].decode() for name, line in answers if line.startswith(b"blob ")}


def blobs(top: Path, ids: Iterable[str]) -> dict[str, bytes]:
    """The bytes of these blobs, by id."""
    asked, found, end = list(set(ids)), {}, -1
    output = run_in(top, "cat-file", "--batch", given="".join(f"{id}\n" for id in asked).encode())
    for id in asked:
        start = output.index(b"\n", end + 1) + 1
        end = start + int(output[end + 1 : start].split()[-1])
        found[id] = output[start:end]
    return found


def index_version(top: Path) -> str:
    """A text that changes whenever git's index does."""
    try:
        status = os.stat(git_folders(top).own / "index")
    except OSError:
        return _NO_INDEX
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"


def tracked_names(top: Path, path: Path) -> tuple[str, ...]:
    """The index's entries at or below `path`. Raises FileError if git cannot say.

    An unmerged file comes once for each side. Any letter case counts, since on macOS and Windows a
    checkout of `.PI-GL-MEM` opens as `.pi-gl-mem`.
    """
    version = index_version(top)
    return () if version == _NO_INDEX else _tracked_names(top, path, version)


@functools.lru_cache(maxsize=256)
def _tracked_names(top: Path, path: Path, _index_version: str) -> tuple[str, ...]:
    inside = path.relative_to(top).as_posix()
    wanted = "" if path == top else f"{folded_name(inside)}/"
    # git ignores the case of ASCII letters only.
    pathspec = [f":(literal,icase){inside}"] if wanted and inside.isascii() else []
    listed = ask_checkout(top, "ls-files", "-z", "--", *pathspec)
    return tuple(name for name in listed if f"{folded_name(name)}/".startswith(wanted))


def is_tracked(top: Path, path: Path) -> bool:
    """Whether git tracks this file, or any file in this folder. False if git cannot say."""
    try:
        return bool(tracked_names(top, path))
    except FileError:
        return False


class IgnoreRule(NamedTuple):
    file: Path
    line: int
    pattern: str


def is_ignored(top: Path, file: Path) -> bool:
    return ignoring_rule(top, file) is not None


def ignoring_rule(top: Path, file: Path) -> IgnoreRule | None:
    """The line that makes git ignore this file, or a folder that holds it. None if git cannot say."""
    inside = file.relative_to(top)
    # To git a link is a file, and it refuses a path that goes through one.
    inside = next((p for p in reversed(inside.parents[:-1]) if os.path.islink(top / p)), inside)
    question = os.fsencode(f"./{inside.as_posix()}\0")
    try:
        fields = ask_checkout(top, "check-ignore", "--no-index", "-vz", "--stdin", given=question)
    except FileError:
        return None
    if not fields or fields[2].startswith("!"):
        return None
    return IgnoreRule(top / fields[0], int(fields[1]), fields[2])
