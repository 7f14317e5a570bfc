"""The token budget: the order of entries, and choosing those that fit into the snapshot.

The snapshot is for what no prompt would call up, so general entries come before those with a handle
that recall will find.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import tee
from operator import itemgetter
from typing import NamedTuple

from glmem.context.passage import FilePassages, Statement
from glmem.context.render import PromptSection, section_of
from glmem.review.overruled import says_change
from glmem.store.format.names import day_of
from glmem.store.model import Entry, EntryType, are_apart
from glmem.text.folding import fold
from glmem.text.patterns import regex

# How general an entry is. After changing a weight, run tests/benchmarks/foundations.py.


class Sign(NamedTuple):
    """Something about an entry that makes it more general, or less."""

    words: str
    weight: float


_TYPES = {
    EntryType.PREFERENCE: Sign("a preference", 2.0),
    EntryType.ARCHITECTURE: Sign("architecture", 1.2),
    EntryType.DECISION: Sign("a decision", 0.8),
    EntryType.WORKFLOW: Sign("a workflow", 0.5),
    EntryType.PATTERN: Sign("a pattern", 0.5),
    EntryType.FACT: Sign("a plain fact", -0.5),
    EntryType.BUG: Sign("a bug", -1.5),
}
# Each alternative begins with a plain character, a space if need be, which makes `re` far quicker.
_RULE = regex(
    r" (?:never|always|must|don't|do not|no (?!longer)|only|every|all)\b"
    r"|절대|반드시|항상|금지|전부|모든|지 ?(?:말|마[라세]|않는다)|면 안 ?[된됨돼]"
    r"|必ず|絶対|常に|禁止|すべて|ないこと"
)
_WAY_OF_WORKING = regex(
    r" (?:user (?:want|like|hate|dislike|ask)s|prefer|answers|replies|ask before|commits?\b|prs\b"
    r"|pull requests|tests\b|lint|logging|convention|naming|style\b|layout|monorepo|refactor"
    r"|dependenc|package manager)"
    r"|선호|싫어|답변|커밋|테스트|리팩터|컨벤션|모노레포|好む|回答|コミット|テスト|命名|規約|モノレポ"
)
_ORDER = regex(
    r"^ (?:use|run|keep|ask|write|avoid|prefer|put|give|make|follow|treat|work on|no|never|don't)\b"
    r"|(?:할|쓸|둘|말) 것|[하쓰]세요|(?:する|ない|使う|書く|通す)こと|ください"
)
_THROUGHOUT = regex(
    r" (?:business (?:logic|rules)|layers?\b|framework|orm\b|tenan|utc\b|money|amounts|branch(?:es)?\b"
    r"|backwards?.compat|in(?:to)? logs|never log|translat|i18n|global state|immutable|append-only"
    r"|soft.delet|idempotent|functions|classes|imports|exports only|errors are|everywhere|anywhere)"
    r"|비즈니스 로직|계층|금액|브랜치|하위 ?호환|번역|주석|ビジネスロジック|金額|ブランチ|後方互換|翻訳"
)
_PATH = regex(r"/[\w.\[\]-]+\.[a-z]{1,5}(?![a-z0-9])")
_ERROR = regex(
    r"error\b(?<! error)|exception\b(?<! exception)| (?:fail(?:s|ed)|crash|hang|flaky)|오류|에러|エラー"
)
_VENDOR = regex(r" (?<=[a-z,] )[A-Z][a-z]")
# Each of these says that the statement itself will pass. "Temporary files go to tmp/" does not.
_TEMPORARY = regex(
    r" (?:for now|for the (?:moment|time being)|right now|at the moment|temporarily|wip"
    r"|temp(?:orary)? (?:fix|hack|workaround|note)|is temporary|(?:still|work) in progress"
    r"|currently (?:working|debugging|investigating|trying|blocked|waiting|looking|broken)"
    r"|(?:until|by|for|earlier|later) today|tonight|tomorrow"
    r"|(?:this|next) (?:morning|afternoon|week|sprint)|next steps?:|remind me)(?![\w(])"
    r"| (?<=^ )(?:(?:todo|temp|temporary|status|in progress):|today\b(?![('’]))"
    r"|임시로|임시 ?(?:조치|방편|수정)|일단|당분간|오늘|내일|이번 ?(?:주|스프린트)"
    r"|작업 ?중(?:[이입.]|$)|진행 ?중(?:[이입.]|$)"
    r"|一時的に|暫定|とりあえず|ひとまず|当面|今日|本日|明日|今週|作業中|調査中|対応中"
)
_SIGNS = (
    (_RULE, Sign("a rule", 0.8)),
    (_WAY_OF_WORKING, Sign("how work is done", 1.8)),
    (_ORDER, Sign("an order", 0.8)),
    (_THROUGHOUT, Sign("bears on all code", 1.2)),
    (_PATH, Sign("names a file", -3.5)),
    (_ERROR, Sign("names an error", -1.0)),
    (_TEMPORARY, Sign("temporary", -4.0)),
)
_NAMES_SOMETHING = Sign("names a product", -0.3)
_SAYS_CHANGE = Sign("says that something changed", 1.8)
"""It may correct an entry in words too different for the pair to be found."""
_READ_CHARACTERS = 160
_CHARACTERS_PER_POINT = 200
"""A longer entry is more particular, and takes the room of several."""
_AGE_WEIGHT = 3.0
"""What a file's first entry gains over its last: what always holds is learnt early."""
_MANY_ENTRIES = 100
"""In a file of fewer entries, age counts for less."""
_OWN_PACKAGE = 2.0
_OTHER_PACKAGE = -4.0


