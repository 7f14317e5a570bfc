"""The values that every layer shares."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from glmem.store.errors import RefusedError, UnknownScopeError

HUMAN_TAG = "human"
UNKNOWN_TAG = "--------"


class Scope(StrEnum):
    GLOBAL = "global"
    LOCAL = "local"

    @classmethod
    def _missing_(cls, value: object) -> Scope:
        raise UnknownScopeError(f"Unknown scope {value!r:.40}. Use global or local.")

    @property
    def other(self) -> Scope:
        return Scope.LOCAL if self is Scope.GLOBAL else Scope.GLOBAL


class EntryType(StrEnum):
    FACT = "fact"
    PATTERN = "pattern"
    PREFERENCE = "preference"
    ARCHITECTURE = "architecture"
    BUG = "bug"
    WORKFLOW = "workflow"
    DECISION = "decision"

    @classmethod
    def parse(cls, word: str) -> EntryType:
        """Read a type in any letter case, in the plural, or by a plain synonym."""
        key = word.strip().casefold().replace("_", "-").replace(" ", "-")
        for form in (key, key.removesuffix("s"), key.removesuffix("es")):
            for member in cls:
                if form == member or form in _SYNONYMS[member].split():
                    return member
        raise RefusedError(f"Unknown type {word[:40]!r}. Use one of: {', '.join(cls)}.")


_SYNONYMS = {
    EntryType.FACT: "info information knowledge note reference",
    EntryType.PATTERN: "convention idiom practice best-practice",
    EntryType.PREFERENCE: "pref style user-preference",
    EntryType.ARCHITECTURE: "arch architectural design structure",
    EntryType.BUG: "bugfix bug-fix defect error fix gotcha issue pitfall",
    EntryType.WORKFLOW: "howto how-to procedure process runbook work-flow",
    EntryType.DECISION: "adr choice decided",
}


class Entry(NamedTuple):
    """One remembered statement. A tuple, because thousands of them must load quickly."""

    id: str
    scope: Scope
    file: str
    """The name inside the store, such as `daily/2026-06-21.md`."""
    line: int
    """Where the text begins, counted from 1."""
    text: str
    time: str | None = None
    """The stamp's time as ISO 8601 in UTC; None for unstamped text."""
    session: str | None = None
    """The stamp's tag: the start of an agent's session id, or `human`."""
    type: EntryType | None = None
    pinned: bool = False
    heading: str = ""
    """The heading that a part stands under."""
    part: bool = False
    """Whether this is one paragraph or list item of a longer text."""
    headings: tuple[str, ...] = ()
    """All the headings above a part, the outermost first. A whole entry has its own in its text."""
    lead_in: str = ""
    """The line that leads into a part's list, such as `Never do:`."""
    cues: tuple[str, ...] = ()
    """The tasks and symptoms that it bears on. They are searched, and never injected."""
    before: tuple[str, ...] = ()
    """The first words of each shell command that an agent must not run before it has read this."""
    folder: str = ""
    """Where the agent that saved it was started, below the project's root, with `/`."""

    @property
    def trail(self) -> str:
        """Where a part stands in its text: `Production › Database › Never do:`."""
        return " › ".join(filter(None, (*self.headings, self.lead_in)))

    @property
    def placed_text(self) -> str:
        """The text below its headings and lead-in, as Markdown that means the same anywhere."""
        above = [f"{'#' * level} {title}" for level, title in enumerate(self.headings, 1)]
        return "\n".join(filter(None, (*above, self.lead_in, self.text)))

    @property
    def when(self) -> datetime | None:
        try:
            return datetime.fromisoformat(self.time) if self.time else None
        except ValueError:
            return None

    @property
    def by_person(self) -> bool:
        """Whether a person wrote it. Unstamped text counts, except in a slot that agents write too."""
        if self.file.startswith("slots/"):
            return self.file.casefold() == "slots/bootstrap.md"
        return self.session in (None, HUMAN_TAG)

    @property
    def place(self) -> str:
        return f"{self.scope} {self.file}:{self.line}"

    def to_json(self) -> dict[str, Any]:
        fields = ("id", "scope", "file", "line", "text", "time", "session", "type", "pinned")
        added = {"headings": list(self.headings), "lead_in": self.lead_in, "cues": list(self.cues)}
        added |= {"before": list(self.before), "folder": self.folder}
        return {name: getattr(self, name) for name in fields} | added


def is_within(folder: str, outer: str) -> bool:
    """Whether an entry's `folder` is `outer` or below it. All are within the root, which is empty."""
    return not outer or f"{folder}/".startswith(f"{outer}/")


def are_apart(folder: str, other: str) -> bool:
    """Whether neither folder holds the other, as with two packages. Each can have its own truth."""
    return not (is_within(folder, other) or is_within(other, folder))


class EventKind(StrEnum):
    """A new kind needs a migration step, or an older glmem takes it for damage. Prefer `detail`."""

    RECALL = "recall"
    INJECTION = "injection"
    READ = "read"
    REFUSAL = "refusal"
    ERROR = "error"


class Who(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    OUTSIDE = "outside"
    """Any program that does not go through glmem."""


@dataclass(frozen=True)
class Actor:
    """Who makes a change, and through which interface (`tui`, `cli`, `pi`, `mcp`, `http`)."""

    who: Who = Who.PERSON
    interface: str = "library"
    session: str | None = None

    @property
    def is_agent(self) -> bool:
        return self.who is Who.AGENT

    @property
    def tag(self) -> str:
        """What stands in the brackets of a stamp. An agent can never pass for a person."""
        if not self.is_agent:
            return HUMAN_TAG
        tag = "".join(c if c.isascii() and c.isalnum() else "-" for c in (self.session or "")[:8])
        return tag if tag and tag != HUMAN_TAG else UNKNOWN_TAG

    def __str__(self) -> str:
        """A conversation goes by the end of its id: pi's ids of one minute all begin alike."""
        if self.is_agent and self.session:
            return f"{self.interface} {self.session[-4:]}"
        if self.is_agent:
            return f"agent ({self.interface})"
        return f"you ({self.interface})" if self.who is Who.PERSON else "outside glmem"


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
