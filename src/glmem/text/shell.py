"""The simple commands in a line for bash or PowerShell. Nothing is run or expanded.

Agents do not say which shell a line is for, so one tolerant reading serves both.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from glmem.text.patterns import regex


class ShellCommand(NamedTuple):
    words: tuple[str, ...]
    """The program and its arguments, without quotes, redirections or leading `VAR=x`."""
    reads: tuple[str, ...] = ()
    """The files after `<`."""
    writes: tuple[str, ...] = ()
    """The files after `>` or `>>`."""

    @property
    def program(self) -> str:
        return program_name(self.words[0]) if self.words else ""


def program_name(word: str) -> str:
    """`npm` for `/usr/bin/npm` and for `C:\\node\\NPM.cmd`."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    stem, _, suffix = name.rpartition(".")
    return stem if stem and suffix in ("exe", "cmd", "bat") else name


def simple_commands(line: str, depth: int = 0) -> list[ShellCommand]:
    """Each command that the line would run, in lists, pipes, subshells and substitutions.

    A command that runs another, as `sudo rm x` or `bash -c 'rm x'` does, is followed by that other.
    """
    scanner = _ShellScanner(line, depth)
    scanner.commands()
    return scanner.found


# Cutting a line into commands and words.

_DEEPEST = 20
_TOKEN = regex(
    r"(?P<space>(?:[ \t\r]|[\\`]\r?\n)+|#[^\n]*)"
    r"|(?P<redirection>[\d&*]?(?:<<<|<<-?|[<>]&|>[>|]?|<)(?!\())"
    r"|(?P<operator>[;&|\n()}]|[<>]\(|\{(?![^\s{}]*\}))"
)
# A backslash before a letter stays, since it is more often in a Windows path than an escape.
_UNQUOTED = regex(
    r"""\$?'(?P<single>[^']*)'?|\\(?P<escaped>[ "'$`\\;&|<>()#])|\\\r?\n"""
    r"""|(?P<plain>\$\{[^{}\n]*\}|\{[^\s{}]*\}|[^ \t\r\n"'$`\\;&|<>(){}]+|\$(?!\()|\\)"""
)
_QUOTED = regex(r"""\\(?P<escaped>["$`\\])|(?P<plain>[^"$`\\]+|\$(?!\()|\\)""")
_BACKTICKS = regex(r"`([^`\r\n]+)`")


class _ShellScanner:
    def __init__(self, text: str, depth: int) -> None:
        self._text, self._at, self._depth = text, 0, depth
        self.found: list[ShellCommand] = []

    def commands(self, *, until_closed: bool = False) -> None:
        """Read to the end of the text, or to the `)` that closes a substitution."""
        words: list[str] = []
        targets: list[tuple[str, str]] = []
        here_documents: list[tuple[str, list[str]]] = []
        open_brackets, redirection = 0, ""
        while self._at < len(self._text) and self._depth < _DEEPEST:
            token = _TOKEN.match(self._text, self._at)
            if not token:
                word = self._word()
                if redirection in ("<<", "<<-"):
                    here_documents.append((word, words))
                elif redirection:
                    targets.append((redirection, word))
                else:
                    words.append(word)
                redirection = ""
                continue
            self._at = token.end()
            if token["redirection"]:
                redirection = token[0].lstrip("0123456789&*")
            elif operator := token["operator"]:
                self._add(words, targets)
                words, targets, redirection = [], [], ""
                open_brackets += operator.endswith("(") - (operator == ")")
                if until_closed and open_brackets < 0:
                    return
                while operator == "\n" and here_documents:
                    self._here_document(*here_documents.pop(0))
        self._add(words, targets)

    def _word(self) -> str:
        pieces, is_quoted, text = [], False, self._text
        while self._at < len(text):
            if piece := (_QUOTED if is_quoted else _UNQUOTED).match(text, self._at):
                pieces.append(piece[piece.lastgroup] if piece.lastgroup else "")
                self._at = piece.end()
            elif text.startswith("$(", self._at):
                self._at, self._depth = self._at + 2, self._depth + 1
                self.commands(until_closed=True)
                self._depth -= 1
                pieces.append("$()")
            elif ticks := _BACKTICKS.match(text, self._at):
                self.found += simple_commands(ticks[1], self._depth + 1)
                self._at = ticks.end()
                pieces.append("$()")
            elif text[self._at] in '"`':
                is_quoted ^= text[self._at] == '"'
                self._at += 1
            else:
                break
        return "".join(pieces)

    def _here_document(self, delimiter: str, words: Sequence[str]) -> None:
        """Skip the text that a command is fed, which only a shell would run."""
        ending = re.compile(rf"^\t*{re.escape(delimiter)}\r?$|\Z", re.MULTILINE)
        end = ending.search(self._text, self._at)
        assert end
        if words and program_name(words[0]) in _SHELLS:
            self.found += simple_commands(self._text[self._at : end.start()], self._depth + 1)
        self._at = end.end()

    def _add(self, words: Sequence[str], targets: Sequence[tuple[str, str]]) -> None:
        reads = tuple(file for sign, file in targets if sign == "<")
        writes = tuple(file for sign, file in targets if sign in (">", ">>", ">|"))
        if (command := ShellCommand(_without_preamble(words), reads, writes)) != ((), (), ()):
            self.found += _with_inner(command, self._depth)


