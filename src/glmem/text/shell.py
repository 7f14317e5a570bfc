"""The simple commands in a line for bash or PowerShell. Nothing is run or expanded.

Agents do not say which shell a line is for, so one tolerant reading serves both.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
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


_PROGRAM = regex(r"(?s)(python|pip)[\d.]*(?:\.exe)?|(.+?)(?:@.*|\.(?:exe|cmd|bat|ps1))?")


def program_name(word: str) -> str:
    """`npm` for `/usr/bin/npm`, `C:\\node\\NPM.cmd` and `npm@10`; `python` for `python3.12`."""
    found = _PROGRAM.fullmatch(word.replace("\\", "/").rpartition("/")[2].lower())
    return (found[1] or found[2]) if found else ""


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
    r"(?P<space>(?:[ \t\r]|[\\`]\r?\n)+|#[^\n]*|<#[\s\S]*?(?:#>|\Z))"
    r"|(?P<redirection>[\d&*]?(?:<<<|<<-?|[<>]&|>[>|]?|<)(?!\())"
    r"|(?P<operator>[;&|\n()}]|[<>]\(|\{(?![^\s{}]*\}))"
)
_UNQUOTED = regex(
    r"""@(?P<quote>['"])\r?\n(?P<here_string>[\s\S]*?)(?:\n(?P=quote)@|\Z)"""  # PowerShell's
    r"""|"(?P<windows_path>(?:[A-Za-z]:|\.\.?)\\[^"$`\n]*)(?:")"""  # It may end in a backslash.
    r"""|(?P<bare_windows_path>[A-Za-z]:\\[^\s"'$`;&|<>(){}]*)"""
    r"""|(?P<array>(?<![\w$:])\w+\+?=\([^()$`]*\))"""
    r"""|\$'(?P<ansi>(?:[^'\\]|\\.)*)'|'(?P<single>[^']*)'?"""
    # A backslash before a letter stays, since it is more often in a Windows path than an escape.
    r"""|\\(?P<escaped>[ "'$`\\;&|<>()#])|\\\r?\n"""
    r"""|(?P<plain>\$\{[^{}\n]*\}|\{[^\s{}]*\}|[^ \t\r\n"'$`\\;&|<>(){}]+|\$(?!\()|\\)"""
)
_QUOTED = regex(r"""\\(?P<escaped>["$`\\])|(?P<plain>[^"$`\\]+|``|\$(?!\()|\\)""")
_BACKTICKS = regex(r"`([^`\r\n]+)`")


class _HereDocument(NamedTuple):
    delimiter: str
    is_expanded: bool
    """Whether substitutions in it run, as they do unless the delimiter is quoted."""
    first_reader: int
    """The number of its command among those found. The next ones may get it through a pipe."""


class _ShellScanner:
    def __init__(self, text: str, depth: int) -> None:
        self._text, self._at, self._depth = text, 0, depth
        self.found: list[ShellCommand] = []

    def commands(self, *, until_closed: bool = False) -> None:
        """Read to the end of the text, or to the `)` that closes a substitution."""
        words: list[str] = []
        targets: list[tuple[str, str]] = []
        here_documents: list[_HereDocument] = []
        open_brackets, redirection = 0, ""
        while self._at < len(self._text) and self._depth < _DEEPEST:
            token = _TOKEN.match(self._text, self._at)
            if not token:
                start, word = self._at, self._word()
                if redirection in ("<<", "<<-"):
                    delimiter = word.lstrip("\\")
                    is_bare = delimiter == self._text[start : self._at]
                    here_documents.append(_HereDocument(delimiter, is_bare, len(self.found)))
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
                    self._here_document(here_documents.pop(0))
        self._add(words, targets)

    def _word(self) -> str:
        pieces, is_quoted, text = [], False, self._text
        while self._at < len(text):
            if piece := (_QUOTED if is_quoted else _UNQUOTED).match(text, self._at):
                pieces.append(piece[piece.lastgroup] if piece.lastgroup else "")
                self._at = piece.end()
            elif self._substitution():
                pieces.append("$()")
            elif text[self._at] in '"`':
                is_quoted ^= text[self._at] == '"'
                self._at += 1
            else:
                break
        return "".join(pieces)

    def _substitution(self) -> bool:
        """Read the commands of a `$(…)` or of backticks, if those begin here."""
        if self._text.startswith("$(", self._at):
            self._at, self._depth = self._at + 2, self._depth + 1
            self.commands(until_closed=True)
            self._depth -= 1
            return True
        if ticks := _BACKTICKS.match(self._text, self._at):
            self.found += simple_commands(ticks[1], self._depth + 1)
            self._at = ticks.end()
        return bool(ticks)

    def _here_document(self, document: _HereDocument) -> None:
        """Skip the text that a command is fed, but for what a shell would run of it."""
        ending = re.compile(rf"^\t*{re.escape(document.delimiter)}\r?$|\Z", re.MULTILINE)
        end = ending.search(self._text, self._at)
        assert end
        body, self._at = self._text[self._at : end.start()], end.end()
        inner = _ShellScanner(body, self._depth + 1)
        if any(map(_runs_its_input, self.found[document.first_reader :])):
            inner.commands()
        while document.is_expanded and inner._at < len(body):
            if piece := _QUOTED.match(body, inner._at):
                inner._at = piece.end()
            elif not inner._substitution():
                inner._at += 1
        self.found += inner.found

    def _add(self, words: Sequence[str], targets: Sequence[tuple[str, str]]) -> None:
        reads = tuple(file for sign, file in targets if sign == "<")
        writes = tuple(file for sign, file in targets if sign in (">", ">>", ">|"))
        if (command := ShellCommand(_without_preamble(words), reads, writes)) == ((), (), ()):
            return
        fed = [text for sign, text in targets if sign == "<<<"]
        if self.found and self.found[-1].program in ("echo", "printf"):
            fed.append(" ".join(self.found[-1].words[1:]))
        self.found += _with_inner(command, self._depth)
        if _runs_its_input(self.found[-1]):
            self.found += simple_commands("\n".join(fed), self._depth + 1)


# What stands before a command, and the commands that run another.

_KEYWORDS = {"if", "then", "elif", "else", "do", "while", "until", "!", "fi", "done"}
_ASSIGNMENT = regex(r"\$?[A-Za-z_][\w:]*\+?=")
_POSIX_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
_WINDOWS_SHELLS = {"pwsh", "powershell", "cmd"}
_POSIX_SCRIPT = regex(r"-[a-z]*c[a-z]*|--command")
_WINDOWS_SCRIPT = regex(r"-c|-command|//?[ck]", re.IGNORECASE)
_TAKE_A_LINE = {"eval", "iex", "invoke-expression", "ssh", "watch"}
"""These join their arguments, and read them as a shell line."""
_CONTAINER = "-e -u -v -w -p --env --env-file --user --volume --workdir --name --network"
_RUNNERS = {
    "sudo": "-u -g -h -p -C -D --user --group",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "time": "-f -o",
    "nice": "-n",
    "timeout": "-k -s --signal --kill-after",
    "flock": "-w",
    "xargs": "-I -n -P -L -d -a -s",
    "watch": "-n",
    "wsl": "-d -u --cd",
    "ssh": "-i -p -o -l -F -J",
    "dotenv": "-e -f",
    "npx": "-p --package",
    "pnpm": "-C -F --dir --filter",
    "yarn": "--cwd",
    "uvx": "-p --python --from --with",
    "uv run": "-p --python --with --extra --group --project --directory --package --env-file",
    "conda run": "-n -p --name",
    "docker compose": "-f -p --file --profile",
    **dict.fromkeys(("python", "py"), "-c -W -X"),
    **dict.fromkeys(_POSIX_SHELLS, "-o"),
    **dict.fromkeys(("pwsh", "powershell"), "-ExecutionPolicy"),
    **dict.fromkeys(("docker exec", "docker compose exec", "docker compose run"), _CONTAINER),
    **dict.fromkeys(("nohup", "exec", "command", "stdbuf", "setsid", "caffeinate"), ""),
    **dict.fromkeys(("source", ".", "eval", "iex", "invoke-expression", "node"), ""),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "pipx run", "uv tool run"), ""),
    **dict.fromkeys(("npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"), ""),
    **dict.fromkeys(("bunx", "bun x", "corepack", "cross-env", "bundle exec"), ""),
    **dict.fromkeys(("direnv exec", "mise exec", "op run", "doppler run"), ""),
}
"""Each command that runs its arguments, with those of its options that take a value."""
_WITH_OPERAND = {
    *("timeout", "flock", "ssh", "direnv exec", "mise exec"),
    *("docker exec", "docker compose exec", "docker compose run"),
}
"""The runners that take one argument, such as a time or a host, before the command."""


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


