"""The project's other instructions to agents, and the entries that plainly repeat or contradict them.

They are only read. Each client gives its agent these files itself, so glmem never injects them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from glmem.review.conflicts import frames
from glmem.review.finding import Finding, Kind, about_entries, is_long_term, place_of
from glmem.safety.secrets import mask
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved, top_of
from glmem.store.format.document import stands_alone
from glmem.store.format.markdown import uncommented
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope, is_within
from glmem.text.display import excerpt
from glmem.text.terms import normal
from glmem.text.tokens import estimate_tokens
from glmem.text.wording import LONGEST, gist, verbatim, words_of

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
_NEVER = (
    r"(?i:(?:you |please )?(?:(?:never|do not|don't|(?:must|should) (?:not|never)) (?:run|use)"
    r"|avoid(?: running| using)?):?)"
)
_DO = (
    r"(?i:(?:(?:before|after) [^,]+, )?(?:you |we |please )?"
    r"(?:always |must |should |(?:make sure|be sure|remember) to )?(?:run|use))"
)
_NO_CONDITION = (
    r"(?: directly| yourself| here)?(?:$|[:,] | [-–—]|—| \(| (?:because|unless|since)\b)"
)
_OCCASION = r"(?:$|[,:] | [-–—] | \(| (?:before|after|to|first|instead|not)\b)"
_KOREAN_RUN = r" ?[을를은는]? (?:절대로? |항상 |반드시 )?(?:실행|사용)"
_KOREAN_BAN = r" ?[을를은는]? (?:절대로? )?(?:금지|(?:쓰|돌리)지 ?(?:말|마|않는))"
_JAPANESE_RUN = r" ?[をはの](?:絶対に|必ず|常に)?(?:実行|使用|使)"
_FORBIDS = [
    re.compile(rf"^{_NEVER} {_NAMED}{_NO_CONDITION}"),
    re.compile(rf"^{_DO} (?:{_CODE}|{_BARE}),? \(?(?:not|never|instead of) {_NAMED}\)?$"),
    re.compile(rf"^(?:절대 )?{_NAMED}{_KOREAN_RUN}(?:하지 ?(?:말|마|않는)| 금지)"),
    re.compile(rf"^(?:절대 )?{_NAMED}(?:{_KOREAN_BAN}| ?は禁止)"),
    re.compile(rf"^{_NAMED} (?:is forbidden|must (?:not|never) be (?:run|used)){_NO_CONDITION}"),
    re.compile(rf"^(?:絶対に)?{_NAMED}{_JAPANESE_RUN}(?:[しわ]ない|してはいけ|は?禁止)"),
]
_ORDERS = [
    re.compile(rf"^{_DO} (?:(?:the )?tests with )?{_NAMED}{_OCCASION}"),
    re.compile(rf"^(?i:(?:the )?tests (?:are )?run with) {_NAMED}{_OCCASION}"),
    # A plain "Use X for menus" is as likely an exception to a rule as a conflict with it.
    re.compile(rf"^(?i:always use|(?:always )?run) {_NAMED} (?:for|when|on|in)\b"),
    re.compile(rf"{_NAMED}{_KOREAN_RUN}(?:한다|하세요|할 것|합니다|해야 (?:한다|합니다))$"),
    re.compile(rf"{_NAMED} ?[을를] (?:항상 |반드시 )?(?:돌린다|돌릴 것|쓴다|쓸 것)$"),
    re.compile(rf"{_NAMED}{_JAPANESE_RUN}(?:する(?:こと)?|します|してください|う)$"),
]
_PRONOUNS = {"it", "them", "this", "that", "these", "those"}
_LONGEST_SENTENCE = 600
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


_Claim = tuple[object, str]
"""A subject, and what is said of it. Two claims with one subject either agree or conflict."""


def _command_claims(sentence: str) -> Iterator[_Claim]:
    """Only what is forbidden outright counts: "never run it in production" leaves room for an order."""
    for stance, patterns in (("do", _ORDERS), ("do not", _FORBIDS)):
        yield from ((command, stance) for command in _commands(patterns, sentence) - _PRONOUNS)


def _value_claims(sentence: str) -> Iterator[_Claim]:
    if estimate_tokens(sentence) >= _FEWEST_TOKENS and len(sentence) <= _LONGEST_SENTENCE:
        yield from (((how, frame), value) for how, frame, value in frames(words_of(sentence)))


class _Rules:
    """The lines of the instructions that hold in one folder, by what they say."""

    def __init__(self, lines: Iterable[Entry]) -> None:
        self._by_gist: dict[str, Entry] = {}
        self._by_subject: defaultdict[object, dict[str, Entry]] = defaultdict(dict)
        for line in lines:
            for sentence in _sentences(line):
                self._by_gist.setdefault(gist(sentence), line)
                for subject, said in (*_command_claims(sentence), *_value_claims(sentence)):
                    self._by_subject[subject].setdefault(said, line)

    def repeated_by(self, entry: Entry) -> Entry | None:
        """Only if they hold every sentence of the entry, so that it adds nothing."""
        sentences = _sentences(entry)
        lines = [self._by_gist.get(gist(sentence)) for sentence in sentences]
        if not (lines and all(lines) and stands_alone(entry)):
            return None
        is_whole = len(sentences) == len(
            _sentences(entry._replace(heading="", headings=(), lead_in=""))
        )
        return (
            lines[0]
            if is_whole and estimate_tokens(" ".join(sentences)) >= _FEWEST_TOKENS
            else None
        )

    def contradicted_by(self, entry: Entry) -> Entry | None:
        for sentence in _sentences(entry):
            if line := next(self._opposing(_command_claims(sentence)), None):
                return line
            for line in self._opposing(_value_claims(sentence)):
                # Under a heading of its own, "The port is 80" may be about anything.
                if not place_of(entry) or entry.heading == line.heading:
                    return line
        return None

    def _opposing(self, claims: Iterable[_Claim]) -> Iterator[Entry]:
        """Where the instructions say several things of a subject, an entry may mean yet another case."""
        for subject, said in claims:
            if len(lines := self._by_subject.get(subject, {})) == 1 and said not in lines:
                yield from lines.values()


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
        self._rules: dict[str, _Rules] = {}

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

    def overlap(self, entry: Entry) -> Overlap | None:
        if not self.lines:
            return None
        if not (rules := self._rules.get(entry.folder)):
            lines = (line for line in self.lines if is_within(entry.folder, line.folder))
            rules = self._rules[entry.folder] = _Rules(lines)
        if line := rules.contradicted_by(entry):
            return Overlap(Kind.CONFLICT, line)
        line = rules.repeated_by(entry) if entry.scope is Scope.LOCAL else None
        return Overlap(Kind.DUPLICATE, line) if line else None


def find_overlaps(entries: Iterable[Entry], memory: Memory) -> Iterator[Finding]:
    """Global entries are left out: what one project repeats or overrides still holds in the others."""
    own = [entry for entry in entries if is_long_term(entry) and entry.scope is Scope.LOCAL]
    instructions = Instructions(memory, (entry.folder for entry in own))
    for entry in own:
        if overlap := instructions.overlap(entry):
            yield about_entries(overlap.kind, str(overlap), entry)
