"""Claude Code's memory for one project: an index, and a file for each topic."""

from __future__ import annotations

import contextlib
import json
import os
import re
import string
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from glmem.importers.source import Incoming, Source, Text, note_for
from glmem.store.disk.locations import expanded, main_checkout
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import editing, names
from glmem.store.format.layout import Layout, excerpt_of
from glmem.store.format.markdown import front_matter_end, plain
from glmem.store.format.marks import Marks
from glmem.store.model import EntryType, Scope, iso_time
from glmem.transcripts.reader import CLAUDE_CODE_FOLDER

TAG = "claude"
_TYPES = {"user": EntryType.FACT, "feedback": EntryType.PREFERENCE, "project": EntryType.FACT}
_LINK = re.compile(r"\]\(<?([^()<>\n]{1,300}\.md)>?(?=[)#])", re.IGNORECASE)
_INDEX_LINE = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+(?=\**\[[^\n]{1,500}?\]\()")
_FIELD = re.compile(r"( *)([\w-]+):(?: (.*))?")


@dataclass(frozen=True)
class _Topic:
    note: str
    time: str
    type: EntryType | None


def read(folder: Path) -> Source:
    folder = folder.absolute()
    if not os.path.isdir(folder):
        raise NotFoundError(f"There is no folder {folder}. Name Claude Code's memory folder.")
    if os.path.isdir(folder / "memory") and not os.path.exists(folder / names.MEMORY):
        folder /= "memory"
    source = Source("Claude Code", folder)
    texts = dict([*source.texts(folder), *source.nested_texts(folder)])
    index, topics = texts.pop(names.MEMORY, None), {}
    for name, text in texts.items():
        fields = _front_matter(text.data)
        topic = _Topic(note_for(name), _time(text, fields), _type(fields.get("type", "")))
        if body := _note_text(text.data, fields):
            topics[name] = topic
            source.files.append(_incoming(text, topic.note, [(body, topic.time, topic.type)]))
    if index:
        source.files.insert(0, _incoming(index, names.MEMORY, list(_index(index, topics))))
    return source


_Entry = tuple[str, str, EntryType | None]


def _incoming(text: Text, name: str, entries: list[_Entry]) -> Incoming:
    data = b"\n\n".join(
        editing.stamped(body, time, TAG, Marks(type)) for body, time, type in entries
    )
    times = frozenset(time[:19].replace("T", " ").encode() for _, time, _ in entries)
    return Incoming(text.path, Scope.LOCAL, name, data, times)


def _index(index: Text, topics: Mapping[str, _Topic]) -> Iterator[_Entry]:
    """An entry for each line of the index, and one for each run of other text, in their places."""
    data, written = index.data, iso_time(index.modified)

    def topic_of(link: re.Match[str] | None) -> _Topic | None:
        return link and topics.get(names.logical(unquote(link[1]).removeprefix("./")))

    def relinked(link: re.Match[str]) -> str:
        topic = topic_of(link)
        return f"]({topic.note.replace(' ', '%20')}" if topic else link[0]

    layout = Layout(data, front_matter_end(data), len(data))
    texts = [(block, plain(layout.raw(block))) for block in layout.statements]
    for is_index, group in groupby(
        texts, lambda pair: bool(_INDEX_LINE.match(pair[1])) and not pair[0].lead_in
    ):
        if not is_index:
            body = plain(excerpt_of(layout, [block for block, _ in group]))
            yield _LINK.sub(relinked, body), written, None
            continue
        for block, text in group:
            topic = topic_of(_LINK.search(text)) or _Topic("", written, None)
            # The index's title says nothing about one of its lines.
            headings = [plain(layout.raw(h)) for h in block.headings if h.number != 1 or h.index]
            line = _LINK.sub(relinked, _INDEX_LINE.sub("", text, count=1))
            yield "\n\n".join([*headings, line]), topic.time, topic.type


def _note_text(data: bytes, fields: Mapping[str, str]) -> str:
    body = plain(data[front_matter_end(data) :]).strip("\n")
    name, description = fields.get("name"), fields.get("description")
    parts = [name and f"# {name}", description not in (None, body) and description, body]
    return "\n\n".join(part for part in parts if part)


def _front_matter(data: bytes) -> dict[str, str]:
    """The fields that hold text. Models write them, often as YAML that no parser would accept."""
    values: dict[str, list[str]] = {}
    last: list[str] = []
    depth = 0
    for line in plain(data[: front_matter_end(data)]).strip().split("\n")[1:-1]:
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


# Where Claude Code keeps its memory of a project.

_LONGEST_SLUG = 200
_DIGITS = string.digits + string.ascii_lowercase


def find_folder(directory: Path, project: Path | None) -> Path:
    """Claude Code's memory folder: from its settings, else the repository's, directory's or project's."""
    config = CLAUDE_CODE_FOLDER.find()
    top = next((f for f in (directory, *directory.parents) if os.path.exists(f / ".git")), None)
    places = list(filter(None, [top and main_checkout(top), top, directory, project]))
    tried = [*_configured(config, places)]
    tried += [config / "projects" / slug / "memory" for p in places for slug in _slugs(str(p))]
    for folder in tried:
        if os.path.isdir(folder) and any(folder.glob("*.[mM][dD]")):
            return folder
    raise NotFoundError(
        f"Claude Code has no memory in {tried[0]}. Name its folder: glmem import claude-code PATH"
    )


def _configured(config: Path, places: Sequence[Path]) -> Iterator[Path]:
    """Each `autoMemoryDirectory`, in the order in which Claude Code's settings override."""
    names = ("settings.local.json", "settings.json")
    files = [place / ".claude" / name for name in names for place in places]
    for file in filter(os.path.isfile, [*files, config / "settings.json"]):
        with contextlib.suppress(OSError, ValueError, RecursionError):
            settings = json.loads(file.read_bytes())
            folder = settings.get("autoMemoryDirectory") if isinstance(settings, dict) else None
            if isinstance(folder, str) and expanded(folder).is_absolute():
                yield expanded(folder)


def _slugs(path: str) -> Iterator[str]:
    """The folder names that Claude Code may give a path. JavaScript counts an emoji as two characters."""
    for spelling in dict.fromkeys([unicodedata.normalize("NFC", path), path]):
        units = memoryview(spelling.encode("utf-16", "surrogatepass")).cast("H")[1:]
        slug = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
        yield slug if len(slug) <= _LONGEST_SLUG else f"{slug[:_LONGEST_SLUG]}-{_hash(units)}"
    yield re.sub(r"[/\\:.]", "-", path)  # Claude Code's early versions replaced only these.


def _hash(units: Sequence[int]) -> str:
    """The absolute value of Java's signed 32-bit string hash, in base 36."""
    value = 0
    for unit in units:
        value = (value * 31 + unit) % 2**32
    value, digits = min(value, 2**32 - value), ""
    while value:
        value, digit = divmod(value, 36)
        digits = _DIGITS[digit] + digits
    return digits or "0"
