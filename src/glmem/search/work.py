"""One step of an agent's work as recall reads it: what it said, ran, wrote and opened, and what failed.

The clients name their tools differently but their arguments alike, so calls are read by those.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from glmem.store.disk.file_io import list_at, text_at
from glmem.store.disk.locations import Dirs
from glmem.store.format.names import STORE_FOLDER
from glmem.text.patterns import regex
from glmem.transcripts.codex import PATCHED

if TYPE_CHECKING:
    from glmem.text.shell import ShellCommand


class FinishedCall(NamedTuple):
    """A tool call as its client reports it."""

    arguments: object
    output: str = ""
    has_failed: bool = False


class Work(NamedTuple):
    said: str = ""
    """The agent's words before the calls."""
    commands: Sequence[str] = ()
    """Shell commands, and what a search tool looked for."""
    written: str = ""
    """The lines that it added to files."""
    paths: Sequence[str] = ()
    """The files that it read or changed."""
    error: str = ""
    """The output of the commands that failed."""


_PATH_KEYS = ("path", "file_path", "notebook_path")
_NEW_KEYS = ("content", "new_string", "newText", "new_source")
_OLD_KEYS = ("old_string", "oldText")
_ADDED_BY_PATCH = regex(r"(?m)^\+(.*)")
_MAX_COMMAND_CHARACTERS = 20_000
_MAX_ARGUMENTS = 200


def work_of(said: str, calls: Iterable[FinishedCall], directory: str) -> Work:
    """What the agent did in some calls. Their relative paths start at `directory`."""
    steps = [_read_call(call, directory) for call in calls]
    return Work(
        said,
        [command for step in steps for command in step.commands],
        "\n".join(step.written for step in steps if step.written),
        list(dict.fromkeys(path for step in steps for path in step.paths)),
        "\n".join(step.error for step in steps if step.error),
    )


def _read_call(call: FinishedCall, directory: str) -> Work:
    arguments = call.arguments
    command = text_at(arguments, "command")
    if command.lstrip().startswith("*** Begin Patch"):
        return _edit(
            [path.strip() for path in PATCHED.findall(command)],
            _ADDED_BY_PATCH.findall(command),
            directory,
        )
    if command:
        directory = os.path.join(directory, text_at(arguments, "dir_path"))
        return _read_command(command[:_MAX_COMMAND_CHARACTERS], call, directory)
    paths = [path for key in _PATH_KEYS if (path := text_at(arguments, key))]
    for name in map(str, list_at(arguments, "include")):  # Gemini CLI's `read_many_files`.
        paths += _files_matching(name, directory)
    if pattern := text_at(arguments, "pattern"):
        place = os.path.join(directory, *paths[:1], text_at(arguments, "dir_path")).rstrip("/\\")
        found = [place] if os.path.isfile(place) else _files_found(call.output, directory, place)
        return Work(commands=[pattern], paths=found)
    edits = [arguments, *list_at(arguments, "edits")]
    old = {line for e in edits for key in _OLD_KEYS for line in text_at(e, key).splitlines()}
    new = (line for e in edits for key in _NEW_KEYS for line in text_at(e, key).splitlines())
    return _edit(paths, [line for line in new if line not in old], directory)


def _edit(paths: Sequence[str], lines: Sequence[str], directory: str) -> Work:
    """Text that goes into memory, by its tools or into its files, is no evidence for more of it."""
    paths = [os.path.join(directory, without_mention(path, directory)) for path in paths]
    is_heard = paths and not any(_is_memory(Path(path)) for path in paths)
    return Work(
        written="\n".join(lines) if is_heard else "",
        paths=[path for path in paths if not os.path.isdir(path)],
    )


def _is_memory(path: Path) -> bool:
    return STORE_FOLDER in path.parts or path.is_relative_to(Dirs.default().global_store)


def without_mention(path: str, directory: str) -> str:
    """The path without the `@` that marks a mention. In `@types/a.d.ts` it is part of the name."""
    bare = path.removeprefix("@")
    if bare == path or os.path.exists(os.path.join(directory, path)):
        return path
    is_mention = bare.startswith((".", "/", "~")) or os.path.exists(os.path.join(directory, bare))
    return bare if is_mention else path