def signs_of(entry: Entry) -> list[Sign]:
    opening = entry.text[:_READ_CHARACTERS]
    folded = " " + fold(opening).replace("*", "").lstrip("-+ ")
    signs = [_TYPES[entry.type]] if entry.type else []
    signs += [sign for pattern, sign in _SIGNS if pattern.search(folded)]
    signs += [_NAMES_SOMETHING] if _VENDOR.search(opening) else []
    return [*signs, _SAYS_CHANGE] if says_change(entry) else signs


def _generality(entry: Entry, age: float) -> float:
    """About 0 for a middling entry. `age` runs from -0.5 for the newest to 0.5 for the oldest."""
    size = len(entry.text.encode(errors="replace")) / _CHARACTERS_PER_POINT
    return sum(sign.weight for sign in signs_of(entry)) + _AGE_WEIGHT * age - size


def _nearness(entry: Entry, here: str) -> float:
    """What an entry gains or loses by its folder. An agent in the root may work in any package."""
    if not (entry.folder and here):
        return 0.0
    return _OTHER_PACKAGE if are_apart(entry.folder, here) else _OWN_PACKAGE


# The order in which statements are taken.

SHARES = 5
"""The budget is cut into this many shares. Global memory, local memory and the logs are each sure of one.

Slots other than `bootstrap` get at most one share, and so do the newest long-term entries.
"""


class Tier(IntEnum):
    """The higher, the sooner an entry is taken."""

    AGENT_LOG = auto()
    PERSON_LOG = auto()
    OVERRULED = auto()
    AGENT = auto()
    PERSON = auto()
    NEWEST = auto()
    SLOT = auto()
    PINNED = auto()
    BOOTSTRAP = auto()


Rank = tuple[Tier, float]
Ranked = tuple[Rank, Statement]


def rank(entry: Entry, *, trusted: bool = True) -> tuple[Tier, str]:
    """An entry's tier and time. In an untrusted store, pins and `[human]` stamps count for nothing."""
    section, by_person = section_of(entry.scope, entry.file), trusted and entry.by_person
    if section is PromptSection.SLOTS:
        return Tier.BOOTSTRAP if by_person else Tier.SLOT, ""
    if trusted and entry.pinned:
        return Tier.PINNED, entry.time or ""
    if section is PromptSection.LOGS:
        return Tier.PERSON_LOG if by_person else Tier.AGENT_LOG, entry.time or ""
    return Tier.PERSON if by_person else Tier.AGENT, entry.time or ""


