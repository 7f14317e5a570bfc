"""The relation "overruled": an entry, and the later one that seems to replace it.

The later entry either says that something changed, and has the earlier one's subject, or repeats it
with another value. Two texts and their dates decide, with no statistics of the store. So the answer
is the same whether the candidates come from the files or from the index, and survives a move.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from functools import cache, cached_property, lru_cache
from hashlib import blake2b
from itertools import chain, filterfalse
from operator import ne
from typing import NamedTuple
from unicodedata import normalize

from glmem.store.errors import JournalError
from glmem.store.format.document import Document, heading_date, saved_at, stands_alone
from glmem.store.format.markdown import uncommented
from glmem.store.format.names import LONG_TERM, FileKind, kind_of
from glmem.store.git.trust import Authority
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope, are_apart
from glmem.text.english import STOP_WORDS
from glmem.text.patterns import regex
from glmem.text.terms import HANGUL, normal, scripts_of, tokens
from glmem.text.thesaurus import is_everyday, is_general

# What a text says about a change.

_PLAIN_CHANGES = (
    *("no longer", " is now", " are now", "replaced", "switched", "migrated", "correction"),
    *("더 이상", "이제", "정정", "폐기", "폐지", "廃止", "訂正", "移行"),
)
"""A log is full of what was moved or removed that day, so there only these words count."""
_PLAIN_BYTES = {normalize(f, words).encode() for words in _PLAIN_CHANGES for f in ("NFC", "NFD")}
# Each alternative begins with a plain character, a space if need be, which makes `re` far quicker.
_CHANGE = regex(
    r" (?:from now on|now(?<!for now)(?<!right now)(?!\(| and | pass| work| also | has an? )"
    r"|no longer|no more|any ?more|gone"
    r"|was wrong|obsolete|stopped \w+ing|correction(?<=^ correction)|update(?<=^ update)d?(?=:)"
    r"|actually(?<=^ actually)|as of(?<=^ as of)|got rid of|left(?<=we left)|going forward"
    r"|(?=\w+ed\b)(?<!never )(?<!be )(?<!get )(?<!gets )(?:replaced|retired|deprecated|superseded"
    r"|removed(?! (?:after|when|on|at|every|automatically)\b)|lifted|(?<!is )(?<!are )(?:swapped"
    r"|switched|moved|migrated|renamed|changed|dropped|reverted|raised|lowered|increased|reduced"
    r"|extended|shortened|upgraded|downgraded|abandoned|ditched)))\b"
    r"| 이제|더 ?이상|더는|지금은|앞으로는|정정|폐기|폐지|걷어|바뀌었|바뀜|바꿨|바꾸었|바꿈|옮겼|옮김|없앴"
    r"|늘렸|줄였|(?:변경|전환|교체|상향|하향)(?:[:됨됐되했함.]|하였| 완료|$)"
    r"|(?:이전|이관|제거|대체|중단|업그레이드)(?:[됨됐했함]|되었|하였| 완료)"
    r"|今は|今後|現在は|変更(?:[:しさ。済]|にな|$)|移行[しさ。済]|廃止|訂正:|やめ|なくなった|もう使"
    r"|(?:変わ[っり]|変え|切り替え|置き換え|乗り換え|引き[上下]げ)(?:まし)?た"
)
_CONTRAST = regex(r"[ (](?:instead of|rather than|previously|formerly)\b| ?대신|の?代わりに")
"""Most such texts are plain advice. One is a change only for an entry that has what it rejects."""
_GONE = regex(
    r"\b(?:replaced|dropped|removed|retired|abandoned|ditched|left|swapped|(?:longer|stopped) us\w+"
    r"|(?:moved|switched|migrated)(?: \w+){0,2} (?:from|off)|rid of|instead of|rather than"
    r"|previously|formerly) (?!by |with )(?:the )?(?P<after>\S+)"
    r"|(?P<before>`[^`]+`|\S+) (?:(?:is|are|was|were|ha\w+ been) (?:gone|no longer used|replaced|swapped"
    r"|removed|dropped|retired|deprecated)|더 ?이상|대신|걷어|폐기|제거)"
    r"|(?P<japanese>[!-~]+) ?(?:[をは](?:やめ|廃止|もう使)|から|の代わりに|を(?=[ -~]+に置き換え))"
)
_SUCCESSOR = regex(r"^ \S+ \w+ replaced by | replaced \S+ with | in favou?r of ")
_REJECTS = regex(
    r"\b(?:no|not|never|avoid|instead|rather)\b|n't|대신|않|말고|금지|代わり|ない|禁止"
)
_CONDITION = regex(r"\b(?:when(?:ever)?|if|unless|until|once|before)\b[^,.;:]*$")
"""What comes before a word of change that reports none, as in "when an item is removed"."""
_HEADINGS = regex(r"(?:#{1,6} .*\n+)+")
_SENTENCE_END = regex(r"(?<=[.!?;])\s|[。\n]")
_FOLDERS_OR_DATE = regex(r"^\W*(?:[\w.-]+/)+(?=[\w.-]+[./])|\d{4}-\d\d-\d\d|\d+[월月]|^\d+일$")
_COMPARED_CHARACTERS = 400
_OPENING_CHARACTERS = 120
"""A text says that something changed only if it does so this near its start."""
_CHANGE_CHARACTERS = 20
"""So much more is read, lest a word of change be cut off from the word after it."""
_AT_ONCE_CHARACTERS = 50
_SUBJECT_TERMS = 4

_GENERAL_WEIGHT = 0.5
"""The weight of a number, or of a word that any project uses, such as `button`."""
_UNSPACED_WEIGHT = 0.6
"""The weight of a pair of Japanese characters, of which a word has several."""

Terms = Mapping[str, float]
"""Each term with its weight, in the order of the text."""


class _Reading:
    """A text's terms."""

    def __init__(self, text: str) -> None:
        text = normal(uncommented(text)[:_COMPARED_CHARACTERS])
        self._sentence, *self._rest = _SENTENCE_END.split(text, 1)

    @cached_property
    def opening(self) -> Terms:
        """Those of its first sentence."""
        return _terms(self._sentence)

    @cached_property
    def whole(self) -> Terms:
        return {**self.opening, **_terms("".join(self._rest))}

    @cached_property
    def subject(self) -> list[str]:
        return list(self.opening)[:_SUBJECT_TERMS]


