"""Markdown files as notes: any file or folder, and the topic files of Claude Code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from glmem.importers.source import Incoming, Source, Text, note_for
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import editing, names
from glmem.store.format.markdown import front_matter_end, plain
from glmem.store.format.marks import Marks
from glmem.store.model import EntryType, Scope, iso_time
from glmem.text.display import counted

TAG = "markdown"
_SUFFIXES = (".md", ".mdc", ".markdown")
_TYPES = {"user": EntryType.FACT, "feedback": EntryType.PREFERENCE, "project": EntryType.FACT}
_FIELD = re.compile(r"( *)([\w-]+):(?: (.*))?")
_BLANK_LINES = re.compile(rb"(?:[ \t]*+\n)*+")
_KEY = re.compile(rb"^[a-z][\w-]*:|^(?:Name|Title|Description|Type):", re.MULTILINE)
_FILE_PATTERNS = ("globs", "paths", "applyto")
"""The fields in which Cursor, Claude Code and Copilot say which files a rule is about."""

DatedText = tuple[str, str, EntryType | None]
"""An entry's text, time and type."""


@dataclass(frozen=True)
class Note:
    name: str
    time: str
    type: EntryType | None


def read(path: Path) -> Source:
    """One file under any name, or the Markdown files in a folder and its subfolders."""
    path = Path(os.path.abspath(path))
    if not os.path.exists(path):
        raise NotFoundError(f"There is no file or folder {path}.")
    source, texts = Source("Markdown files", path), {}
    if os.path.isdir(path):
        files = {file.relative_to(path).as_posix(): file for file in _files_below(source)}
    else:
        files = {path.name: path.resolve()}
    for name, file in files.items():
        if text := source.text(file):
            texts[name] = text
    add_notes(source, texts, TAG, {name: _title(name) for name in texts})
    return source


def _files_below(source: Source) -> Iterator[Path]:
    """Hidden folders and installed packages are left out, and the remarks say so."""
    passed, others = set[str](), 0
    for parent, folders, files in os.walk(
        source.folder, onerror=lambda error: source.remarks.append(f"Cannot list {error.filename}.")
    ):
        unwanted = {name for name in folders if name[0] == "." or name == "node_modules"}
        unwanted |= {name for name in folders if os.path.islink(Path(parent, name))}
        folders[:] = sorted(set(folders) - unwanted)
        passed |= unwanted - {".git", names.STORE_FOLDER}
        wanted = [name for name in files if name[0] != "." and name.lower().endswith(_SUFFIXES)]
        others += len(files) - len(wanted)
        yield from (Path(parent, name) for name in sorted(wanted))
    if others:
        source.remarks.append(f"Left out: {counted(others, 'file')}, hidden or not Markdown.")
    if passed:
        source.remarks.append(f"Left out unless you name one: {'/, '.join(sorted(passed))}/.")


def _title(name: str) -> str:
    """`api-auth` for `api/auth.mdc`, and `cursorrules` for `.cursorrules`."""
    stem, suffix = os.path.splitext(name)
    return (stem if suffix.lower() in _SUFFIXES else name).replace("/", "-").lstrip(".")


def add_notes(
    source: Source, texts: Mapping[str, Text], tag: str, titles: Mapping[str, str] | None = None
) -> dict[str, Note]:
    """Give the source a note for each text that says anything. Gives those notes, by file name."""
    notes, taken = {}, set[str]()
    for name, text in texts.items():
        fields, body = split_front_matter(text.data)
        if words := _note_text(fields, plain(body).strip("\n")):
            free = _free_name(note_for(titles[name] if titles else name), taken)
            note = notes[name] = Note(free, _time(text, fields), _type(fields.get("type", "")))
            source.files.append(incoming(text, note.name, tag, [(words, note.time, note.type)]))
    return notes


def _free_name(note: str, taken: set[str]) -> str:
    """Numbered if an earlier file has the name. On Windows and macOS, case tells no names apart."""
    numbers = ("" if number == 1 else f"-{number}" for number in count(1))
    names = (f"{note.removesuffix('.md')}{number}.md" for number in numbers)
    free = next(name for name in names if name.casefold() not in taken)
    taken.add(free.casefold())
    return free


def incoming(text: Text, name: str, tag: str, entries: list[DatedText]) -> Incoming:
    data = b"\n\n".join(
        editing.stamped(body, time, tag, Marks(type)) for body, time, type in entries
    )
    times = frozenset(time[:19].replace("T", " ").encode() for _, time, _ in entries)
    return Incoming(text.path, Scope.LOCAL, name, data, times)


def _note_text(fields: Mapping[str, str], body: str) -> str:
    name, description = fields.get("name") or fields.get("title"), fields.get("description")
    patterns = next(filter(None, (fields.get(key, "").strip("[]") for key in _FILE_PATTERNS)), "")
    patterns = patterns.removeprefix("- ").replace(" - ", ", ")  # A YAML list.
    parts = [
        name and not body.startswith(f"# {name}\n") and f"# {name}",
        description not in (None, body) and description,
        patterns and f"Applies to: `{patterns}`",
        body,
    ]
    return "\n\n".join(part for part in parts if part)


def split_front_matter(data: bytes) -> tuple[dict[str, str], bytes]:
    """The fields of the front matter, and the text below it. Prose between two rules is text."""
    rest = _BLANK_LINES.sub(b"", data, count=1)
    end = front_matter_end(rest)
    return (_fields(rest[:end]), rest[end:]) if _KEY.search(rest, 0, end) else ({}, data)


def _fields(front_matter: bytes) -> dict[str, str]:
    """The fields that hold text. Models write them, often as YAML that no parser would accept."""
    values: dict[str, list[str]] = {}
    last: list[str] = []
    depth = 0
    for line in plain(front_matter).strip().split("\n")[1:-1]:
        field = _FIELD.fullmatch(line)
        # A line that is indented under a value continues it, even if it has a colon.
        if field and not (last and len(field[1]) > depth):
            depth, last = len(field[1]), [field[3]] if field[3] else []
            values.setdefault(field[2].lower(), last)
        elif line.startswith(" "):
            last.append(line.strip())
    return {key: _scalar(lines) for key, lines in values.items() if lines}


def _scalar(lines: list[str]) -> str:
    text = " ".join(lines[re.fullmatch(r"[>|][+-]?", lines[0].strip()) is not None :]).strip()
    for quote, escaped in (('"', '\\"'), ("'", "''")):
        if len(text) > 1 and text[0] == text[-1] == quote:
            return text[1:-1].replace(escaped, quote)
    return text


def _time(text: Text, fields: Mapping[str, str]) -> str:
    try:
        moment = datetime.fromisoformat(fields.get("modified", ""))
        return iso_time(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError, OSError):
        return iso_time(text.modified)


def _type(word: str) -> EntryType | None:
    try:
        return _TYPES.get(word.casefold()) or EntryType.parse(word)
    except RefusedError:
        return None
