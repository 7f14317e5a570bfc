"""Claude Code's memory for one project: an index, and a file for each topic."""

from __future__ import annotations

import contextlib
import json
import os
import re
import string
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from glmem.importers.markdown import DatedText, Note, add_notes, incoming, split_front_matter
from glmem.importers.source import Source, Text
from glmem.store.disk.locations import expanded, main_checkout
from glmem.store.errors import NotFoundError
from glmem.store.format import names
from glmem.store.format.layout import Layout, excerpt_of
from glmem.store.format.markdown import plain
from glmem.store.model import iso_time
from glmem.transcripts.reader import CLAUDE_CODE_FOLDER

TAG = "claude"
_LINK = re.compile(r"\]\(<?([^()<>\n]{1,300}\.md)>?(?=[)#])", re.IGNORECASE)
_INDEX_LINE = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+(?=\**\[[^\n]{1,500}?\]\()")


def read(folder: Path) -> Source:
    folder = folder.absolute()
    if not os.path.isdir(folder):
        raise NotFoundError(f"There is no folder {folder}. Name Claude Code's memory folder.")
    if os.path.isdir(folder / "memory") and not os.path.exists(folder / names.MEMORY):
        folder /= "memory"
    source = Source("Claude Code", folder)
    texts = dict([*source.texts(folder), *source.nested_texts(folder)])
    index = texts.pop(names.MEMORY, None)
    topics = add_notes(source, texts, TAG)
    if index:
        source.files.insert(0, incoming(index, names.MEMORY, TAG, list(_index(index, topics))))
    return source


def _index(index: Text, topics: Mapping[str, Note]) -> Iterator[DatedText]:
    """An entry for each line of the index, and one for each run of other text, in their places."""
    data, written = split_front_matter(index.data)[1], iso_time(index.modified)

    def topic_of(link: re.Match[str] | None) -> Note | None:
        return link and topics.get(names.logical(unquote(link[1]).removeprefix("./")))

    def relinked(link: re.Match[str]) -> str:
        topic = topic_of(link)
        return f"]({topic.name.replace(' ', '%20')}" if topic else link[0]

    layout = Layout(data, 0, len(data))
    texts = [(block, plain(layout.raw(block))) for block in layout.statements]
    for is_index, group in groupby(
        texts, lambda pair: bool(_INDEX_LINE.match(pair[1])) and not pair[0].lead_in
    ):
        if not is_index:
            body = plain(excerpt_of(layout, [block for block, _ in group]))
            yield _LINK.sub(relinked, body), written, None
            continue
        for block, text in group:
            topic = topic_of(_LINK.search(text)) or Note("", written, None)
            # The index's title says nothing about one of its lines.
            headings = [plain(layout.raw(h)) for h in block.headings if h.number != 1 or h.index]
            line = _LINK.sub(relinked, _INDEX_LINE.sub("", text, count=1))
            yield "\n\n".join([*headings, line]), topic.time, topic.type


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