_read = lru_cache(maxsize=20_000)(_Reading)


def _terms(text: str) -> dict[str, float]:
    return dict(chain.from_iterable(map(_weighted, text.split())))


@lru_cache(maxsize=50_000)
def _weighted(word: str) -> list[tuple[str, float]]:
    """A word's terms, without those that say only that something changed, where or when."""
    if change := _CHANGE.search(f" {word.lower()}"):
        word = f" {word}"[: change.start()] + " " + f" {word}"[change.end() :]
    found = tokens(_FOLDERS_OR_DATE.sub("", word))
    terms = (token.term for token in found if not (token.filler or "/" in token.term))
    return [(term, _weight(term)) for term in terms if not is_everyday(term)]


def _weight(term: str) -> float:
    if term.isdigit() or is_general(term):
        return _GENERAL_WEIGHT
    return 1.0 if term.isascii() or scripts_of(term[0]) == HANGUL else _UNSPACED_WEIGHT


class _Announcement(NamedTuple):
    """An entry which says that something changed."""

    entry: Entry
    is_at_once: bool
    """Whether it says so in its first few words."""
    gone: list[Set[str]]
    """The terms of each name that it says is gone, as `Poetry` in "Poetry is gone, we use uv"."""
    is_contrast: bool


def _announcement(entry: Entry) -> _Announcement | None:
    opening = normal(entry.text[: _OPENING_CHARACTERS + _CHANGE_CHARACTERS])
    opening = " " + opening.replace("*", "").lstrip("-+> ")
    lowered = opening.lower()
    change = _CHANGE.search(lowered) or _CONTRAST.search(lowered)
    if not change or change.start() > _OPENING_CHARACTERS:
        return None
    is_routine = _is_log(entry) and not _is_plain(lowered.encode(errors="replace"))
    if is_routine or _CONDITION.search(lowered[: change.start()]):
        return None
    is_contrast = change.re.pattern == _CONTRAST.pattern
    words = (match[match.lastgroup or 0] for match in _GONE.finditer(lowered))
    # A name has a capital, is code, or has a successor. Korean has no capitals, so any word will do.
    has_successor = is_contrast or _SUCCESSOR.search(lowered)
    names = (
        _terms(w)
        for w in words
        if has_successor or w not in opening or w[0] == "`" or not w.isascii()
    )
    gone: list[Set[str]] = [name.keys() for name in names if sum(name.values()) >= 1]
    return _Announcement(entry, change.start() < _AT_ONCE_CHARACTERS, gone, is_contrast)


def _is_plain(lowered: bytes) -> bool:
    return any(map(lowered.__contains__, _PLAIN_BYTES))


def _is_log(entry: Entry) -> bool:
    return entry.file.startswith("daily/")


