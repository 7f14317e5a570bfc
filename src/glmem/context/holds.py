"""Holding a command: the entries whose `before` names it are given to the model in its place, once.

A hold is a reminder. It approves nothing, and the same call goes through when it is repeated.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import NamedTuple

from glmem.context import gate, render
from glmem.context.gate import CommandGate
from glmem.context.injection import InjectionSettings
from glmem.context.render import Cause, Update, UpdateItem
from glmem.store.format import names
from glmem.store.format.marks import BEFORE
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.text.shell import simple_commands
from glmem.text.tokens import estimate_tokens

_MOST_TOKENS = 2000
"""What one hold may add. It fits the 10,000 characters that Claude Code takes from a hook."""


class CommandRule(NamedTuple):
    entry: Entry
    command: str
    """The item of its `before` that matched."""

    @property
    def key(self) -> str:
        """What a conversation knows it by. It stays through a move, but not through an edit."""
        return f"held {zlib.crc32(self.entry.placed_text.encode(errors='replace')):08x}"


class CommandRules(NamedTuple):
    """The entries that name commands, in any file of either store."""

    entries: Sequence[Entry]
    gate: CommandGate

    @classmethod
    def read(cls, memory: Memory) -> CommandRules:
        watched, entries = CommandGate({}, []), list[Entry]()
        watched.watch(memory.directory / names.STORE_FOLDER)  # It may yet be made.
        for store in memory.stores:
            # A new file shows in the signature of its folder.
            watched.watch(store.root, store.root_of(names.PRIVATE))
            watched.watch(*(store.root_of(folder) / folder for folder in names.FOLDERS))
            for name in store.scan().entry_files():
                watched.watch(store.path(name))
                entries += (entry for entry in store.read(name).containing(BEFORE) if entry.before)
        for item in {item for entry in entries for item in entry.before}:
            watched.add(item)
        return cls(entries, watched)

    def naming(self, line: str, injection: InjectionSettings) -> list[CommandRule]:
        """The rules for a shell line that the flags and trust allow: pinned ones, then the newest."""
        commands, found = simple_commands(line), []
        for entry in sorted(self.entries, key=lambda e: (e.pinned, e.time or ""), reverse=True):
            named = next((item for item in entry.before if gate.names(item, commands)), "")
            if (
                named
                and injection.injects(entry.scope)
                and injection.trusts(entry.scope, entry.file)
            ):
                found.append(CommandRule(entry, render.inert(named)))
        return found


def update_for(
    memory: Memory, rules: Sequence[CommandRule], injection: InjectionSettings
) -> Update:
    """The rules that fit one hold, each with the entries that overrule it."""
    from glmem.context.snapshot import overrulings_in  # A command that passes is spared it.

    overrulings, items, told = overrulings_in(memory, injection), list[UpdateItem](), 0
    for rule in rules:
        entries = (rule.entry, *overrulings.chain(rule.entry))
        room = _MOST_TOKENS // len(entries)
        more = [_item(e, rule.command, overrulings.of(e), injection, room) for e in entries]
        if items and sum(estimate_tokens(i.text) for i in (*items, *more)) > _MOST_TOKENS:
            break
        items, told = [*items, *more], told + 1
    left_out = len(rules) - told
    rest = render.left_out(left_out, in_project=injection.in_project) if left_out else ""
    return Update(Cause.HOLD, items, more=rest)


def holds_for(memory: Memory, injection: InjectionSettings, lines: Sequence[str]) -> list[Update]:
    """What would hold these shell lines in a conversation that began now. It records nothing."""
    named = CommandRules.read(memory).naming("\n".join(lines), injection) if lines else ()
    return [update_for(memory, named, injection)] if named else []


def _item(
    entry: Entry, command: str, later: Entry | None, injection: InjectionSettings, room: int
) -> UpdateItem:
    text = render.single(entry, injection, with_id=True, later=later)
    if not (is_whole := estimate_tokens(text) <= room):
        # In Korean a character is a token.
        text = text[: room * 3 // 4] + render.CUT
    return UpdateItem(
        entry,
        text,
        f"before {command}",
        is_whole=is_whole,
        corrected_by=later.id if later else "",
        words=[command] if entry.before else [],
    )
