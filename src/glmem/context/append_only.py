"""The feed for a client that can only add text to its conversation, through short-lived hooks."""

from __future__ import annotations

import base64
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from glmem.context import prompt_text
from glmem.context.auto_recall import MOST_TOKENS
from glmem.context.feed import Feed, Shown
from glmem.context.file_watch import FileWatch, key
from glmem.context.injection import InjectionSettings
from glmem.context.updates import Cause, Update
from glmem.recall.automatic.matches import Lead
from glmem.safety.secrets import mask
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from glmem.context.snapshot import Context
    from glmem.recall.searching import Recall

_STATE_VERSION = 2
_MOST_NAMED = 12
"""A notice names this many withdrawn entries, and counts the rest."""


class AppendOnlyFeed(Feed):
    """Text that was sent stays, so a notice says what no longer holds. `state` holds no text."""

    def __init__(
        self,
        memory: Memory,
        env: Mapping[str, str] = os.environ,
        *,
        recall: Callable[[], Recall] | None = None,
        has_tools: bool = True,
        state: Mapping[str, Any] | None = None,
        snapshot_room: int | None = None,
        update_room: int = 10_000,
    ) -> None:
        """Without a usable `state` it begins with a snapshot. Both rooms are in characters."""
        # No text has more than four characters to a token.
        self._snapshot_tokens = snapshot_room and snapshot_room // 4
        self._update_tokens, self._state = update_room // 4, state
        self._spent, self._notice = 0, ""
        super().__init__(memory, env, recall=recall, has_tools=has_tools)

    @property
    def whole_ids(self) -> set[str]:
        """The entries that the model was given in full, and so may overwrite."""
        return {shown.id for shown in self._shown.values() if shown.is_whole}

    def state(self) -> dict[str, Any]:
        """All that the next hook needs, as JSON values: ids, digests and the names of files."""
        watches = [
            [*file, watch.signature, _as_text(watch.pack())]
            for file, watch in self._watches.items()
        ]
        return {
            "version": _STATE_VERSION,
            "shown": self._shown,
            "watches": watches,
            "seen": sorted(self._seen),
            "leads": dict(self._leads),
            "standing": self._standing,
            "spent": self._spent,
            "recalled": self.recalled,
        }

    def _start(self) -> None:
        try:
            self._restore(self._state or {})
        except (LookupError, TypeError, ValueError, AttributeError):
            self._shown, self._watches = {}, {}
            self.renew()

    def _restore(self, state: Mapping[str, Any]) -> None:
        if state["version"] != _STATE_VERSION:
            raise ValueError("The state is from another version.")
        for k, (id, scope, *rest) in state["shown"].items():
            self._shown[k] = Shown(id, Scope(scope), *rest)
        for scope, name, signature, sums in state["watches"]:
            checksums = base64.b64decode(sums)
            self._watches[Scope(scope), name] = FileWatch(signature and tuple(signature), checksums)
        self._in_snapshot, self._seen = set(self._shown), set(state["seen"])
        self._leads = {id: Lead(*lead) for id, lead in state["leads"].items()}
        self._standing = dict(state["standing"])
        self._spent, self.recalled = int(state["spent"]), int(state["recalled"])
        self.injection = InjectionSettings.of(self._memory, self._env)
        self.text, self.is_delivered = "", True

    def renew(self) -> None:
        super().renew()
        self._spent, self._standing = 0, self._current_standing(self.injection)

    def _build(self) -> Context:
        from glmem.context.snapshot import build_context

        return build_context(
            self._memory, env=self._env, has_tools=self.has_tools, at_most=self._snapshot_tokens
        )

    def _current_standing(self, injection: InjectionSettings) -> dict[str, str]:
        local = "on" if self._memory.is_trusted else "untrusted"
        states = {Scope.GLOBAL: "on", Scope.LOCAL: local}
        return {scope: states[scope] if injection.injects(scope) else "off" for scope in Scope}

    def _withdraw(
        self, gone: Mapping[str, Shown], injection: InjectionSettings, is_stale: bool
    ) -> None:
        if not self.is_delivered:
            return self.renew() if is_stale or injection != self.injection else None
        before, self._standing = self._standing, self._current_standing(injection)
        self.injection = injection
        changed = {scope for scope in Scope if before.get(scope) != self._standing[scope]}
        lines = [
            f"- All {s} memory given before."
            for s in Scope
            if s in changed and before.get(s) != "off"
        ]
        lines += self._named([shown for shown in gone.values() if shown.scope not in changed])
        self._notice = "\n".join(lines)
        if changed:
            self._give_again(changed)
        return None

    def _give_again(self, scopes: set[Scope]) -> None:
        """Queue what a snapshot would hold of these scopes, in place of all that waits of them."""
        self._shown = {k: s for k, s in self._shown.items() if s.scope not in scopes}
        self._waiting = {k: e for k, e in self._waiting.items() if e.scope not in scopes}
        self._waiting |= {key(e): e for e in self._build().entries if e.scope in scopes}

    def _named(self, gone: Sequence[Shown]) -> list[str]:
        """Each by its first words, from the history. A purged one has only its date and file."""
        named = gone[:_MOST_NAMED]
        try:
            known = self._memory.history.removed({shown.id for shown in named}) if named else {}
        except GlmemError:
            known = {}
        lines = []
        for shown in named:
            where = f"{shown.scope} {shown.file}, {(shown.time or 'undated')[:10]}"
            entry = known.get(shown.id)
            words = f"“{excerpt(mask(entry.text), 40)}”" if entry else "its text is no longer kept"
            lines.append(prompt_text.inert(f"- [{shown.id}, {excerpt(where)}] {words}"))
        if more := len(gone) - len(named):
            files = ", ".join(sorted({f"{s.scope} {s.file}" for s in gone[_MOST_NAMED:]}))
            rest = f"{counted(more, 'more entry', 'more entries')} of {excerpt(files, 200)}"
            lines.append(prompt_text.inert(f"- {rest}. Read the file again before relying on it."))
        return lines

    def _news(self) -> list[Update]:
        notice, self._notice = Update(Cause.WITHDRAWAL, more=self._notice), ""
        notices = [notice] if notice.more else []
        self.updates += notices
        room = self._update_tokens - MOST_TOKENS - sum(n.tokens for n in notices)
        room = int(min(room, self._allowance - self._added_tokens()))
        more = prompt_text.left_out(len(self._waiting), in_project=self.injection.in_project)
        update, left_out = self._fitted_news(room - len(more))
        if left_out:
            update.more = prompt_text.left_out(left_out, in_project=self.injection.in_project)
        if left_out and not update.items and update.tokens <= room:
            self.updates.append(update)
            return [*notices, update]
        return [*notices, *self._added(update)]

    def _recall_for(self, cause: Cause, texts: Sequence[str]) -> list[Update]:
        has_room = self._added_tokens() + MOST_TOKENS <= self._allowance
        return super()._recall_for(cause, texts) if has_room else []

    def _handed_over(self, new: list[Update]) -> list[Update]:
        delivered = super()._handed_over(new)
        self._spent, self.updates = self._added_tokens(), []
        return delivered

    def _clear_oldest(self) -> None:
        """Nothing can be cleared: past the allowance only notices are added, until compaction."""

    def _added_tokens(self) -> int:
        return self._spent + super()._added_tokens()


def _as_text(checksums: bytes) -> str:
    return base64.b64encode(checksums).decode()
