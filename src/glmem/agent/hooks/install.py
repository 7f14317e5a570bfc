"""Setting a client up, and taking out exactly what was put in.

glmem's own entries are recognised by their commands. What they displaced, or filled, is noted in a
receipt: a server that the person had set up by hand, a permission, a table that was there but empty.
The receipt also has the patch that gives back a file's very bytes, while nobody else has changed it.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from glmem.agent.hooks.client import SERVER, Client, Hook, Json, Obstacle, default_variables
from glmem.agent.hooks.config_edit import ConfigFile, Key
from glmem.store.disk import file_io
from glmem.store.disk.file_io import dig, json_object, list_at, text_at
from glmem.store.disk.locations import Dirs, make_private
from glmem.store.disk.processes import python_command
from glmem.store.errors import ConflictError, file_error
from glmem.store.journal import diff

# The commands that a client is given, bound to this installation's interpreter.

MODULE = "glmem.agent.hooks"


def hook_command(client: Client, part: int = 1) -> list[str]:
    return python_command(MODULE, client.name, str(part), *default_variables())


def hook_group(client: Client, hook: Hook) -> Json:
    commands = (_for_shell(hook_command(client, n + 1)) for n in range(hook.parts))
    handlers = [{"type": "command", "command": command, **client.handler} for command in commands]
    return ({"matcher": hook.matcher} if hook.matcher else {}) | {"hooks": handlers}


def server_entry(client: Client) -> Json:
    defaults = [f"--env={assignment}" for assignment in default_variables()]
    python, *arguments = python_command("glmem", "mcp", *defaults)
    return {"command": python, "args": arguments, **client.server}


def is_our_server(entry: object) -> bool:
    """Whether `glmem install` wrote it, and not the person."""
    _, *ours = python_command("glmem", "mcp")
    return list_at(entry, "args")[: len(ours)] == ours


def our_handlers(settings: Json) -> Iterator[tuple[str, int, int]]:
    """The event, group and position of each of glmem's hooks."""
    events = dig(settings, "hooks")
    for event in events if isinstance(events, dict) else ():
        for number, group in enumerate(list_at(events, event)):
            for position, handler in enumerate(list_at(group, "hooks")):
                if f" -m {MODULE} " in text_at(handler, "command"):
                    yield event, number, position


def _for_shell(command: list[str]) -> str:
    if sys.platform == "win32":
        return " ".join(map(_windows_word, [_short_path(command[0]), *command[1:]]))
    # Status 2 blocks a prompt, and in Gemini CLI so does the 127 of an interpreter that is gone.
    return f"{shlex.join(command)} || exit 1"


_PLAIN = r"[\w/:.=~-]"
_EXPANDED = "$`“”„"
"""What Git Bash or PowerShell acts on inside double quotes."""


def _windows_word(word: str) -> str:
    """The word for PowerShell, cmd and Git Bash alike, since the client picks the shell at each start.

    PowerShell takes a word that begins with a quote for a string and not a program, so the quotes
    open inside it: `C:/Users/"Kim Example/python.exe"`.
    """
    word = word.replace("\\", "/")
    rest = re.sub(rf"^(?:{_PLAIN}+$|{_PLAIN}*[/=])", "", word)
    pieces = re.findall(f"[{_EXPANDED}]|[^{_EXPANDED}]+", rest)
    return word.removesuffix(rest) + "".join(
        f"'{p}'" if p in _EXPANDED else f'"{p}"' for p in pieces
    )


def _short_path(program: str) -> str:
    """A path with a space in its 8.3 form, if the disk has one.

    cmd hands on the quotes as they stand, and a venv's python.exe misreads them inside its own name.
    """
    if sys.platform == "win32" and os.name == "nt" and " " in program:
        import ctypes

        short = ctypes.create_unicode_buffer(32768)
        ctypes.windll.kernel32.GetShortPathNameW(program, short, len(short))
        return short.value or program
    return program


# Editing a client's files.

_ALLOW = ("permissions", "allow")
_TRIES = 5


def apply(action: Callable[[Setup], None], client: Client, dirs: Dirs, *, dry_run: bool) -> Setup:
    """Install or uninstall, and save. It starts again if the client writes to a file meanwhile."""

    def attempt() -> Setup:
        action(setup := Setup(client, dirs))
        if not dry_run:
            setup.save()
        return setup

    for _ in range(_TRIES - 1):
        with contextlib.suppress(ConflictError):
            return attempt()
    return attempt()


