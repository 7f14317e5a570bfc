"""The project's other instructions to agents, and the entries that plainly repeat or contradict them.

They are only read. Each client gives its agent these files itself, so glmem never injects them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from glmem.review.conflicts import find_conflicts
from glmem.review.finding import Finding, Kind, about_entries, is_long_term, place_of
from glmem.safety.secrets import mask
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved, top_of
from glmem.store.format.markdown import uncommented
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope, is_within
from glmem.text.display import excerpt
from glmem.text.terms import normal
from glmem.text.tokens import estimate_tokens
from glmem.text.wording import LONGEST, gist, verbatim

FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")

# The sentences of a rule, and the commands that they order or forbid.

_SENTENCE_END = re.compile(r"(?<=[.!;])(?<!e\.g\.)(?<!i\.e\.)\s+|。|\n\s*(?:[-*+] |\n)")
_ORNAMENT = re.compile(r"^[^\w`./]+|^(?:important|critical|note|rule): ", re.IGNORECASE)
_FORBIDDING_PLACE = re.compile(
    r"\b(?:never|don'?ts?|do not|must not|avoid|forbidden|prohibited|bad|wrong|anti-?patterns?)\b"
    r"|금지|하지 ?말|禁止|いけない|ないこと|禁忌|不要",
    re.IGNORECASE,
)
_NEVER_LEAD_IN = re.compile(
    r"\W*(?:never|do not|don't)(?: do(?: this)?| (run|use))?\W*", re.IGNORECASE
)
_CONDITIONAL_PLACE = re.compile(r"(?:if|when|unless|for|on|in|before|after)\b", re.IGNORECASE)

_CODE = r"`[^`]+`"
_CODES = rf"{_CODE}(?:(?:,? (?:or|and|nor) |, ?| ?/ ?|、|や|(?:이?나|와|과) ){_CODE})*"
_BARE = r"[a-z][\w./:-]*(?: [\w./:=-]+){0,3}?"
_NAMED = rf"({_CODES}|(?<![!-~]){_BARE})"
_NEVER = r"(?i:(?:you )?(?:never|do not|don't|must not|must never) (?:run|use):?)"
_DO = r"(?i:(?:(?:before|after) [^,]+, )?(?:you )?(?:always |must )?(?:run|use))"
_NO_CONDITION = (
    r"(?: directly| yourself| here)?(?:$|[:,] | [-–—]|—| \(| (?:because|unless|since)\b)"
)
_OCCASION = r"(?:$|[,:] | [-–—] | \(| (?:before|after|to|for|when|first|on|in|instead|not)\b)"
_KOREAN_RUN = r" ?[을를은는]? (?:절대로? |항상 |반드시 )?(?:실행|사용)"
_JAPANESE_RUN = r" ?[をはの](?:絶対に|必ず|常に)?(?:実行|使用|使)"
_FORBIDS = [
    re.compile(rf"^{_NEVER} {_NAMED}{_NO_CONDITION}"),
    re.compile(rf"^{_DO} (?:{_CODE}|{_BARE}),? \(?(?:not|never|instead of) {_NAMED}\)?$"),
    re.compile(rf"^(?:절대 )?{_NAMED}{_KOREAN_RUN}(?:하지 ?(?:말|마|않는)| 금지)"),
    re.compile(rf"^(?:絶対に)?{_NAMED}{_JAPANESE_RUN}(?:[しわ]ない|してはいけ|は?禁止)"),
]
_ORDERS = [
    re.compile(rf"^{_DO} (?:(?:the )?tests with )?{_NAMED}{_OCCASION}"),
    re.compile(rf"{_NAMED}{_KOREAN_RUN}(?:한다|하세요|할 것|합니다|해야 한다)$"),
    re.compile(rf"{_NAMED}{_JAPANESE_RUN}(?:する(?:こと)?|します|してください|う)$"),
]
_FEWEST_TOKENS = 5
"""A shorter sentence, such as `Required.`, says too little to be a repeat."""


def _sentences(entry: Entry) -> list[str]:
    """What an entry says, sentence by sentence. Nothing, if its place may change the meaning."""
    text, above = uncommented(entry.text), (entry.lead_in or entry.heading).replace("*", "")
    if len(text) > LONGEST or "```" in text or text.startswith("|"):
        return []
    pieces = (verbatim(piece) for piece in _SENTENCE_END.split(normal(text).replace("**", "")))
    found = [plain for piece in pieces if (plain := _ORNAMENT.sub("", piece).rstrip(".!; "))]
    if never := _NEVER_LEAD_IN.fullmatch(above):
        return [" ".join(filter(None, ["Never", never[1], first])) for first in found[:1]]
    if _CONDITIONAL_PLACE.match(entry.lead_in.lstrip("-*+ ")):
        return []
    if _FORBIDDING_PLACE.search(entry.trail):
        return [sentence for sentence in found if _FORBIDDING_PLACE.search(sentence)]
    return found


def _commands(patterns: Iterable[re.Pattern[str]], sentence: str) -> set[str]:
    listed = (match[1] for pattern in patterns for match in pattern.finditer(sentence))
    return {code.strip("`") for one in listed for code in re.findall(_CODE, one) or [one]}


class _Rule(NamedTuple):
    """An entry or a line of the instructions, as it is compared."""

    entry: Entry
    sentences: list[str]
    gists: set[str]
    orders: set[str]
    forbids: set[str]
    """Only what is forbidden outright. "Never run it in production" leaves room for an order."""

    @classmethod
    def of(cls, entry: Entry) -> _Rule:
        sentences = _sentences(entry)
        orders = {command for one in sentences for command in _commands(_ORDERS, one)}
        forbids = {command for one in sentences for command in _commands(_FORBIDS, one)}
        return cls(entry, sentences, set(map(gist, sentences)), orders - forbids, forbids - orders)

    def opposes(self, other: _Rule) -> bool:
        if self.orders & other.forbids or self.forbids & other.orders:
            return True
        # Under a heading of its own, "The port is 80" may be about anything.
        if place_of(self.entry) and self.entry.heading != other.entry.heading:
            return False
        if self.gists & other.gists or not _share_most_words(self.gists, other.gists):
            return False
        ours, theirs = self._as_entries(), other._as_entries()
        clashes = (set(finding.entries) for finding in find_conflicts([*theirs, *ours]))
        return any(clash & set(ours) and clash & set(theirs) for clash in clashes)

    def _as_entries(self) -> list[Entry]:
        own = self.entry
        long_enough = (s for s in self.sentences if estimate_tokens(s) >= _FEWEST_TOKENS)
        return [Entry(own.id, own.scope, own.file, own.line, text) for text in long_enough]


def _share_most_words(gists: set[str], others: set[str]) -> bool:
    """A quick test that spares nearly all pairs the conflict finder."""
    pairs = ((set(one.split()), set(other.split())) for one in gists for other in others)
    return any(len(ours ^ theirs) <= 4 and ours & theirs for ours, theirs in pairs)


# The files, and how an entry stands to them.


class Overlap(NamedTuple):
    """The line of the instructions that an entry repeats or contradicts."""

    kind: Kind
    line: Entry

    def __str__(self) -> str:
        verb = "repeats" if self.kind is Kind.DUPLICATE else "contradicts"
        words = verbatim(" ".join(filter(None, (self.line.lead_in, uncommented(self.line.text)))))
        return f"It {verb} {mask(self.line.file)}, line {self.line.line}: “{excerpt(mask(words), 200)}”"


class Instructions:
    """The instruction files from the checkout's top down to the agent's folder, and to `folders`."""

    def __init__(self, memory: Memory, folders: Iterable[str] = ()) -> None:
        self._root, self._folders = memory.project_here, {memory.folder_of(), *folders}

    @cached_property
    def lines(self) -> list[Entry]:
        """Their paragraphs and list items. `file` is a path from the project's root."""
        if not (root := self._root):
            return []
        top = top_of(root) or root
        places = {top: ""} | {
            root / up: up.as_posix() for f in self._folders for up in (Path(f), *Path(f).parents)
        }
        found, seen = [], set()
        for place, name in ((place, name) for place in sorted(places) for name in FILES):
            # A link that came with a repository must not get one of the user's files sent to a model.
            path = resolved(place / name) if "\0" not in str(place) else top
            if path in seen or not (path.is_relative_to(top) and path.is_file()):
                continue
            seen.add(path)
            folder = "" if places[place] == "." else places[place]
            above = "../" * (len(root.parts) - len(place.parts))
            file = f"{folder}/{name}" if folder else above + name
            entries = Store(Scope.LOCAL, place).read(name).entries
            found += [entry._replace(file=file, folder=folder) for entry in entries]
        return found

    @cached_property
    def _rules(self) -> list[_Rule]:
        return [rule for rule in map(_Rule.of, self.lines) if rule.sentences]

    def overlap(self, entry: Entry) -> Overlap | None:
        """A repeat only if the instructions hold every sentence of the entry, so that it adds nothing."""
        if not (self._rules and (own := _Rule.of(entry)).sentences):
            return None
        rules = [rule for rule in self._rules if is_within(entry.folder, rule.entry.folder)]
        if own.gists <= {one for rule in rules for one in rule.gists}:
            line = next(rule.entry for rule in rules if rule.gists & own.gists)
            is_whole = len(own.sentences) == len(
                _sentences(entry._replace(heading="", headings=(), lead_in=""))
            )
            is_telling = estimate_tokens(" ".join(own.sentences)) >= _FEWEST_TOKENS
            is_repeat = is_whole and is_telling and entry.scope is Scope.LOCAL
            return Overlap(Kind.DUPLICATE, line) if is_repeat else None
        # Where the instructions say both, the entry may well mean the case in which it is right.
        own = own._replace(
            orders=own.orders.difference(*(rule.orders for rule in rules)),
            forbids=own.forbids.difference(*(rule.forbids for rule in rules)),
        )
        return next((Overlap(Kind.CONFLICT, r.entry) for r in rules if own.opposes(r)), None)


def find_overlaps(entries: Iterable[Entry], memory: Memory) -> Iterator[Finding]:
    """Global entries are left out: what one project repeats or overrides still holds in the others."""
    own = [entry for entry in entries if is_long_term(entry) and entry.scope is Scope.LOCAL]
    instructions = Instructions(memory, (entry.folder for entry in own))
    for entry in own:
        if overlap := instructions.overlap(entry):
            yield about_entries(overlap.kind, str(overlap), entry)
