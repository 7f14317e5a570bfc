"""Sharing through git: what is committed, what stays ignored, and the merge driver's set-up."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from glmem.safety.secrets import find_secrets
from glmem.store.disk import file_io, repository
from glmem.store.disk.file_io import read_bytes, read_text
from glmem.store.disk.locations import git_folders, top_of
from glmem.store.disk.processes import python_command
from glmem.store.disk.repository import ask_checkout
from glmem.store.errors import FileError, file_error
from glmem.store.format import names
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.store.format.markdown import newline_of
from glmem.store.format.names import PRIVATE, STORE_FOLDER

# Telling a clone about glmem's merge driver.
#
# A repository can only name a driver, in `.gitattributes`. What the name runs is in each clone's
# own configuration, and where that is missing git merges by lines, as it would without the name.

ATTRIBUTE = "merge=glmem"
# The driver's exit statuses. With any other, the file is as it was and git's own merge takes over.
MERGED = 0
CONFLICTED = 3

_MODULE = "glmem.store.git.merge_driver"


def command() -> str:
    """The line that git gives to `sh`. It needs no PATH, and outlives glmem's removal."""
    import shlex

    python, *arguments = python_command(_MODULE)
    driver = shlex.join([Path(python).as_posix(), *arguments]).replace("%", "%%")
    return (
        f"{driver} %O %A %B %L %P 2>/dev/null; "
        f"case $? in {MERGED}) exit 0;; {CONFLICTED}) exit 1;; esac; "
        "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B || exit 1"
    )


def is_driver_wanted(root: Path) -> bool:
    """Whether this store is in a repository, and asks for the driver."""
    return ATTRIBUTE in read_text(root / ".gitattributes") and top_of(root) is not None


def is_driver_defined(root: Path) -> bool:
    """Whether git knows the driver, from any of its configuration files. False if git cannot say."""
    try:
        return bool(_configured_command(root))
    except FileError:
        return False


def lost_interpreter(root: Path) -> str | None:
    """The Python that the driver's command names, if it is gone."""
    import shlex

    line = _configured_command(root)
    try:
        python = shlex.split(line)[0].replace("%%", "%") if _MODULE in line else None
    except ValueError:
        return None
    return python if python and not Path(python).exists() else None


def define_driver(root: Path) -> None:
    """Set the driver in the clone that holds `root`, unless the user has set one of their own."""
    line = _configured_command(root)
    if line != command() and (not line or _MODULE in line):
        _git_config(root, "--local", "merge.glmem.driver", command())
        _git_config(root, "--local", "merge.glmem.name", "glmem: merge memory by entries")


def _configured_command(root: Path) -> str:
    return "".join(_git_config(root, "--get", "merge.glmem.driver"))


def _git_config(root: Path, *arguments: str) -> list[str]:
    top = top_of(root)
    return ask_checkout(top, "config", "-z", *arguments) if top else []


# Adding lines to git's ignore and attribute files, and keeping all that they hold.


def missing_rules(path: Path, rules: Sequence[str]) -> list[str]:
    present = set(map(str.rstrip, read_text(path).splitlines()))
    return [rule for rule in rules if rule not in present]


def add_rules(path: Path, comment: str, rules: Sequence[str]) -> bool:
    """Append the rules that the file lacks, below a comment. Gives whether it lacked any."""
    if os.path.islink(path):  # git does not read it, and it may lead anywhere.
        raise FileError(f"{path} is a link, so it is not changed. Put a plain file in its place.")
    if not (missing := missing_rules(path, rules)):
        return False
    old = read_bytes(path)
    gap = [""] if old and not old.endswith(b"\n") else []
    lines = [*gap, *missing_rules(path, [f"# {comment}"]), *missing, ""]
    try:
        file_io.append(path, newline_of(old).join(map(str.encode, lines)))
    except OSError as error:
        raise file_error("write", path, error) from error
    return True


def _remove_rules(path: Path, rules: Sequence[str]) -> None:
    lines = read_bytes(path).splitlines(keepends=True)
    kept = [line for line in lines if line.rstrip().decode(errors="replace") not in rules]
    try:
        if kept != lines and not os.path.islink(path):
            file_io.replace(path, b"".join(kept))
    except OSError as error:
        raise file_error("write", path, error) from error


# Preparing a store to be committed: MEMORY.md and the notes are shared, and the rest is not.

_UNSHARED_NOTE = "glmem: all of this stays out of git, until `glmem init --shared`."
_EVERYTHING, _ITSELF = "*", "/.gitignore"
_IGNORED = (*(f"/{name}" for name in names.PERSONAL), ".glmem-*.tmp")
_MERGED = tuple(f"{files} {ATTRIBUTE}" for files in ("/*.md", "/notes/**", "/daily/*"))


