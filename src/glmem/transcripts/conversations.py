"""What transcripts tell glmem: a project's conversations, what was said, and what led to an entry."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from glmem.safety.secrets import mask_conversation
from glmem.store.disk.file_io import json_object, list_at, read_text
from glmem.store.disk.locations import Dirs, _birth_time, git_folders, top_of
from glmem.store.format.markdown import composed
from glmem.store.model import UNKNOWN_TAG, Actor, Entry, Who
from glmem.transcripts import claude_code, codex, gemini, pi
from glmem.transcripts.exclusions import Exclusions, digest, mark_of
from glmem.transcripts.prompts import as_command, templates_in, typed_words, without_private
from glmem.transcripts.reader import (
    CODEX_FOLDER,
    PI_FOLDER,
    Message,
    Record,
    ToolCall,
    Transcript,
    files_in,
    records,
)

# Finding the transcripts.

CLIENTS = {"pi": pi, "claude-code": claude_code, "codex": codex, "gemini": gemini}
"""Each module lists its `files`, reads the start of one as a `transcript`, and can `decode` lines."""


class ListedTranscript(NamedTuple):
    transcript: Transcript
    size: int
    changed: float


def transcript_files(near: Sequence[Path] = ()) -> dict[str, str]:
    """The path of every transcript on this machine, with its client. `near` may keep their own."""
    return {path: name for name, client in CLIENTS.items() for path in client.files(near)}


def transcript_at(client: str, path: str) -> Transcript | None:
    """None unless the file says in which folder a person's conversation began."""
    found: Transcript | None = CLIENTS[client].transcript(Path(path))
    return (
        found if found and os.path.isabs(found.directory) and "\0" not in found.directory else None
    )


def transcripts_named(id: str, project: Path | None = None) -> list[Transcript]:
    """The transcripts whose id begins like this one. Every client puts that much in the file's name."""
    files = transcript_files([project] if project else [])
    named = {path: client for path, client in files.items() if id[:8] in os.path.basename(path)}
    return [listed.transcript for listed in _listed(named)]


def working_directories(near: Iterable[Path] = ()) -> dict[Path, datetime]:
    """Each folder in which pi has run, and when it last did. `near` may keep their own sessions."""
    listed = _listed(dict.fromkeys(pi.files(near), "pi"))
    return {
        Path(transcript.directory): datetime.fromtimestamp(changed, UTC)
        for transcript, _, changed in sorted(listed, key=lambda listed: listed.changed)
    }


def _listed(files: dict[str, str]) -> Iterator[ListedTranscript]:
    for path, client in files.items():
        if transcript := transcript_at(client, path):
            try:
                status = os.stat(path)
            except OSError:
                continue
            yield ListedTranscript(transcript, status.st_size, status.st_mtime)


def messages_in(transcript: Transcript, lines: Iterable[Record] | None = None) -> Iterator[Message]:
    """The messages as the client wrote them, from these lines or else from all."""
    lines = records(transcript.path) if lines is None else lines
    found: Iterator[Message] = CLIENTS[transcript.client].decode(lines)
    return found


def is_understood(transcript: Transcript, record: Record) -> bool:
    """Whether the line is one of its client's `LINE_TYPES`. One without a type goes by its keys."""
    fields = record.fields
    types = [str(fields["type"])] if "type" in fields else fields
    return any(map(CLIENTS[transcript.client].LINE_TYPES.fullmatch, types))


class Families:
    """Which transcripts a fork has copied from."""

    def __init__(self, transcripts: Iterable[Transcript]) -> None:
        self._by_name: defaultdict[str, list[Transcript]] = defaultdict(list)
        for one in transcripts:
            for name in filter(None, {one.id, one.path.name, one.origin}):
                self._by_name[name].append(one)

    def elders_of(self, fork: Transcript) -> list[Transcript]:
        """Its parent, and earlier forks of that. Claude Code does not say which file is the parent."""
        return [
            other
            for other in self._by_name.get(fork.origin, ())
            if other.key != fork.key and (other.origin != fork.origin or _age(other) < _age(fork))
        ]


def _age(transcript: Transcript) -> tuple[float, int, str]:
    try:
        status = transcript.path.stat()
    except OSError:
        return 0, 0, ""
    return _birth_time(transcript.path, status) or status.st_mtime, status.st_size, transcript.id


# What was said, for search and for `learn` alike.