# How surely one entry overrules another. The weights were fitted together: after changing one, run
# tests/benchmarks/overruled.py.

_THRESHOLD = 0.7
_RESTATED = 10.0
"""The score of an entry that repeats the other with another value."""
_OLD_OPENING_WEIGHT = 0.5
"""For the share of the earlier entry's first sentence that the later one repeats."""
_NEW_OPENING_WEIGHT = 0.3
"""The same, the other way round."""
_SHARED_WEIGHT = 0.4
"""For all that they share, over the square root of the earlier one's size."""
_SUBJECT_WEIGHT = 0.3
"""For the share of each one's first few terms that stands in the other's first sentence."""
_GONE_BONUS = 0.5
"""For a name in the earlier entry's first sentence, which the later one says is gone."""
_LATE_PENALTY = 0.4
"""For a word of change that comes only after the first few words."""
_REPORT_PENALTY = 0.3
"""For a log's entry or a document's part, whose neighbours are many and share its words."""


def _score(old: Entry, change: _Announcement) -> float:
    before, after = _read(old.text), _read(change.entry.text)
    shared = _shared(before.whole, after.whole)
    # One shared word is not enough, however short the two are, unless both begin with it or it is gone.
    is_slight = len(before.whole.keys() & after.whole.keys()) < 2
    is_slight = is_slight and before.subject[:1] != after.subject[:1]
    is_gone = any(name <= before.opening.keys() for name in change.gone)
    if not (before.opening and after.opening) or (is_slight and not is_gone):
        return 0.0
    if change.is_contrast and not (is_gone and _is_rejected(old, change)):
        return 0.0
    if (_are_siblings(before, after) or _stand_apart(old, change.entry)) and not is_gone:
        return 0.0
    subjects = sum(map(before.opening.__contains__, after.subject))
    subjects += sum(map(after.opening.__contains__, before.subject))
    return (
        _OLD_OPENING_WEIGHT * _shared(before.opening, after.whole) / sum(before.opening.values())
        + _NEW_OPENING_WEIGHT * _shared(after.opening, before.whole) / sum(after.opening.values())
        + _SHARED_WEIGHT * shared / math.sqrt(sum(before.whole.values()))
        + _SUBJECT_WEIGHT * subjects / (2 * _SUBJECT_TERMS)
        + _GONE_BONUS * is_gone
        - _LATE_PENALTY * (not change.is_at_once)
        - _REPORT_PENALTY * any(_is_log(e) or e.part for e in (old, change.entry))
    )


def _is_rejected(old: Entry, change: _Announcement) -> bool:
    """Whether a contrast is about all the rest of the entry's opening, which rejects nothing itself."""
    rest = _read(old.text).opening.keys() - set().union(*change.gone)
    is_same_subject = 2 * len(rest & _read(change.entry.text).opening.keys()) > len(rest)
    return is_same_subject and not _REJECTS.search(old.text.lower())


def _are_siblings(one: _Reading, other: _Reading) -> bool:
    """Whether the subjects are two of a kind, as "session cache" and "product cache" are."""
    (first, *rest), (other_first, *other_rest) = one.subject, other.subject
    differ = first not in other.whole and other_first not in one.whole
    return differ and bool(rest) and rest[:1] == other_rest[:1]


def _stand_apart(one: Entry, other: Entry) -> bool:
    """Whether they stand under two headings of one level, such as Staging and Production."""
    ours, theirs = _undated(one).headings, _undated(other).headings
    return bool(ours and theirs) and ours[:-1] == theirs[:-1] and ours[-1] != theirs[-1]


def _shared(terms: Terms, other: Terms) -> float:
    return sum(terms[term] for term in terms.keys() & other.keys())


def _is_repeat(old: Entry, new: Entry) -> bool:
    """Whether the two have the same terms and words of change. `now` alone changes nothing."""
    changes = [set(_CHANGE.findall(f" {e.text.lower()}")) - {" now", " 이제"} for e in (old, new)]
    return _read(old.text).whole == _read(new.text).whole and changes[0] == changes[1]


def terms_in(entry: Entry) -> Terms:
    """The terms by which an index can find the candidates for overruling an entry."""
    return _read(entry.text).whole


# Which of two entries was saved later.


def _is_later(new: Entry, old: Entry) -> bool:
    """False where it cannot be told, as for two parts of one undated text."""
    after, before = saved_at(new), saved_at(old)
    is_beside = (new.scope, new.file) == (old.scope, old.file)
    if before and not after.startswith(before):
        return after > before
    if not before:  # Unstamped text stands above the first stamp of its file.
        return bool(new.time) and not _is_log(new) and (is_beside or old.file in LONG_TERM)
    # Of two stamps of one second, the lower is the later.
    return is_beside and bool(new.time) and not (old.part or new.part) and new.line > old.line


