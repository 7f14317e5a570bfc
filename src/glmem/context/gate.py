"""The gate: a cache that lets a shell command pass when no entry's `before` can name it.

Every command of every agent comes here first, and a hook is a new process each time. So this
imports none of the store, and only ever answers "certainly not" or "read the entries and see".
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Sequence

from glmem.text.shell import ShellCommand, simple_commands

_SHORT_FORMS = {"--force": "-f", "--recursive": "-r"}
"""Nearly every program that has these long options has these letters for them."""
_MOST_LETTERS = 4
"""In an item, `-fdx` is three options, and anything longer, such as `-Recurse`, is one."""


def names(item: str, commands: Iterable[ShellCommand]) -> bool:
    """Whether one item of a `before` comment, such as `git push --force`, names any of `commands`.

    Its plain words must be a command's first. Options may stand anywhere, so that it also names
    `git -C web push origin --force`.
    """
    wanted = _words(item)
    plain = [word for word in wanted[1:] if not word.startswith("-")]
    return bool(wanted) and any(
        words[0] == wanted[0]
        and _options(wanted) <= _options_given(words)
        and _begins_with(words[1:], plain)
        for words in map(_comparable, commands)
    )


def _words(item: str) -> list[str]:
    """An item may be in backticks, as people write commands in Markdown."""
    return next(map(_comparable, simple_commands(" ".join(item.split()).strip("`$ "))), [])


def _comparable(command: ShellCommand) -> list[str]:
    return [
        command.program,
        *(word.replace("\\", "/").removeprefix("./") for word in command.words[1:]),
    ]


def _options(words: Iterable[str]) -> set[str]:
    """Each option in one spelling. `--tag=next` counts as `--tag` too, and `-rf` as `-r` and `-f`."""
    found: set[str] = set()
    for word in (word for word in words if word.startswith("-")):
        if word.startswith("--") or len(word) - 1 > _MOST_LETTERS:
            long = f"--{word.lstrip('-').lower()}"
            found |= {_SHORT_FORMS.get(form, form) for form in (long, long.partition("=")[0])}
        else:
            found |= _letters(word)
    return found


def _options_given(words: Sequence[str]) -> set[str]:
    """In a command a long word with one dash may be letters as well, as `-ffdxq` is."""
    return _options(words).union(*(_letters(w) for w in words if w[:1] == "-" and w[:2] != "--"))


def _letters(word: str) -> set[str]:
    return {f"-{letter}" for letter in word[1:]}


def _begins_with(arguments: Sequence[str], wanted: Sequence[str]) -> bool:
    """A word straight after an option may be that option's value, and so is passed over, as `A=1` is."""
    found, may_be_value = 0, False
    for word in arguments:
        if found == len(wanted):
            break
        if word == wanted[found]:
            found += 1
        elif not (may_be_value or word.startswith(("-", "+")) or "=" in word):
            return False
        may_be_value = word.startswith("-") and "=" not in word
    return found == len(wanted)


class CommandGate:
    """The commands that entries named, and how the files stood. It holds checksums, and no text."""

    def __init__(self, signatures: dict[str, list[int]], commands: list[list[int]]) -> None:
        self.signatures, self.commands = signatures, commands

    def watch(self, *paths: os.PathLike[str]) -> None:
        """Call it before a file is read, so that a change during the reading is not missed."""
        self.signatures |= {path: _signature(path) for path in map(os.fspath, paths)}

    def add(self, item: str) -> None:
        if words := _words(item):
            self.commands.append(_checksums(words, _options(words)))

    def lets_pass(self, line: str) -> bool:
        for words in map(_comparable, simple_commands(line) if self.commands else ()):
            given = _checksums(words, _options_given(words))
            if any(item[0] == given[0] and {*item} <= {*given} for item in self.commands):
                return False
        return all(_signature(path) == known for path, known in self.signatures.items())


def _checksums(words: Sequence[str], options: Iterable[str]) -> list[int]:
    """Of the program first, and then of each plain word and option."""
    parts = (words[0], *(word for word in words[1:] if word[:1] != "-"), *options)
    return [zlib.crc32(part.encode(errors="replace")) for part in parts]


def _signature(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino]