class Setup:
    """A client's files. `install` and `uninstall` change them in memory, and `save` writes them."""

    def __init__(self, client: Client, dirs: Dirs) -> None:
        self.client, self._dirs = client, dirs
        paths = client.files()
        files = {path: ConfigFile(path) for path in dict.fromkeys(paths)}
        self.files = list(files.values())
        self.hooks, self.servers = files[paths[0]], files[paths[1]]
        self.server_key: Key = (client.servers_key, SERVER)
        self._receipt_path = dirs.data / "installed" / f"{client.name}.json"
        self._receipt = json_object(self._receipt_path)
        self._to_delete: set[Path] = set()

    @property
    def has_hooks(self) -> bool:
        return any(our_handlers(self.hooks.value))

    @property
    def is_installed(self) -> bool:
        return self.has_hooks or is_our_server(self.servers.get(self.server_key))

    @property
    def obstacles(self) -> list[Obstacle]:
        found = list(self.client.obstacles(self.hooks.value, self.servers.value))
        if self.servers.get((*self.server_key, "enabled")) is False:
            fix = f'Remove "enabled" from its entry in {self.servers.path}.'
            what = f"{self.client.label} has glmem's server disabled"
            found.append(Obstacle(what, fix, stops_hooks=False))
        return found

    def install(self) -> None:
        client = self.client
        if not self.is_installed:
            for file in self.files:
                self._receipt[str(file.path)] = {}
                if file.exists:
                    self._note_original(file, file.as_read, file.as_read)
            if client.permission in list_at(self.hooks.value, *_ALLOW):
                self._note(self.hooks, (*_ALLOW, client.permission), True)
        wanted = {hook.event: hook_group(client, hook) for hook in client.hooks}
        places = self._remove_hooks(but=wanted)
        for event, group in wanted.items():
            last = len(list_at(self.hooks.value, "hooks", event))
            self._set(self.hooks, ("hooks", event, places.get(event, last)), group)
        allowed = list_at(self.hooks.value, *_ALLOW)
        if client.permission and client.permission not in allowed:
            self._set(self.hooks, (*_ALLOW, len(allowed)), client.permission)
        self._install_server()
        for file in self.files:
            if (original := self._original(file)) is not None:
                self._note_original(file, original, file.edited)

    def uninstall(self) -> None:
        was_installed, allowed = self.has_hooks, list_at(self.hooks.value, *_ALLOW)
        permission = self.client.permission
        self._remove_hooks(but={})
        is_theirs = self._before(self.hooks, (*_ALLOW, permission))
        if was_installed and permission in allowed and not is_theirs:
            self._remove(self.hooks, (*_ALLOW, allowed.index(permission)))
        if is_our_server(self.servers.get(self.server_key)):
            theirs = self._before(self.servers, self.server_key)
            if theirs is None:
                self._remove(self.servers, self.server_key)
            for name in server_entry(self.client) if theirs is not None else ():
                if name in theirs:
                    self.servers.set((*self.server_key, name), theirs[name])
                else:
                    self.servers.remove((*self.server_key, name))
        for file in self.files:
            if (original := self._original(file)) is not None:
                file.restore(original)
            elif file.is_empty and not file.path.is_symlink():
                self._to_delete.add(file.path)
        self._receipt = {k: v for k, v in self._receipt.items() if k not in self._paths}

    def save(self) -> None:
        changed = [file for file in self.files if file.changes]
        for file in changed:
            file.require_writable()
        receipt = {path: notes for path, notes in self._receipt.items() if notes}
        if changed and receipt:
            try:
                make_private(self._dirs.data)
                file_io.replace(self._receipt_path, json.dumps(receipt).encode(), 0o600)
            except OSError as error:
                raise file_error("write", self._receipt_path, error) from error
        for file in changed:
            file.save(delete=file.path in self._to_delete)
        if not receipt:
            with contextlib.suppress(OSError):
                self._receipt_path.unlink()

    @property
    def _paths(self) -> list[str]:
        return [str(file.path) for file in self.files]

    def _install_server(self) -> None:
        file, key = self.servers, self.server_key
        entry, wanted = file.get(key), server_entry(self.client)
        if not isinstance(entry, dict):
            return self._set(file, key, wanted)
        if "url" in entry or "httpUrl" in entry:
            return None  # The person runs `glmem serve` for it.
        if not is_our_server(entry):
            self._note(file, key, {name: entry[name] for name in wanted if name in entry})
        for name, value in wanted.items():
            if name != "args" and isinstance(value, list):
                theirs = list_at(entry, name)
                value = theirs + [item for item in value if item not in theirs]
            file.set((*key, name), value)
        return None

    def _remove_hooks(self, but: dict[str, Any]) -> dict[str, int]:
        """Remove glmem's hooks, but for the first group of each event in `but`, whose position is given.

        Those stay in place because Codex's approvals go by a hook's position.
        """
        ours = list(our_handlers(self.hooks.value))
        spared: dict[str, int] = {}
        for event, number in reversed(dict.fromkeys(place[:2] for place in ours)):
            group = ("hooks", event, number)
            positions = [place[2] for place in ours if place[:2] == (event, number)]
            if len(positions) < len(self.hooks.get((*group, "hooks"))):
                for position in reversed(positions):
                    self.hooks.remove((*group, "hooks", position))
            elif event in but and not any(e == event and n < number for e, n, _ in ours):
                spared[event] = number
            else:
                self._remove(self.hooks, group)
        return spared

    def _set(self, file: ConfigFile, key: Key, value: object) -> None:
        for length in range(1, len(key)):
            if file.get(key[:length]) in ({}, []):
                self._note(file, key[:length], {})
        file.set(key, value)

    def _remove(self, file: ConfigFile, key: Key) -> None:
        """Remove a key, with the tables that were made to hold it."""
        file.remove(key)
        while (key := key[:-1]) and file.get(key) in ({}, []) and self._before(file, key) is None:
            file.remove(key, quietly=True)

    def _note(self, file: ConfigFile, key: Key, value: object) -> None:
        self._receipt.setdefault(str(file.path), {})[json.dumps(key)] = value

    def _note_original(self, file: ConfigFile, original: bytes, installed: bytes) -> None:
        patch = diff.pack(diff.diff(installed, original))
        self._note(file, (), {"crc": zlib.crc32(installed), "patch": patch.hex()})

    def _original(self, file: ConfigFile) -> bytes | None:
        """The file as it was before `install`, unless someone has changed it since."""
        note = self._before(file, ())
        if dig(note, "crc") != zlib.crc32(file.as_read):
            return None
        diff.apply(content := bytearray(file.as_read), diff.unpack(bytes.fromhex(note["patch"])))
        return bytes(content)

    def _before(self, file: ConfigFile, key: Key) -> Any:
        return self._receipt.get(str(file.path), {}).get(json.dumps(key))