def _placed(entry: Entry) -> Entry:
    """The entry without the headings that it begins with, as a part does once it was moved."""
    if not (top := entry.text.startswith("#") and _HEADINGS.match(entry.text)):
        return entry
    headings = tuple(line.strip("# ") for line in top[0].split("\n") if line)
    return entry._replace(text=entry.text[top.end() :], headings=headings)


def _undated(entry: Entry) -> Entry:
    """The entry with its date as its stamp, so that two days' headings are one place."""
    headings = tuple(heading for heading in entry.headings if not heading_date(heading))
    return entry._replace(time=saved_at(entry), headings=headings)


# The relation, over some entries.

_PUNCTUATION = bytes.maketrans(b";!?*`()=", b" " * 8)
_INSIDE_A_VALUE = b".,:"
_NEGATIONS = {
    *"no not never cannot off 안 않는다 않습니다 않아요 않음".split(),
    *(f"{verb}n't" for verb in "do does is are ca".split()),
}
_UNITS = "ms second seconds minute minutes hour hours day days week weeks kb mb gb tb".split()
_NO_OUTLINE = STOP_WORDS | {*_NEGATIONS, *_UNITS, "always", "now"}
_MOST_ALIKE = 8
"""More statements of one outline follow a template, and do not correct each other."""
_MOST_WITH_ONE_TERM = 50
"""Of the changes that share one term with an entry, only so many are scored."""


def _outline(text: str) -> list[str]:
    """The start of each word. Statements that differ in one value, or in a `not`, differ in one."""
    text = normal(text[:_COMPARED_CHARACTERS]).lower().replace("’", "'").partition(" because ")[0]
    words = text.encode(errors="replace").translate(_PUNCTUATION, _INSIDE_A_VALUE).decode().split()
    return [w[:4] if w.isascii() else w[:2] for w in filterfalse(_NO_OUTLINE.__contains__, words)]


def _halves(outline: list[str]) -> tuple[object, object]:
    """Two keys. Outlines that differ in one word share one of them."""
    half = len(outline) // 2 or 1
    return (len(outline), *outline[:half]), (*outline[-half:], len(outline))


def pair_key(old: Entry, new: Entry) -> str:
    """The key under which the pair is dismissed. Unlike their ids, it stays when one is moved."""
    identity = f"{_placed(old).text}\0{_placed(new).text}"
    return f"overruled:{blake2b(identity.encode(errors='replace'), digest_size=8).hexdigest()}"