_BARE_COMMAND = re.compile(r"/[\w:.-]+")
_KEPT_AT_EACH_END = 100_000
"""Characters of a very long message, such as a pasted log."""
_CUT_MARGIN = 8000
"""Characters dropped beside that cut after masking, since half a credential is not detected."""


class Conversations:
    """The conversations of one project, less all that the person has kept out. Make one for each job."""

    def __init__(self, dirs: Dirs, project: Path | None) -> None:
        self.project, self.exclusions = project, Exclusions(dirs)
        self._project_of = cache(self.exclusions.project_of)
        self._templates: Callable[[str, str], dict[str, list[str]]] = cache(_templates)

    @cached_property
    def hidden(self) -> set[str]:
        return self.exclusions.hidden()

    @cached_property
    def _skipped(self) -> set[str]:
        return self.exclusions.skipped()

    @cached_property
    def _everything(self) -> list[ListedTranscript]:
        return list(_listed(transcript_files([self.project] if self.project else [])))

    @cached_property
    def _families(self) -> Families:
        return Families(listed.transcript for listed in self._everything)

    def is_hidden(self, transcript: Transcript) -> bool:
        return digest(transcript.key) in self.hidden

    def began_here(self, transcript: Transcript) -> bool:
        """Whether it began in the project, its subfolders or its worktrees, even removed ones."""
        here = self._project_of(str(self.project))
        return bool(here) and self._project_of(transcript.directory) == here

    def listed(self) -> list[ListedTranscript]:
        """Those that are not hidden, the latest first."""
        found = {
            listed.transcript.key: listed
            for listed in self._everything
            if self.began_here(listed.transcript) and not self.is_hidden(listed.transcript)
        }
        return sorted(found.values(), key=lambda listed: (-listed.changed, listed.transcript.key))

    def spoken(self, transcript: Transcript) -> Iterator[Message]:
        """The messages with text that the person and the assistant exchanged; none of a script's."""
        if not (transcript.by_script or self.hide_if_opted_out(transcript)):
            found = self.own(transcript, self._families.elders_of(transcript))
            yield from (
                message for message in found if is_speech(message) and not message.by_script
            )

    def hide_if_opted_out(self, transcript: Transcript, start: int = 0) -> bool:
        """Whether pi ran it without glmem, which only its lines tell. The hooks hide theirs at once."""
        if is_off := transcript.client == "pi" and pi.ran_without_glmem(transcript, start):
            self.hide(transcript)
        return is_off

    def hide(self, transcript: Transcript) -> None:
        copied = _identities(self._families.elders_of(transcript))
        own = (m for m in messages_in(transcript) if _identity(m) not in copied)
        self.exclusions.hide(transcript.key, [mark_of(transcript, m) for m in own if m.id])
        self.hidden.add(digest(transcript.key))

    def own(
        self,
        transcript: Transcript,
        elders: Collection[Transcript] = (),
        lines: Iterable[Record] | None = None,
    ) -> Iterator[Message]:
        """The messages as typed, and masked. Those purged or copied from `elders` are left empty."""
        copied = _identities(elders)
        for message in messages_in(transcript, lines):
            if _identity(message) in copied or mark_of(transcript, message) in self._skipped:
                yield message._replace(text="", calls=(), attachments=())
                continue
            if message.text and not message.id:  # The copy is over, and words may be said again.
                copied.clear()
            text = without_private(message.text)
            if message.by_user:
                templates = self._templates(transcript.client, transcript.directory)
                text = as_command(typed_words(text), templates)
            yield message._replace(text=_masked(text).strip())

    def marks_of(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """The marks of the messages, in any project, whose text or edited file `is_wanted`."""
        return {
            mark_of(transcript, message)
            for transcript, _, _ in self._everything
            for message in messages_in(transcript)
            if any(map(is_wanted, _texts_of(message)))
        }


def _texts_of(message: Message) -> set[str]:
    files = (call.edited_file for call in message.calls)
    return {message.text, without_private(message.text), *files} - {""}


def is_speech(message: Message) -> bool:
    """Whether it has any words, beyond the name of a command."""
    return bool(message.text) and not _BARE_COMMAND.fullmatch(message.text)


def _identity(message: Message) -> tuple[str, ...]:
    """What a fork's copy has in common with the original. Codex's copies get a new time."""
    return (message.id, message.time) if message.id else (message.text or str(message.calls),)


def _identities(transcripts: Iterable[Transcript]) -> set[tuple[str, ...]]:
    return {_identity(message) for one in transcripts for message in messages_in(one)}


def _masked(text: str) -> str:
    if len(text) <= 2 * _KEPT_AT_EACH_END:
        return mask_conversation(text)
    start, end = map(mask_conversation, (text[:_KEPT_AT_EACH_END], text[-_KEPT_AT_EACH_END:]))
    return f"{start[:-_CUT_MARGIN]}\n[…]\n{end[_CUT_MARGIN:]}"


def _templates(client: str, directory: str) -> dict[str, list[str]]:
    """pi and Codex keep a template's body in place of the command that was typed."""
    homes = {"pi": [PI_FOLDER.find(), Path(directory, ".pi")], "codex": [CODEX_FOLDER.find()]}
    files: list[str] = []
    for home in homes.get(client, ()):
        named = map(str, list_at(json_object(home / "settings.json"), "prompts"))
        for place in (str(home / os.path.expanduser(name)) for name in ("prompts", *named)):
            files += [place] if place.endswith(".md") else files_in(place, 2, ".md")
    return templates_in(files)


_CHECKOUT = re.compile(r"> (\d+) [-+]\d+\tcheckout: moving from (\S+) to")


def branch_at(directory: str, when: datetime) -> str:
    """The branch that was checked out at that time, by git's reflog. pi and Gemini CLI note none."""
    if not (os.path.isdir(directory) and (top := top_of(Path(directory)))):
        return ""
    git = git_folders(top).own
    checkouts = _CHECKOUT.findall(read_text(git / "logs" / "HEAD"))
    now = read_text(git / "HEAD").partition("refs/heads/")[2].strip()
    return next((left for time, left in checkouts if int(time) > when.timestamp()), now)


# The prompt that led to an entry.

_WRITING_TOOL = re.compile(r"write_\w+_memory|memory_(?:save|write|slot)")
_CALL_SECONDS = 30
"""How long a write may follow the model's call for it, counting a wait for the lock."""


@dataclass(frozen=True)
class Prompt:
    text: str
    when: datetime
    session: str
    transcript: Path


def prompt_for(
    entry: Entry, session: str | None = None, project: Path | None = None, dirs: Dirs | None = None
) -> Prompt | None:
    """What the person had asked the agent when it wrote `entry`; None if no transcript shows it.

    Sessions that start in the same minute share a tag, so without the full id the call that
    holds the entry's text decides. For an entry edited since, the time of the call does.
    """
    if entry.by_person or not entry.when or (entry.session == UNKNOWN_TAG and not session):
        return None
    # A stamp is cut to the second, so the call can seem to come just after it.
    written, wanted = entry.when.timestamp() + 1, _words(entry.text)
    conversations, exact, timely = Conversations(dirs or Dirs.default(), project), [], []
    for transcript in transcripts_named(session or (entry.session or "").rstrip("-"), project):
        id = transcript.id
        if id != session if session else Actor(Who.AGENT, session=id).tag != entry.session:
            continue
        for at, call, prompt in _writes(conversations, transcript):
            if at <= written and wanted in _words(_text_of(call)):
                exact.append((at, prompt))
            elif 0 <= written - at <= _CALL_SECONDS:
                timely.append((at, prompt))
    if not exact and len({prompt.session for _, prompt in timely}) != 1:
        return None
    return max(exact or timely, key=lambda pair: pair[0])[1]


def _writes(
    conversations: Conversations, transcript: Transcript
) -> Iterator[tuple[float, ToolCall, Prompt]]:
    """Each call that writes memory, with its time and the prompt that it answers."""
    prompts: dict[int, Prompt] = {}
    if conversations.is_hidden(transcript):
        return
    for message in conversations.own(transcript):
        if not (when := message.when):
            continue
        parts = [message.text, *(f"[{kind}]" for kind in message.attachments)]
        if message.by_user:
            text = "\n".join(filter(None, parts))
            prompts[message.line] = Prompt(text, when, transcript.id, transcript.path)
        line = next(reversed(prompts), 0) if message.prompt_line is None else message.prompt_line
        for call in message.calls:
            if line in prompts and prompts[line].text and _WRITING_TOOL.search(call.name):
                yield when.timestamp(), call, prompts[line]


def _text_of(call: ToolCall) -> str:
    values = call.arguments.values() if isinstance(call.arguments, dict) else ()
    return "\n".join(value for value in values if isinstance(value, str))


def _words(text: str) -> str:
    return " ".join(composed(text).split())
