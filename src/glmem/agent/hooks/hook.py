"""One hook call: what it means for its conversation, and what the client is to add."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from glmem.agent.hooks import commands
from glmem.agent.hooks.client import Client, HookEvent, Json, Moment
from glmem.agent.state import StateFile, clean_up
from glmem.context.render import END_OF_HEADINGS, GAP, HELD_TOO, Cause, Update, record
from glmem.search.work import work_of
from glmem.store.disk.file_io import read_bytes, text_at
from glmem.store.disk.locations import Dirs
from glmem.store.errors import GlmemError
from glmem.store.format.layout import Block, Layout
from glmem.store.format.names import BOOTSTRAP
from glmem.store.git.checkouts import last_touched
from glmem.store.memory import Memory
from glmem.store.model import Actor, Scope, Who
from glmem.text.display import printable
from glmem.text.patterns import regex

if TYPE_CHECKING:
    from glmem.context.feed import Feed
    from glmem.context.holds import CommandRules
    from glmem.search.recall import Recall


# Telling the MCP server whose call it is about to get.


class CallOrigin(NamedTuple):
    conversation: str = ""
    directory: str = ""
    """Where the conversation is now. Its server stays where it was started."""


def origin_of(server: Memory, client: Client, call: str) -> CallOrigin:
    """The conversation whose hook announced a call, if one did."""
    file = _announcement(server, client, call)
    with contextlib.suppress(OSError, TypeError):
        announced = CallOrigin(**file.read())
        file.path.unlink()
        return announced
    return CallOrigin()


def _announcement(server: Memory, client: Client, call: str) -> StateFile:
    return StateFile(server.dirs, client.name, f"{server.project}\0{call}")


# Answering a hook.

_NO_LIMIT = 1_000_000
_LAST_WORDS_BYTES = 1024 * 1024
"""How far from a transcript's end the words before a call are looked for."""
_SIBLING_SECONDS = 60
"""The handlers of one event start together. One that comes later than this belongs to another."""


def answer(client: Client, raw: bytes, part: int, out: TextIO) -> None:
    """Answer one hook's JSON input; bad input gets no reply. `part` numbers an event's handlers from 0."""
    try:
        given = json.loads(raw.decode(errors="replace"))
    except (ValueError, RecursionError):
        return
    id, cwd = text_at(given, "agent_id") or text_at(given, "session_id"), text_at(given, "cwd")
    if not (id and (event := _event_in(given, client))):
        return
    last = text_at(StateFile(Dirs.default(), client.name, id).read(), "directory")
    directory = (client.directory and client.directory(given, last)) or cwd or "."
    if not os.path.isdir(directory):
        return
    with Memory(directory, actor=Actor(Who.AGENT, client.name, id[:200])) as memory:
        # One that has left its project is still to be told so.
        if memory.local or memory.config.global_everywhere or last:
            _HookCall(client, memory, id, given, part).run(event, out)
        elif event.moment in (Moment.START, Moment.PROMPT) and not part:
            memory.follow_git(tell=True)  # git may have removed the whole store.
            if lines := [printable(f"glmem: {warning}") for warning in memory.take_warnings()]:
                out.write(json.dumps({"systemMessage": "\n".join(lines)}))
                out.flush()


def _event_in(given: Json, client: Client) -> HookEvent | None:
    line = commands.command_in(given)
    return client.read(given) if line is None else HookEvent(Moment.COMMAND, line=line)


class _NotKeptError(Exception):
    """Leaves a state's lock without saving."""