class SharedCredential(NamedTuple):
    path: Path
    line: int
    label: str
    unmistakable: bool


@dataclass(frozen=True)
class Sharing:
    root: Path
    """The store's folder, resolved."""

    def credentials(self) -> Iterator[SharedCredential]:
        """The credentials in every file that a commit would hold, personal ones that git tracks included."""
        for path in (*self._shared_files(), *self.tracked_personal_files()):
            try:
                raw = b"" if os.path.islink(path) else read_bytes(path)
                text = decode(raw).content.decode(errors="replace")
            except BinaryFileError:
                continue
            for secret in find_secrets(text):
                line = text.count("\n", 0, secret.start) + 1
                yield SharedCredential(path, line, secret.label, secret.unmistakable)

    def ignore_all(self) -> bool:
        """Keep the store out of git, unless it is shared or committed. Gives whether that was new."""
        path, top = self.root / ".gitignore", top_of(self.root)
        if names.SHARED_NOTE in read_text(path) or (top and repository.is_tracked(top, self.root)):
            return False
        return add_rules(path, _UNSHARED_NOTE, [_EVERYTHING])

    def write_rules(self) -> list[str]:
        """Give the store its `.gitignore` and `.gitattributes`. Gives the names of those changed."""
        files = {
            ".gitignore": (names.SHARED_NOTE, _IGNORED),
            ".gitattributes": (
                "glmem merges by entries. Without it, git merges by lines.",
                _MERGED,
            ),
        }
        changed = [name for name, rules in files.items() if add_rules(self.root / name, *rules)]
        # Last, so that the personal files are ignored at every moment.
        _remove_rules(self.root / ".gitignore", (f"# {_UNSHARED_NOTE}", _EVERYTHING, _ITSELF))
        return changed

    def tracked_personal_files(self) -> list[Path]:
        """An ignore rule does nothing for a file that git already tracks."""
        if not (top := top_of(self.root)):
            return []
        try:
            found = {
                top / tracked
                for name in names.PERSONAL
                for tracked in repository.tracked_names(top, self.root / name)
            }
        except FileError:
            return []
        return sorted(found)

    def blocking_rule(self) -> repository.IgnoreRule | None:
        """The ignore rule that keeps MEMORY.md out of git, as one for the whole store does."""
        top = top_of(self.root)
        return repository.ignoring_rule(top, self.root / names.MEMORY) if top else None

    def _shared_files(self) -> Iterator[Path]:
        for folder, folders, files in os.walk(self.root):
            skipped = (*names.PERSONAL, ".git") if Path(folder) == self.root else (".git",)
            folders[:] = sorted(name for name in folders if name not in skipped)
            yield from (Path(folder, name) for name in sorted(files) if name not in skipped)


# Keeping MEMORY.local.md out of git.

_COMMENT = "glmem: private memory"


def keep_out_of_git(path: Path, warn: Callable[[str], None]) -> None:
    """Make git ignore the private file at `path`, before it is written. Raises FileError.

    The rule goes into the store's `.gitignore`, which a copy of the store takes along, and into the
    repository's `info/exclude`, which holds on every branch.
    """
    is_first, top, rules = not path.exists(), top_of(path.parent), path.with_name(".gitignore")
    is_excluded = top and _exclude(top, path)
    if missing_rules(rules, [_EVERYTHING]) and not (is_excluded and os.path.islink(rules)):
        # A new file ignores itself, so that it is not in the way of a teammate's at the next pull.
        add_rules(rules, _COMMENT, [f"/{PRIVATE}", *([] if rules.exists() else [_ITSELF])])
    if (
        top
        and (is_first or repository.is_tracked(top, path))
        and (risk := private_file_exposure(path))
    ):
        warn(" ".join(risk))


def private_file_exposure(path: Path) -> tuple[str, str] | None:
    """Why the private file at `path` may be committed, and what to do. None if it will not be."""
    top = top_of(path.parent)
    if top and repository.is_tracked(top, path):
        return f"git tracks {path}, so it is not private.", "Untrack it with `git rm --cached`."
    if top and not repository.is_ignored(top, path):
        return f"git does not ignore {path}, so it may be committed.", "Add it to .gitignore."
    return None


def _exclude(top: Path, path: Path) -> bool:
    """False if it cannot be done, as in an agent's sandbox, where `.git` is read-only."""
    shared = git_folders(top).shared
    rule = f"**/{STORE_FOLDER}/{PRIVATE}" if path.parent.name == STORE_FOLDER else PRIVATE
    if not (shared / "HEAD").is_file():
        return False
    try:
        add_rules(shared / "info" / "exclude", _COMMENT, [rule])
    except FileError:
        return False
    return True