class Order:
    """The statements of some files, best first, with each correction before what it overrules."""

    def __init__(self, files: Sequence[FilePassages], share: float) -> None:
        self._files = {(file.document.scope, file.document.name): file for file in files}
        self._brought: dict[Entry, Statement] = {}
        self._newest = _newest(files, share)

    def of(self, sections: Iterable[PromptSection] = PromptSection) -> Iterator[Ranked]:
        """A correction takes the place of an agent's entry, which goes last. Working slots are left out."""
        files = [file for file in self._files.values() if file.section in sections]
        ranked = [(rank, s, file) for file in files for rank, s in self._ranked(file)]
        ranked.sort(key=itemgetter(0), reverse=True)
        last: list[Ranked] = []
        for (tier, score), statement, file in ranked:
            if tier < Tier.OVERRULED:
                yield from last
                last.clear()
            chain = [statement, *self.corrections(statement, file)]
            # The person's word is not dropped on a guess. It is told with its correction.
            stays = rank(statement.entry, trusted=file.is_trusted)[0] is not Tier.AGENT
            for one in reversed(chain):
                if stays or one is chain[-1]:
                    yield (tier, score), one
                else:
                    last.append(((Tier.OVERRULED, score), one))
        yield from last

    def corrections(self, statement: Statement, file: FilePassages) -> Iterator[Statement]:
        """What overrules a statement of this file, what overrules that, and so on."""
        while statement.entry.id and (later := file.later(statement.entry)):
            own = self._files.get((later.scope, later.file))
            if not (found := (own and own.by_line.get(later.line)) or self._brought.get(later)):
                found = self._brought[later] = file.add_correction(later)
            yield (statement := found)

    def _ranked(self, file: FilePassages) -> Iterator[Ranked]:
        """A document keeps its own order, newest first, and so do pins and logs."""
        count = len(file.newest_first)
        for place, statement in enumerate(file.newest_first):
            entry = statement.entry
            tier, _ = rank(entry, trusted=file.is_trusted)
            if tier not in (Tier.AGENT, Tier.PERSON):
                score = entry.when.timestamp() if entry.when else _day_number(entry)
            elif statement in self._newest:
                tier, score = Tier.NEWEST, -self._newest[statement]
            elif statement.block and not statement.block.marks.type:
                # A person's document may be longer than the budget, and would keep all else out.
                score = -math.inf if tier is Tier.PERSON else _nearness(entry, file.here)
            else:
                score = _generality(entry, (place - count / 2) / max(count, _MANY_ENTRIES))
                score += _nearness(entry, file.here)
            if tier is not Tier.SLOT:
                yield (tier, score), statement


def _day_number(entry: Entry) -> float:
    """Sorts unstamped text before all stamps, and an earlier log's before a later one's."""
    return day.toordinal() if (day := day_of(entry.file)) else 0


def _newest(files: Sequence[FilePassages], share: float) -> dict[Statement, int]:
    """The stamped long-term statements that were saved last, within one share, with their places."""
    lasting = (
        file for file in files if file.section in (PromptSection.LOCAL, PromptSection.GLOBAL)
    )
    stamped = [
        s
        for file in lasting
        for s in file.newest_first
        if s.entry.time and not are_apart(s.entry.folder, file.here)
    ]
    stamped.sort(key=lambda statement: statement.entry.time or "", reverse=True)
    return {statement: place for place, (statement, _) in enumerate(_within(stamped, share))}


# Choosing what fits.