class _HookCall:
    """One run of a hook, in a conversation that has memory."""

    def __init__(self, client: Client, memory: Memory, id: str, given: Json, part: int) -> None:
        self._client, self._memory, self._given, self._part = client, memory, given, part
        self._id, self._file = id, StateFile(memory.dirs, client.name, id)
        self._name = given["hook_event_name"]
        self._parts = next((hook.parts for hook in client.hooks if hook.event == self._name), 1)
        self._sent: list[Update] = []
        self._problems: list[str] = []

    def run(self, event: HookEvent, out: TextIO) -> None:
        dirs, client = self._memory.dirs, self._client
        inherited = StateFile(dirs, client.name, event.parent).read() if event.parent else {}
        was_here = os.path.exists(self._file.path)
        with contextlib.suppress(_NotKeptError), contextlib.ExitStack() as locked:
            state: Json = {}
            failure: Exception | None = None
            try:
                state = locked.enter_context(self._file.locked())
            except (GlmemError, OSError) as error:
                failure = error
            if not state:
                from glmem.transcripts.exclusions import Exclusions

                state.update(inherited)
                clean_up(dirs, client.name)
                with contextlib.suppress(OSError):
                    Exclusions(dirs).note_worktree(self._memory.directory)
            digest = self._join_siblings(state)
            denial = self._hold(event.line, state) if event.moment is Moment.COMMAND else {}
            is_replying = digest is None and event.moment is not Moment.COMMAND
            text = self._text(event, state) if is_replying else ""
            state["directory"] = str(self._memory.directory)
            try:
                if not failure:
                    self._file.reserve(state)
            except OSError as error:
                failure = error
            if is_replying and failure:
                text = self._without_state(event, text, failure, was_here=was_here)
            if is_replying:
                self._print(out, text, state)
            if failure:
                denial, self._sent = {}, []
                raise _NotKeptError
        if denial:  # Only now that it is saved, or the repeat could be held too, and for good.
            self._write(out, denial)
        if digest:
            self._print(out, self._later_part(digest), {})
        for update in self._sent:
            record(self._memory, update)
        if "_recall" in vars(self) or (self._sent and self._memory.config.auto_recall):
            self._recall.index_detached()

    def _without_state(
        self, event: HookEvent, text: str, failure: Exception, *, was_here: bool
    ) -> str:
        """What to print if it cannot be noted, as on a full disk: no snapshot that the model has already."""
        self._problems.append(
            f"What this conversation was told cannot be noted ({failure}), so it may miss changes "
            "to memory. Free some space, or run `glmem doctor`."
        )
        if transcript := read_bytes(Path(text_at(self._given, "transcript_path"))):
            has_one = b"glmem-guide" in transcript
        else:
            has_one = was_here or any(hook.event == "SessionStart" for hook in self._client.hooks)
        if not has_one or event.moment is Moment.START or self._name == "SubagentStart":
            return text
        self._sent = [update for update in self._sent if update.cause is not Cause.START]
        return "\n\n".join(update.text for update in self._sent)

    def _text(self, event: HookEvent, state: Json) -> str:
        moment, client = event.moment, self._client
        if moment in (Moment.SUBAGENT_BEGINS, Moment.SUBAGENT_ENDS):
            step = 1 if moment is Moment.SUBAGENT_BEGINS else -1
            state["subagents"] = max(0, state.get("subagents", 0) + step)
            state.pop("subagent", None)
            return ""
        if moment is Moment.PROMPT:
            state.pop("subagents", None)
        elif state.get("subagents"):
            return ""  # There is no telling whose call this is.
        if moment is Moment.MEMORY_CALL:
            started_in = os.environ.get(client.project_variable) or self._memory.directory
            with _announcement(Memory(started_in), client, event.call).locked() as announced:
                announced |= CallOrigin(self._id, str(self._memory.directory))._asdict()
            return ""
        state.pop("awaits repeat", None)
        self._forget_what_is_lost(state, has_restarted=moment is Moment.START)
        touched = last_touched(self._memory.local)
        if (moment is Moment.PROMPT or "feed" not in state) and touched != state.get("git"):
            self._memory.follow_git(tell=True)
            state["git"] = touched
        if "feed" not in state:
            return self._begin(event, state)
        typed, said = self._words(event.transcript, state)
        work = work_of(said, event.finished, text_at(self._given, "cwd"))
        is_behind = moment is Moment.PROMPT or state.get("told in") != str(self._memory.directory)
        if moment is Moment.RESUME or not (is_behind or any(work)):
            return ""
        feed = self._resumed_feed(state)
        is_rewound = "told in" not in state
        if is_behind or is_rewound or feed.is_behind:
            feed.catch_up(set(state.pop("written", ())), set(state.pop("removed", ())))
            self._sent = feed.deliver(event.prompt)
            state["told in"] = str(self._memory.directory)
        if is_rewound and typed:
            self._sent += feed.match_again(typed)
        if moment is Moment.TOOL:
            self._sent += feed.after_tool("", work)
        return self._keep(feed, state)

    def _forget_what_is_lost(self, state: Json, *, has_restarted: bool = False) -> None:
        """Empty the state if the model has none of what it was told, as after a compaction."""
        notes, has_forgotten = state.setdefault("transcript", {}), self._client.has_forgotten
        if (has_forgotten and has_forgotten(self._given, notes)) or has_restarted:
            state.clear()
            state["transcript"] = notes

    def _resumed_feed(self, state: Json) -> Feed:
        """The conversation's feed, at the point that its transcript has reached."""
        feed = self._feed(state["feed"], self._lone_room)
        feed.saw(state.pop("read", ()))
        mark, dropped = self._client.position(self._given, state["transcript"], feed.marks)
        if feed.mark in dropped:  # The model no longer knows what it changed.
            state["written"] = state["removed"] = []
        if dropped:
            state.pop("told in", None)
        feed.go_to(mark or feed.mark, dropped)
        return feed

    def _words(self, transcript: str, state: Json) -> tuple[str, str]:
        """The last prompt and what the agent has said since, as far as no earlier hook has read them."""
        if not os.path.isfile(transcript):
            return "", ""
        size, heard = os.path.getsize(transcript), state.get("heard", 0)
        state["heard"] = size
        typed, said = "", list[str]()
        start = max(heard if heard <= size else 0, size - _LAST_WORDS_BYTES)
        for message in self._client.messages(Path(transcript), start):
            typed, said = (message.text, []) if message.by_user else (typed, [*said, message.text])
        return typed, "\n".join(filter(None, said))

    def _hold(self, line: str, state: Json) -> Json:
        """The output that holds a command; empty if it may run."""
        rules = self._command_rules()
        if rules.gate.lets_pass(line):
            return {}
        # Not straight after a hold: a client that compacts before each request would never get past it.
        if not (state.get("awaits repeat") or state.get("subagents")):
            self._forget_what_is_lost(state)
        # A transcript may lag, so the repeat of a line that was held goes through whatever it says.
        lines = state.setdefault("held lines", [])
        reply = "" if _digest(line) in lines else self._client.reply_of(self._given)
        if state.get("subagents"):  # What one is given, its parent does not have.
            state, reply = state.setdefault("subagent", {}), ""
        if "feed" in state and "transcript" in state:
            state["feed"] = (feed := self._resumed_feed(state)).state()
        else:
            feed = self._feed(state.get("feed"), self._lone_room)
        is_held, self._sent = feed.hold("", line, rules, reply)
        if not is_held:
            return {}
        lines.append(_digest(line))
        state["awaits repeat"] = True
        return self._client.denial(self._given, self._keep(feed, state) or HELD_TOO)

    def _command_rules(self) -> CommandRules:
        from glmem.context.holds import CommandRules

        rules = CommandRules.read(self._memory)
        commands.save_gate(self._memory.dirs, self._client.name, self._given, rules.gate)
        return rules

    def _begin(self, event: HookEvent, state: Json) -> str:
        """The snapshot, or as much of it as is this handler's."""
        self._command_rules()  # So that the first command finds its gate.
        state["told in"] = str(self._memory.directory)
        mark = self._client.position(self._given, state["transcript"], set()).mark
        if self._parts == 1:
            feed = self._feed(None, self._lone_room, mark)
            self._sent = feed.deliver(event.prompt)
            return self._keep(feed, state)
        feed, parts = self._snapshot()
        self._sent = feed.deliver()
        self._keep(feed, state)
        waiting = [part for part in range(self._parts) if part != self._part]
        state["siblings"] = [time.time(), waiting, len(parts), _digest(feed.text)]
        return parts[self._part] if self._part < len(parts) else ""

    def _join_siblings(self, state: Json) -> str | None:
        """If another handler of this event came first: its snapshot's digest, or "" if none of it is left."""
        if self._parts == 1 or "siblings" not in state:
            return None
        began, waiting, count, digest = state["siblings"]
        if self._part not in waiting or time.time() - began > _SIBLING_SECONDS:
            return None
        waiting.remove(self._part)
        return str(digest) if self._part < count else ""

    def _later_part(self, digest: str) -> str:
        """This handler's part of a sibling's snapshot. It is built again, so that no text is kept on disk."""
        feed, parts = self._snapshot()
        if _digest(feed.text) != digest:
            # Memory changed in that moment, so it is not known what the parts add up to.
            with self._file.locked() as state:
                state.pop("feed", None)
                state.pop("shown", None)
        return parts[self._part] if self._part < len(parts) else ""

    def _snapshot(self) -> tuple[Feed, list[str]]:
        """A new feed, and its snapshot cut into no more parts than there are handlers."""
        each = self._client.room or _NO_LIMIT
        room = each * self._parts
        while True:
            feed = self._feed(None, room)
            if len(parts := split(feed.text, each)) <= self._parts:
                return feed, parts
            room = room * 9 // 10

    def _feed(self, saved: Json | None, snapshot_room: int | None, mark: str = "") -> Feed:
        from glmem.context.feed import AppendOnly, Feed

        may_hide = self._client.hides_rewinds and "prompt_id" in self._given
        return Feed(
            self._memory,
            recall=lambda: self._recall,
            state=saved,
            append_only=AppendOnly(snapshot_room, self._client.room or _NO_LIMIT, may_hide),
            mark=mark,
        )

    @property
    def _lone_room(self) -> int | None:
        """The characters for a snapshot that one handler must print, beside what its prompt recalls."""
        return self._client.room and self._client.room * 2 // 3

    def _keep(self, feed: Feed, state: Json) -> str:
        """Put the feed into `state`, and give the text to print."""
        state["feed"], state["shown"] = feed.state(), sorted(feed.whole_ids | feed.seen_ids)
        self._problems = feed.problems
        if not feed.injection.trusts(Scope.LOCAL, BOOTSTRAP) and (trust := self._memory.trust):
            self._problems = [*filter(None, [trust.take_notice(self._client.name)]), *feed.problems]
        return "\n\n".join(update.text for update in self._sent)

    def _print(self, out: TextIO, text: str, state: Json) -> None:
        """Print the reply. It comes before the state is saved, so that only what was sent counts as shown."""
        reply: Json = {}
        if text:
            reply["hookSpecificOutput"] = {"hookEventName": self._name, "additionalContext": text}
        if state:
            problems = {_digest(p): p for p in (*self._problems, *self._memory.take_warnings())}
            warned = state.setdefault("warned", [])
            if new := [digest for digest in problems if digest not in warned]:
                reply["systemMessage"] = "\n".join(printable(f"glmem: {problems[d]}") for d in new)
                warned += new
        self._write(out, reply)

    def _write(self, out: TextIO, reply: Json) -> None:
        """Write the reply, with a line for the person about each recall. No client gives its model that."""
        if lines := list(filter(None, [*(u.line for u in self._sent), reply.get("systemMessage")])):
            reply["systemMessage"] = "\n".join(lines)
        if reply:
            # Half of a surrogate pair would make the whole reply unreadable to some clients.
            out.write(json.dumps(reply, ensure_ascii=False).encode(errors="replace").decode())
            out.flush()

    @cached_property
    def _recall(self) -> Recall:
        from glmem.search.recall import Recall

        return Recall(self._memory)


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