def _runs_its_input(command: ShellCommand) -> bool:
    """Whether it is a shell that was given no script."""
    is_shell = command.program in _POSIX_SHELLS | _WINDOWS_SHELLS
    return is_shell and all(word.startswith("-") for word in command.words[1:])


def _with_inner(command: ShellCommand, depth: int) -> Iterator[ShellCommand]:
    yield command
    program, arguments = command.program, command.words[1:]
    if line := _line_given(program, arguments):
        yield from simple_commands(line, depth + 1)
    elif depth < _DEEPEST and (inner := _without_preamble(_run_by(program, arguments))):
        yield from _with_inner(ShellCommand(inner), depth + 1)


def _line_given(program: str, arguments: Sequence[str]) -> str:
    """The shell line in a command's arguments, as in `bash -c LINE`."""
    if program in _TAKE_A_LINE:
        return " ".join(_run_by(program, arguments))
    for at, word in enumerate(arguments, 1):
        if program in _WINDOWS_SHELLS and _WINDOWS_SCRIPT.fullmatch(word):
            return " ".join(arguments[at:])
        if (program in _POSIX_SHELLS or program == "su") and _POSIX_SCRIPT.fullmatch(word):
            return next((word for word in arguments[at:] if not word.startswith("-")), "")
    return ""


def _run_by(program: str, arguments: Sequence[str]) -> Sequence[str]:
    """The command that a runner is given, after its subcommands, options and operand."""
    if program == "find":
        starts = (at for at, word in enumerate(arguments, 1) if word in ("-exec", "-execdir"))
        return arguments[next(starts, len(arguments)) :]
    if program == "command" and {"-v", "-V"} & {*arguments[:1]}:
        return ()
    at, has_operand = 0, False
    while at < len(arguments):
        word = arguments[at]
        if word.startswith("-"):
            at += word in _RUNNERS.get(program, "").split()
        elif any(f"{runner} ".startswith(f"{program} {word} ") for runner in _RUNNERS):
            program = f"{program} {word}"
        elif program in _WITH_OPERAND and not has_operand:
            has_operand = True
        else:
            break
        at += 1
    return arguments[at:] if program in _RUNNERS else ()