class Overrulings:
    """Says which of the `candidates` overrules an entry. They are read on the first question."""

    def __init__(
        self,
        candidates: Iterable[Entry],
        dismissed: Callable[[], Collection[str]] = tuple,
        authority: Callable[[], Authority] = lambda: Authority.FULL,
    ) -> None:
        """`dismissed` gives the keys of dismissed findings. Neither is asked until a pair is found."""
        self._candidates = candidates
        self._dismissed, self._authority = cache(dismissed), cache(authority)
        self._answers: dict[Entry, Entry | None] = {}

    @classmethod
    def among(cls, memory: Memory, candidates: Iterable[Entry]) -> Overrulings:
        """With the memory's dismissals and trust."""

        def dismissed() -> set[str]:
            try:
                return memory.dismissals.keys()
            except JournalError:  # Review warns of it. An agent is told both entries meanwhile.
                return set()

        return cls(candidates, dismissed, lambda: memory.authority)

    def over(self, candidates: Iterable[Entry]) -> Overrulings:
        """The same relation over other candidates. Dismissals and trust are not read again."""
        return Overrulings(candidates, self._dismissed, self._authority)

    def of(self, entry: Entry) -> Entry | None:
        """The later entry that seems to overrule this one: the surest, and of those the latest."""
        if entry not in self._answers:
            old = _placed(entry)
            found = self._scored(old).items() if _states(old) else ()
            held = [(score, new) for new, score in found if self._holds(old, new)]
            best = max(held, key=lambda f: (f[0], saved_at(f[1]), f[1].line), default=None)
            self._answers[entry] = best and self._entries[best[1]]
        return self._answers[entry]

    def chain(self, entry: Entry) -> list[Entry]:
        """What overrules the entry, what overrules that, and so on: all that must be told with it."""
        found: list[Entry] = []
        while (later := self.of(found[-1] if found else entry)) and later not in found:
            found.append(later)
        return found

    def _holds(self, old: Entry, new: Entry) -> bool:
        """What came with a repository cannot overrule what is the user's own."""
        if are_apart(old.folder, new.folder):
            return False
        if not _is_later(new, old) or pair_key(old, new) in self._dismissed():
            return False
        return self._is_own(new) or not self._is_own(old)

    def _is_own(self, entry: Entry) -> bool:
        return entry.scope is Scope.GLOBAL or self._authority().covers(entry.file)

    def _scored(self, entry: Entry) -> dict[Entry, float]:
        """The entries that would overrule this one. Review may have shown a pair as a conflict."""
        scores = dict(self._announced(entry))
        for other, key in self._restated(entry):
            scores[other] = 0.0 if key in self._dismissed() else _RESTATED
        return {other: score for other, score in scores.items() if score >= _THRESHOLD}

    def _announced(self, entry: Entry) -> Iterator[tuple[Entry, float]]:
        if not (changes := self._changes):
            return
        lists = (changes.get(term, [])[-_MOST_WITH_ONE_TERM:] for term in _read(entry.text).opening)
        for change in {change.entry: change for change in chain.from_iterable(lists)}.values():
            score = _score(entry, change) if _is_later(change.entry, entry) else 0.0
            if score >= _THRESHOLD and not _is_repeat(entry, change.entry):
                yield change.entry, score

    def _restated(self, entry: Entry) -> Iterator[tuple[Entry, str]]:
        """The entries that repeat this one with another value, each with the conflict's key."""
        outline = [] if _is_log(entry) else _outline(entry.text)
        found = (pair for key in _halves(outline) for pair in self._by_halves.get(key, ()))
        alike = {entry.text: entry}
        for other, its_outline in found:
            if other.text != entry.text and sum(map(ne, outline, its_outline)) <= 1:
                alike[other.text] = max(other, alike.get(other.text, other), key=saved_at)
                if len(alike) > _MOST_ALIKE:
                    return
        if len(alike) < 2:
            return
        from glmem.review.conflicts import find_conflicts  # Seldom needed, and slow to import.

        in_order = sorted(map(_undated, alike.values()), key=lambda e: (e.time, e.line))
        for conflict in find_conflicts(in_order):
            texts = [e.text for e in conflict.entries]
            if entry.text in texts:
                yield from ((alike[text], conflict.key) for text in texts)

    @cached_property
    def _entries(self) -> Mapping[Entry, Entry]:
        """The candidates, each under the form in which it is compared."""
        return {_placed(entry): entry for entry in filter(_states, self._candidates)}

    @cached_property
    def _changes(self) -> Mapping[str, list[_Announcement]]:
        """The entries that announce a change, by each term of its subject, the oldest first."""
        found = defaultdict(list)
        changes = filter(None, map(_announcement, self._entries))
        for change in sorted(changes, key=lambda change: saved_at(change.entry)):
            subject = _read(change.entry.text).subject if saved_at(change.entry) else ()
            for term in set(subject).union(*change.gone):
                found[term].append(change)
        return found

    @cached_property
    def _by_halves(self) -> Mapping[object, list[tuple[Entry, list[str]]]]:
        """The entries with their outlines. Not the logs': two days' reports can both be true."""
        found = defaultdict(list)
        for entry in filterfalse(_is_log, self._entries):
            if outline := _outline(entry.text):
                for key in _halves(outline):
                    found[key].append((entry, outline))
        return found


def _states(entry: Entry) -> bool:
    """Whether an entry can take part. A slot is replaced whole, so it needs no correction."""
    return stands_alone(entry) and not entry.file.startswith("slots/")


def overruled_by(memory: Memory, entry: Entry) -> list[Entry]:
    """The entries outside the logs that one which was just saved overrules."""
    newest = entry._replace(time="9999")  # Another file may have a stamp of the same second.
    alone = Overrulings.among(memory, [newest])
    files = (
        store.read(name)
        for store in memory.stores
        for name in store.scan().entry_files()
        if kind_of(name) is not FileKind.DAILY
    )
    found = [old for file in files for old in file.entries if alone.of(old)]
    # Only together do they show a series, or that a surer correction is there already.
    together = alone.over([*found, newest])
    return [old for old in found if together.of(old) == newest]


def says_change(entry: Entry) -> bool:
    change = _announcement(_placed(entry))
    return bool(change and not change.is_contrast)


def candidates_in(documents: Iterable[Document]) -> Iterator[Entry]:
    """The entries that could overrule another. Most logs have none, and are not parsed."""
    for document in documents:
        if document.kind is not FileKind.DAILY or _is_plain(document.data.lower()):
            yield from document.entries