# What stands before a command, and the commands that run another.

_KEYWORDS = {"if", "then", "elif", "else", "do", "while", "until", "!", "fi", "done"}
_ASSIGNMENT = regex(r"\$?[A-Za-z_][\w:]*\+?=")
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell", "cmd"}
_SCRIPT_OPTION = regex(r"-[a-z]{0,3}c|-command|/[ck]", re.IGNORECASE)
_RUNNERS = {
    "sudo": "-u -g -h -p -C -D --user --group",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "time": "-f -o",
    "nice": "-n",
    "timeout": "-k -s --signal --kill-after",
    "xargs": "-I -n -P -L -d -a -s",
    "watch": "-n",
    "wsl": "-d -u --cd",
    "npx": "-p --package",
    "uvx": "-p --python --from --with",
    "uv run": "-p --python --with --extra --group --project --directory --package --env-file",
    **dict.fromkeys(("nohup", "exec", "command", "stdbuf", "setsid", "bunx", "corepack"), ""),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "pipx run", "bundle exec"), ""),
    **dict.fromkeys(("npm exec", "pnpm exec", "pnpm dlx", "yarn dlx", "cross-env"), ""),
    **dict.fromkeys(("python -m", "python3 -m", "py -m"), ""),
}
"""Each command that runs its arguments, with those of its options that take a value."""


def _without_preamble(words: Sequence[str]) -> tuple[str, ...]:
    at = 0
    while at < len(words):
        if words[at].startswith("$") and words[at + 1 : at + 2] == ["="]:  # PowerShell's
            at += 2
        elif words[at] in _KEYWORDS or _ASSIGNMENT.match(words[at]):
            at += 1
        else:
            break
    return tuple(words[at:])


def _with_inner(command: ShellCommand, depth: int) -> Iterator[ShellCommand]:
    yield command
    program, arguments = command.program, command.words[1:]
    if program in ("eval", "iex", "invoke-expression"):
        yield from simple_commands(" ".join(arguments), depth + 1)
    elif program in _SHELLS:
        at = next((i for i, word in enumerate(arguments) if _SCRIPT_OPTION.fullmatch(word)), None)
        if at is not None:
            yield from simple_commands(" ".join(arguments[at + 1 :]), depth + 1)
        elif script := tuple(dropwhile(lambda word: word.startswith("-"), arguments)):
            yield ShellCommand(script)
    elif depth < _DEEPEST and (inner := _without_preamble(_run_by(program, arguments))):
        yield from _with_inner(ShellCommand(inner), depth + 1)


def _run_by(program: str, arguments: Sequence[str]) -> Sequence[str]:
    if arguments and f"{program} {arguments[0]}" in _RUNNERS:
        program, arguments = f"{program} {arguments[0]}", arguments[1:]
    if program not in _RUNNERS or (program == "command" and {"-v", "-V"} & {*arguments[:1]}):
        return ()
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in _RUNNERS[program].split() else 1
    return arguments[at + (program == "timeout") :]  # Its first argument is the time.