class Selection:
    """Shows the best of some files' statements, within `room` tokens.

    An entry that does not fit ends its pool's turn, or a document's old, short line would slip in
    behind the one that replaced it. Only one that is larger than a whole `share` is stepped over.
    """

    def __init__(self, files: Sequence[FilePassages], room: int, share: int) -> None:
        self._room, self._share = room, share
        self._later = files[0].later if files else lambda _: None
        self._shown: set[tuple[object, ...]] = set()
        order = Order(files, share)
        pooled = (
            (PromptSection.SLOTS, PromptSection.LOCAL),
            (PromptSection.GLOBAL,),
            (PromptSection.LOGS,),
        )
        self._pools = [_Pool.of(order.of(sections), share) for sections in pooled]

    @property
    def spare(self) -> int:
        """The tokens that can be spent without taking from a pool's share."""
        return self._room - sum(pool.owed for pool in self._pools if pool.head)

    def spend(self, tokens: int) -> None:
        self._room -= tokens

    def take(self, lowest: Tier = Tier.AGENT_LOG) -> None:
        """Show statements, best first, down to the `lowest` tier or until the room is spent."""
        while heads := [(pool, *pool.head) for pool in self._pools if pool.head]:
            pool, (tier, _), (passage, entry, block) = max(heads, key=itemgetter(1))
            if tier < lowest:
                return
            free = self.spare + pool.owed
            tokens = passage.price(block, max(free, self._share))
            if entry.id and (later := self._later(entry)) and _where(later) not in self._shown:
                pass  # Its correction came before it, and was too large.
            elif tokens <= free:
                passage.show(block)
                self._shown.add(_where(entry))
                self._room -= tokens
                pool.owed = max(0, pool.owed - tokens)
            elif tokens <= self._share:
                pool.head = None
                continue
            pool.head = next(pool.waiting, None) if self._room > 0 else None


def _where(entry: Entry) -> tuple[object, ...]:
    """An entry's place. Its id will not do: twins share one until they are shown."""
    return entry.scope, entry.file, entry.line


@dataclass
class _Pool:
    """The files that have one share between them, and their statements, best first."""

    waiting: Iterator[Ranked]
    owed: int = 0
    """The tokens still reserved for this pool."""
    head: Ranked | None = None
    """The next statement to consider; None once the pool is finished."""

    @classmethod
    def of(cls, ranked: Iterator[Ranked], share: int) -> _Pool:
        ahead, waiting = tee(ranked)
        owed = sum(tokens for _, tokens in _within((statement for _, statement in ahead), share))
        return cls(waiting, owed, next(waiting, None))


def _within(statements: Iterable[Statement], room: float) -> Iterator[tuple[Statement, int]]:
    """The first statements that fit, with their prices. Those that never could are stepped over."""
    left = room
    seen: set[object] = set()
    for statement in statements if room > 0 else ():
        passage, _, block = statement
        # A procedure comes whole, so it is priced once.
        if (key := (passage, (block and block.procedure) or block)) in seen:
            continue
        seen.add(key)
        if (tokens := passage.price(block, room)) <= room:
            if (left := left - tokens) < 0:
                return
            yield statement, tokens


def show_slots(files: Sequence[FilePassages], room: float = math.inf) -> int:
    """Show the working slots that fit, the latest written first. Gives the tokens that they take."""
    slots = [file for file in files if file.section is PromptSection.SLOTS]
    slots.sort(key=lambda file: file.document.signature or (), reverse=True)
    spent = 0
    for file in slots:
        for passage, entry, block in file.newest_first:
            is_working = rank(entry, trusted=file.is_trusted)[0] is Tier.SLOT
            if is_working and spent + (tokens := passage.price(block)) <= room:
                passage.show(block)
                spent += tokens
    return spent


def show_all(files: Sequence[FilePassages]) -> int:
    """Show all but the working slots. Gives the tokens that a budget would need for that."""
    spent, order = 0, Order(files, 0)
    for file in files:
        for statement in file.newest_first:
            if rank(statement.entry, trusted=file.is_trusted)[0] is not Tier.SLOT:
                for passage, _, block in (statement, *order.corrections(statement, file)):
                    spent += passage.price(block)
                    passage.show(block)
    return spent