# Cutting the snapshot into parts that each make sense alone, since they arrive in no fixed order.

_SECTION = regex(r"^(<glmem-\w+>\n.*?\n)(.*?)^(</glmem-\w+>)$", re.DOTALL | re.MULTILINE)
# Stored text never begins a line with a bracket, so these are glmem's own labels.
_LABEL = regex(r"\[(?:\d{4}-|undated|slot |unnamed slot|bootstrap)[^\]\n]*\]")
_PASSAGE_START = regex(rf"(?m)^(?={_LABEL.pattern})|(?<=^{re.escape(END_OF_HEADINGS)}\n)")


class _SnapshotPiece(NamedTuple):
    text: str
    place: str = ""
    """The label and headings above the piece, which are repeated if it begins a part."""


def split(text: str, room: int) -> list[str]:
    """Cut the snapshot into parts of at most `room` UTF-16 units.

    The parts arrive in no fixed order, so each makes sense alone: a section that is cut is closed,
    and opened again.
    """
    if _size(text) <= room:
        return [text]
    parts, held = [], ""
    for opening, body, closing in _SECTION.findall(text):
        is_open = False
        for piece in _pieces(body, room // 4):
            more = piece.text if is_open else opening + piece.text
            if _size(held + more + closing) >= room:
                parts.append(held + closing if is_open else held.rstrip("\n"))
                held, more = "", opening + piece.place + piece.text
            held, is_open = held + more, True
        held += f"{closing}\n" if is_open else f"{opening}{closing}\n"
    return [*parts, held.rstrip("\n")]


def _pieces(body: str, small: int) -> Iterator[_SnapshotPiece]:
    """An entry stays whole. A long document may be cut between its paragraphs and list items."""
    for passage in filter(None, _PASSAGE_START.split(body)):
        if _size(passage) <= small:
            yield _SnapshotPiece(passage)
            continue
        label = _LABEL.match(passage)
        data = passage.encode(errors="replace")
        layout = Layout(data, len(label[0].encode()) if label else 0, len(data))
        cuts = [b for above, b in pairwise(layout.blocks) if _may_cut(layout, above, b, small)]
        offsets = [0, *(data.rfind(b"\n", 0, block.start + 1) + 1 for block in cuts), len(data)]
        for block, (start, end) in zip([None, *cuts], pairwise(offsets), strict=True):
            above = sorted(block.place(), key=lambda other: other.index) if block else []
            lines = [label[0]] if label else []
            lines += [*(layout.raw(other).decode().strip()[:300] for other in above), GAP, ""]
            place = "\n".join(lines)[-small:]
            for number, text in enumerate(_within(data[start:end].decode(), small * 2)):
                yield _SnapshotPiece(text, place if block or number else "")


def _may_cut(layout: Layout, above: Block, block: Block, small: int) -> bool:
    """Whether to cut above `block`: not below a heading or lead-in, nor within steps that fit one piece."""
    if (steps := block.procedure) and above.index in steps:
        return layout.blocks[steps[-1]].end - layout.blocks[steps[0]].start > small * 2
    return above not in block.place()


def _within(text: str, room: int) -> list[str]:
    """The last resort, for one huge block: its lines, and slices of a huge line."""
    if _size(text) <= room:
        return [text]
    lines = text.removesuffix("\n").split("\n")
    step = room // 2
    return [f"{line[at : at + step]}\n" for line in lines for at in range(0, len(line) or 1, step)]


def _size(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