# Shell commands.

_SEARCHERS = {"grep", "egrep", "rg", "ag", "ack", "select-string", "findstr", "git grep"}
_LISTERS = {"ls", "find", "tree", "get-childitem"}
_READERS = {
    *_SEARCHERS,
    *_LISTERS,
    *"cat bat nl head tail less more sed awk cut sort uniq wc tee jq diff".split(),
    *"cd xargs glmem type get-content gc select-object".split(),
    *("git diff", "git log", "git show", "git blame", "git status"),
}
"""Programs that print what files hold, so that the word "error" in their output is no failure."""
_HIDES_EXIT_CODE = regex(r"[|;\n]")
_FILE_NAME = regex(r"[\w@.][\w@./\\:~ -]*\.[A-Za-z]\w{0,9}")
_FOUND = regex(r"(?m)^(?:File: )?((?:[A-Za-z]:)?[^\s:][^\n:]{0,300}?)(?::|\r?$)")
_FEW_FILES = 3
"""A search that finds lines in more files than this has read none of them."""


def _read_command(line: str, call: FinishedCall, directory: str) -> Work:
    from glmem.text.shell import simple_commands  # A prompt's hook is spared it.

    commands = simple_commands(line.replace("\0", ""))[:_MAX_ARGUMENTS]
    paths: list[str] = []
    for command in commands:
        if command.program in ("cd", "pushd", "set-location"):
            directory = _moved(directory, os.path.expanduser(command.words[-1]))
        else:
            paths += _files_named(command, directory)
    names = {_name(command) for command in commands}
    if not names.isdisjoint(_SEARCHERS):
        paths += _files_found(call.output, directory)
    has_failed = call.has_failed
    runs = names - _READERS - ({"echo"} if paths else set())  # As in `cat a; echo ---; cat b`.
    if not has_failed and runs and _HIDES_EXIT_CODE.search(line.strip()):
        from glmem.search.evidence import reports_failure

        has_failed = "<glmem-" not in call.output and reports_failure(call.output)
    return Work(commands=[line], paths=paths, error=call.output if has_failed else "")


def _moved(directory: str, target: str) -> str:
    """The folder after `cd target`. Claude Code reports where a command ended, so it may be there."""
    moved = os.path.join(directory, target)
    is_there = not os.path.isdir(moved) and directory.endswith(os.path.normpath(target))
    return directory if is_there else moved


def _name(command: ShellCommand) -> str:
    return " ".join(("git", *command.words[1:2])) if command.program == "git" else command.program


def _files_named(command: ShellCommand, directory: str) -> Iterator[str]:
    """The arguments that are files. With pi on another machine, only their look can tell."""
    for word in (*command.words[:_MAX_ARGUMENTS], *command.reads, *command.writes):
        name = word.partition("::")[0].rpartition("=")[2]  # `a.py::test_b`, `--config=a.toml`
        if command.program == "git":  # `HEAD:a.py`
            name = name.rpartition(":")[2]
        path = os.path.join(directory, os.path.expanduser(name))
        looks_like_one = _name(command) in _READERS - _SEARCHERS and _FILE_NAME.fullmatch(name)
        if looks_like_one or os.path.isfile(path):
            yield path
        elif "*" in name and command.program in _READERS - _LISTERS:
            yield from _files_matching(name, directory)


def _files_matching(pattern: str, directory: str) -> list[str]:
    """The files that a name with wildcards stands for, if they are few. `**` goes one folder deep."""
    from glob import iglob

    found = islice(iglob(pattern.replace("\0", ""), root_dir=directory), _FEW_FILES + 1)
    paths = [os.path.join(directory, name) for name in found]
    return list(filter(os.path.isfile, paths)) if len(paths) <= _FEW_FILES else []


def _files_found(output: str, *folders: str) -> list[str]:
    """The files that a search's output names, from any of the folders, if they are few."""
    names = list(dict.fromkeys(_FOUND.findall(output)))[:_MAX_ARGUMENTS]
    paths = (os.path.join(folder, name) for name in names for folder in dict.fromkeys(folders))
    found = list(dict.fromkeys(filter(os.path.isfile, paths)))
    return found if len(found) <= _FEW_FILES else []
