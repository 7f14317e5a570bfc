"""Scoring for automatic recall: what an entry shares with a passage, against what luck would give.

Evidence is counted in words that no other entry has. The score is the evidence over the bar, and
the bar rises with every chance of a coincidence: more words, a longer entry, a larger store.
The weights were fitted together, so measure after changing one: docs/quality.md says how.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice, pairwise
from typing import NamedTuple

from glmem.search.ranking import (
    AROUND,
    LASTING,
    MUTES,
    PATH,
    Candidate,
    Statistics,
    muted_by,
    type_term,
)
from glmem.search.reader import Pool
from glmem.store.model import EntryType
from glmem.text.paths import paths_in
from glmem.text.patterns import regex
from glmem.text.terms import (
    HAN,
    HANGUL,
    HIRAGANA,
    KATAKANA,
    THAI,
    normal,
    scripts_of,
    terms_of,
    tokens,
    words_of,
)
from glmem.text.thesaurus import (
    Meaning,
    Mention,
    Wording,
    is_everyday,
    is_general,
    may_be_mistyped,
    mentions,
)

# A prompt or an error, read as a few passages of the words that could call up an entry.

_END_CHARACTERS = 1200
"""How much of a long text is read at each end, where the question or the verdict stands."""
_LINE_CHARACTERS = 240
_FAILURES = 12
_MAX_CALLS = 12
_MAX_MISTYPED_WORDS = 6
_FAILURE_SIGNS = (
    *(b"error", b"err!", b"err_", b"fail", b"fatal", b"panic", b"exception", b"cannot", b"can't"),
    *(b"could not", b"unable", b"not found", b"no such", b"denied", b"refused", b"timed out"),
    *(word.encode() for word in ("오류", "에러", "실패", "エラー", "失敗")),
)
_SCANNED_CHARACTERS = 1024 * 1024
# Japanese has no spaces, so a change of script stands for one.
_WORD = regex(
    rf"{KATAKANA}+|{HAN}{{1,4}}|{HANGUL}+|{HIRAGANA}+|{THAI}{{1,5}}"
    rf"|[^\s(),\"=\[\]{{}}`{KATAKANA}{HAN}{HANGUL}{HIRAGANA}{THAI}]+"
)
_MOST_WORDS_REWORDED = 25
"""A longer passage gets no synonyms: it is mostly pasted output, and they would match by luck."""
_LINE = rf"\S.{{0,{_LINE_CHARACTERS}}}"
_SENTENCE = regex(rf"{_LINE}?(?:[.?!](?=\s)|[。？！]|$)|{_LINE}(?=\s)|{_LINE}", flags=re.MULTILINE)
_STACK_FRAME = regex(
    r"^[ \t]+(?:at \S.*|File \".*(?:\n {4,}\S.*)*|\S+:\d+ \+0x.*)$|^#\d+ +\S.*\)$", re.MULTILINE
)
_SAID_BY_ANY_PROGRAM = regex(
    r"(?i)(?:command \w+ with )?(?:exit(?:ed with)? )?(?:code|status):? (?:\d|127)\b"
    r"|no such file or directory|command not found"
)
_NO_FAILURES = regex(r"(?i)\b(?:0|no|without) (?:errors?|fail\w*)|(?:errors?|fail\w*)[:=]? ?0\b")
_COLOUR = regex(r"\x1b\[[0-9;]*[A-Za-z]")
_NO_DIGITS = bytes.maketrans(b"123456789", b"000000000")


class Word(NamedTuple):
    text: str
    terms: tuple[str, ...]
    """Several for `getUserById`, `src/app.py` or `라이더`, which are one word all the same."""
    meanings: tuple[tuple[Wording, Meaning], ...] = ()
    """Each wording of the thesaurus that begins in it, with all the ways to say the same."""


class Passage(NamedTuple):
    """A sentence or line that entries are scored against."""

    words: list[Word]
    phrases: list[str]
    """Each run of three terms, as it would stand in an entry that quotes the passage."""
    rivals: int = 1
    """How many passages had the same chance to match by luck."""


def passage(text: str, rivals: int = 1, *, reworded: bool = False) -> Passage:
    """The words of a short text, each once, without stop words and everyday ones."""
    text = normal(text.encode(errors="replace").decode())
    found, words, at = list(tokens(text)), [], 0
    seen: set[str] = set()
    ends = []
    for word in _WORD.finditer(scripts_of(text)):
        terms = []
        while at < len(found) and found[at].start < word.end():
            term, _, _, is_filler = found[at]
            if not (is_filler or term in seen or is_everyday(term)):
                seen.add(term)
                terms.append(term)
            at += 1
        if terms:
            ends.append(word.end())
            words.append(Word(text[word.start() : word.end()].strip(".:;!?'*"), tuple(terms)))
    if reworded and len(words) <= _MOST_WORDS_REWORDED:
        _add_meanings(words, ends, mentions(text, found))
    phrases = [
        f" {a.term} {b.term} {c.term} "
        for a, b, c in zip(found, found[1:], found[2:], strict=False)
        if a.end <= b.start and b.end <= c.start and not (a.filler and b.filler and c.filler)
    ]
    return Passage(words, list(dict.fromkeys(phrases)), rivals)


def _add_meanings(words: list[Word], ends: list[int], found: Iterable[Mention]) -> None:
    """Attach each thesaurus mention to the first word that it overlaps, so that it counts once."""
    taken: set[Meaning] = set()
    for one in found:
        n = bisect_right(ends, one.start)
        if n < len(words) and ends[n] - len(words[n].text) < one.end:
            new = ((one.said, meaning) for meaning in one.meanings if meaning not in taken)
            words[n] = words[n]._replace(meanings=(*words[n].meanings, *new))
            taken.update(one.meanings)


def prompt_passages(text: str) -> list[Passage]:
    """A prompt's passages: all of it if it is short, and each sentence, lest a log drown a question."""
    text = text.strip()
    sentences = _sentences_at_the_ends(text)
    is_short = len(text) <= 2 * _END_CHARACTERS
    whole = [passage(" ".join(sentences), reworded=True)] if is_short else []
    if len(sentences) <= 1:
        return whole
    inner = _distinct([*sentences[1:-1], *(() if whole else _failures(text))])
    return [
        *whole,
        *(passage(sentence, 2, reworded=True) for sentence in (sentences[0], sentences[-1])),
        *(passage(sentence, 2 + len(inner)) for sentence in inner),
    ]


def without_typos(pool: Pool, passages: Sequence[Passage]) -> list[Passage]:
    """The passages, where a long word that memory lacks stands for the one a typing mistake away."""
    words = dict.fromkeys(word for one in passages for word in one.words if len(word.terms) == 1)
    counts = pool.count({word.terms[0] for word in words}).frequencies
    unknown = (word for word in words if not counts[word.terms[0]] and may_be_mistyped(word.text))
    meant = {
        word: word._replace(terms=(term,))
        for word in islice(unknown, _MAX_MISTYPED_WORDS)
        if (term := pool.meant_by(word.text))
    }
    return [one._replace(words=[meant.get(word, word) for word in one.words]) for one in passages]


def code_passages(texts: Iterable[str]) -> list[Passage]:
    """The passages of commands or written code: each text's start, with its names in separate words."""
    first = islice(texts, _MAX_CALLS)
    starts = [" ".join(map(words_of, text[:_END_CHARACTERS].split())) for text in first]
    return [passage(text, len(starts), reworded=True) for text in starts]


def is_small_talk(prompt: str) -> bool:
    """Whether a prompt is no more than "ok, go on"."""
    return len(prompt) <= _LINE_CHARACTERS and not passage(prompt).words


def without(passages: Iterable[Passage], terms: Set[str]) -> list[Passage]:
    """The passages without the words and phrases that have one of these terms."""
    return [
        Passage(kept, [phrase for phrase in phrases if terms.isdisjoint(phrase.split())], rivals)
        for words, phrases, rivals in passages
        if (kept := [word for word in words if terms.isdisjoint(word.terms)])
    ]


def gist(text: str) -> str:
    """As much of a prompt as an embedding model reads."""
    text = text.strip()
    if len(text) > 2 * _LINE_CHARACTERS:
        text = f"{text[:_LINE_CHARACTERS]} {text[-_LINE_CHARACTERS:]}"
    return text.encode(errors="replace").decode()


def error_passages(text: str) -> list[Passage]:
    """An error's passages: the lines that report a failure, and the last three. The rest is noise."""
    lines = _distinct([*_failures(text), *_sentences_at_the_ends(text.strip())[-3:]])
    return [passage(_SAID_BY_ANY_PROGRAM.sub("", line), len(lines)) for line in lines]


def reports_failure(output: str) -> bool:
    """Whether a command's output tells of a failure, for when a pipe has hidden its exit code."""
    return any(_failures(_NO_FAILURES.sub("", output[-_SCANNED_CHARACTERS:])))


def _sentences_at_the_ends(text: str) -> list[str]:
    if len(text) > 2 * _END_CHARACTERS:
        text = f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
    return _SENTENCE.findall(_STACK_FRAME.sub("", _COLOUR.sub("", text)))


def _failures(text: str) -> Iterator[str]:
    """A few different lines that report a failure, wherever they stand."""
    if len(text) > _SCANNED_CHARACTERS:
        text = f"{text[: _SCANNED_CHARACTERS // 2]}\n{text[-_SCANNED_CHARACTERS // 2 :]}"
    data = text.encode(errors="replace")
    lowered = data.lower()
    lines: dict[bytes, tuple[int, bytes]] = {}
    for sign in _FAILURE_SIGNS if not text.isascii() else filter(bytes.isascii, _FAILURE_SIGNS):
        at = lowered.find(sign)
        for place in _first_and_last(lowered, sign, at) if at >= 0 else ():
            start = max(data.rfind(b"\n", max(0, place - 120), place) + 1, place - 120)
            line = data[start : place + _LINE_CHARACTERS].partition(b"\n")[0]
            lines.setdefault(line.translate(_NO_DIGITS), (start, line))
    ordered = [line for _, line in sorted(lines.values())]
    if len(ordered) > _FAILURES:
        del ordered[_FAILURES // 2 : -_FAILURES // 2]
    return (_COLOUR.sub("", line.decode(errors="ignore")).strip() for line in ordered)


def _first_and_last(data: bytes, sign: bytes, first: int) -> Iterator[int]:
    """The offsets of the first and last few `sign`s: a cause tends to come first, its summary last."""
    at, end = first, len(data)
    for _ in range(_FAILURES):
        if at < 0:
            return
        yield at
        at = data.find(sign, at + 1)
    for _ in range(_FAILURES):
        end = data.rfind(sign, first, end)
        yield end


def _distinct(lines: list[str]) -> list[str]:
    """Without the lines that differ from another only in their digits, as a log's do."""
    return list(
        {line.encode(errors="replace").translate(_NO_DIGITS): line for line in lines}.values()
    )


# The weights, and scoring with them.

_IMAGINED_ENTRIES = 300
"""Added to every store's size, so that a word in two of five entries does not count as common."""

# Factors on the evidence that a shared word gives.
_GENERAL_WORD_WEIGHT = 0.55
"""For a word that any project uses, such as `button`, however rare it is in this store."""
_SMALL_NUMBER_WEIGHT = 0.25
"""For a number of one or two digits."""
_CJK_WEIGHT = 0.9
"""For Korean and Japanese, where a matching pair of characters may belong to another word."""
_HEADING_WEIGHT = 0.5
"""For a word that stands only in a heading above the entry, or in its note's name."""
_OPENING_BONUS = 0.6
"""An entry's subject stands at its start, so its first word counts 1.6 times."""
_OPENING_HALF_CHARACTERS = 20
"""That bonus has fallen to half this many characters into the entry's terms."""

# A word of several terms gives the evidence of its rarest, times a power of 1 + that of the others.
_COMPOUND_EXPONENT = 0.5
"""For a name such as `getUserById`, whose terms are words of their own."""
_CJK_EXPONENT = 0.25
"""For a word such as `카테고리`, whose terms are only overlapping pairs of characters."""
_MAX_OTHER_TERMS_EVIDENCE = 3.0

# Evidence that is added for word order.
_PAIR_EVIDENCE = 0.45
"""For two words that stand side by side in both passage and entry, as `rate limit` does."""
_MAX_PAIRS = 2
_MAX_PAIR_DISTANCE = 14
"""How many characters apart the two may begin in the entry's terms."""
_PHRASE_EVIDENCE = 0.4
"""For three words in a row, as where an entry quotes an error."""
_MAX_PHRASES = 4

# The bar is the threshold that the evidence must reach. Each `_BAR_PER` is multiplied by the
# natural logarithm of a count.
_BASE_BAR = 0.95
_BAR_PER_WORDS = 0.25
"""Of the words in the passage."""
_BAR_PER_RIVALS = 0.18
"""Of the passages that had the same chance to match by luck."""
_BAR_PER_LENGTH = 0.15
"""Of the entry's length, as a multiple of `_USUAL_LENGTH`."""
_BAR_PER_ENTRIES = 0.08
"""Of the stores' size, as a multiple of `_IMAGINED_ENTRIES`."""
_USUAL_LENGTH = 20
"""An entry's usual number of terms, those of its cues included."""
_BAR_FOR_A_LOG = 0.1
"""A log entry is mostly passing status."""
_BAR_FOR_A_PATH = 0.17
"""An entry that names a file will be recalled anyway when that file is opened."""
_BAR_FOR_A_TYPE = -0.1
"""An entry that was given a type is likely a rule."""

_TYPES = frozenset(map(type_term, EntryType))
_MIN_SYNONYM_WORTH = 0.25
"""A synonym that is worth less still adds to a score, but brings no candidates of its own."""
_REPEATED_SHARE = 0.5
"""A passage repeats an entry if they have this share of the shorter one's words in common."""
_MIN_REPEATED_WORDS = 2


class Scored(NamedTuple):
    candidate: Candidate
    score: float
    words: Sequence[str] = ()
    """The words that matched, as they were typed, the one with most evidence first."""
    places: Sequence[int] = ()
    """The offsets of those words in the entry's terms."""


class SharedWord(NamedTuple):
    """A word of a passage that an entry has too, or says in another way."""

    evidence: float
    place: int
    """Its offset in the entry's terms."""
    number: int
    """Which of the passage's words it is."""
    text: str


def muted(pool: Pool, candidate: Candidate) -> list[str]:
    """The words and paths that an entry's `not:` cues make no evidence for it."""
    cues = pool.entry(candidate).cues if f" {MUTES} " in candidate.terms else ()
    return list(filter(None, map(muted_by, cues)))


def rarity(count: int, entries: int) -> float:
    """1 for a word that one entry has, falling towards 0 for a word that all have."""
    return max(0.0, 1 - math.log(max(1, count)) / math.log(entries + _IMAGINED_ENTRIES))


def worths(counts: Statistics) -> dict[str, float]:
    """The evidence that a match of each term would give. Terms that no entry has are left out."""
    found = {}
    for term, count in counts.frequencies.items():
        if count:
            weight = _GENERAL_WORD_WEIGHT if is_general(term) else 1.0
            weight = _SMALL_NUMBER_WEIGHT if len(term) < 3 and term.isdigit() else weight
            found[term] = weight * rarity(count, counts.entries)
    return found


def word_evidence(word: Word, shared: Mapping[str, float]) -> float:
    """The evidence for one word, given the worth of each term that the entry shares.

    A part of the word gives less: `sync` says little about `workLoopSync`.
    """
    if not (found := [shared[term] for term in word.terms if term in shared]):
        return 0.0
    share = len(found) / len(word.terms)
    further = 1 + min(sum(found) - max(found), _MAX_OTHER_TERMS_EVIDENCE) * math.sqrt(share)
    if word.text.isascii():
        return max(found) * share * math.pow(further, _COMPOUND_EXPONENT)
    return max(found) * share * math.pow(further, _CJK_EXPONENT) * _CJK_WEIGHT


def _is_vague(one: Wording) -> bool:
    return one.phrase.count(" ") <= 2 and all(is_general(t) or is_everyday(t) for t in one.terms)


def _is_cue(word: Word, cue: str, terms: Set[str]) -> bool:
    """Whether a passage's word is the one that a cue names, in any form or as a path."""
    is_part_of_path = len(word.terms) == 1 and any(paths_in(cue))
    return word.text.casefold() == cue.casefold() or (
        terms >= {*word.terms} and not is_part_of_path
    )


class _Synonym(NamedTuple):
    """A wording from the thesaurus that means the same as a word of a passage."""

    wording: Wording
    worth: float


class Weigher:
    """Scores entries for the passages of one prompt or error, or for the words of a path."""

    def __init__(self, pool: Pool, passages: Sequence[Passage]) -> None:
        self._pool, self._passages = pool, passages
        words = [(i, j, word) for i, one in enumerate(passages) for j, word in enumerate(one.words)]
        counts = pool.count({term for _, _, word in words for term in word.terms})
        self._worth, self._entries = worths(counts), counts.entries
        self._sought = dict(self._worth)
        """The terms by which candidates are found."""
        self._words_with: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
        self._synonyms: dict[Word, dict[str, list[_Synonym]]] = {}
        for i, j, word in words:
            if word not in self._synonyms:
                self._synonyms[word] = self._synonyms_of(word)
            for term in (*word.terms, *self._synonyms[word]):
                self._words_with[term].add((i, j))

    def _synonyms_of(self, word: Word) -> dict[str, list[_Synonym]]:
        """The word's synonyms, keyed by their rarest term.

        A meaning counts as being as common as all its wordings together.
        """
        found = defaultdict(list)
        for said, meaning in word.meanings:
            counts = self._pool.count({term for one in meaning for term in one.terms}).frequencies
            rarest = {one: min(one.terms, key=lambda term: counts.get(term, 0)) for one in meaning}
            count = sum(counts.get(term, 0) for term in set(rarest.values()))
            for one, term in rarest.items():
                if counts.get(term) and not set(one.terms) <= set(word.terms):
                    weight = _GENERAL_WORD_WEIGHT if _is_vague(one) or _is_vague(said) else 1.0
                    found[term].append(
                        _Synonym(one, worth := weight * rarity(count, self._entries))
                    )
                    if worth >= _MIN_SYNONYM_WORTH:
                        self._sought[term] = max(worth, self._sought.get(term, 0.0))
        return found

    @property
    def may_match(self) -> bool:
        return bool(self._sought)

    def candidates(self, count: int, least: float) -> list[Candidate]:
        """The most promising entries, without those whose words cannot score `least`."""
        return self._pool.best(self._sought, count, least * _BASE_BAR / (1 + _OPENING_BONUS))

    def score(self, candidate: Candidate) -> Scored:
        """The entry's score for the passage that it matches best."""
        text, _, marks = candidate.terms.partition(AROUND)
        best, entry_bar = Scored(candidate, 0.0), self._bar_of(text, marks)
        for i, shared in self.shared(candidate).items():
            words, phrases, rivals = self._passages[i]
            if f" {MUTES} " in marks:
                unheard = set(terms_of(" ".join(muted(self._pool, candidate))).split())
                phrases = [phrase for phrase in phrases if unheard.isdisjoint(phrase.split())]
            pairs = sum(
                b.number == a.number + 1 and abs(b.place - a.place) <= _MAX_PAIR_DISTANCE
                for a, b in pairwise(shared)
            )
            evidence = sum(one.evidence for one in shared) + _PAIR_EVIDENCE * min(_MAX_PAIRS, pairs)
            evidence += _PHRASE_EVIDENCE * min(_MAX_PHRASES, sum(map(text.__contains__, phrases)))
            bar = _BAR_PER_WORDS * math.log(len(words)) + _BAR_PER_RIVALS * math.log(rivals)
            if (score := evidence / (entry_bar + bar)) > best.score:
                telling = [one.text for one in sorted(shared, key=lambda one: -one.evidence)]
                best = Scored(candidate, score, telling, [one.place for one in shared])
        return best

    def _bar_of(self, text: str, marks: str) -> float:
        return (
            _BASE_BAR
            + _BAR_PER_ENTRIES * math.log(1 + self._entries / _IMAGINED_ENTRIES)
            + _BAR_PER_LENGTH * math.log(max(1.0, text.count(" ") / _USUAL_LENGTH))
            + (0.0 if f" {LASTING} " in marks else _BAR_FOR_A_LOG)
            + (_BAR_FOR_A_PATH if f" {PATH}" in marks else 0.0)
            + (0.0 if _TYPES.isdisjoint(marks.split()) else _BAR_FOR_A_TYPE)
        )

    def shared(self, candidate: Candidate) -> dict[int, list[SharedWord]]:
        """The words that the entry shares with each passage, in order. Each of its own counts once."""
        if not (present := self._words_with.keys() & candidate.terms.split()):
            return {}
        entry = _EntryTerms(candidate)
        unheard = {cue: set(terms_of(cue).split()) for cue in muted(self._pool, candidate)}
        for cue, terms in unheard.items():
            if not any(paths_in(cue)):  # `not:src/tax.py` leaves the word "tax" its worth.
                present -= terms
        found: defaultdict[int, dict[int, SharedWord]] = defaultdict(dict)
        for i, j in sorted({place for term in present for place in self._words_with[term]}):
            word = self._passages[i].words[j]
            if any(_is_cue(word, cue, terms) for cue, terms in unheard.items()):
                continue
            if ways := list(self._ways(word, entry, present)):
                evidence, place = max(ways)
                one = SharedWord(evidence, place, j, word.text)
                found[i][place] = max(found[i].get(place, one), one)
        return {i: sorted(at.values(), key=lambda one: one.number) for i, at in found.items()}

    def repeated_from(self, candidate: Candidate) -> set[str]:
        """The terms of the words with which any passage repeats this entry."""
        own = len(passage(self._pool.entry(candidate).text[:_END_CHARACTERS]).words)
        terms: set[str] = set()
        for i, shared in self.shared(candidate).items():
            words = self._passages[i].words
            if len(shared) >= max(_MIN_REPEATED_WORDS, _REPEATED_SHARE * min(own, len(words))):
                terms.update(term for one in shared for term in words[one.number].terms)
        return terms

    def _ways(
        self, word: Word, entry: _EntryTerms, present: set[str]
    ) -> Iterator[tuple[float, int]]:
        """The evidence and the offset of the word itself in the entry, and of each synonym."""
        if own := {term: self._worth.get(term, 0.0) for term in word.terms if term in present}:
            place = min(map(entry.place_of, own))
            yield word_evidence(word, own) * entry.weight_at(place), place
        for term in self._synonyms[word].keys() & present:
            for wording, worth in self._synonyms[word][term]:
                if (place := wording.place_in(entry.terms)) >= 0:
                    yield worth * entry.weight_at(place), place


class _EntryTerms:
    """An entry's line of terms: those of its text, then of its lead-in and cues, then of its headings."""

    def __init__(self, candidate: Candidate) -> None:
        self.terms = candidate.terms
        self._headings_start = self.terms.find(AROUND)
        after_text = self.terms.split(" ", candidate.length + 1)[-1]
        self._cues_start = len(self.terms) - len(after_text) - 1

    def place_of(self, term: str) -> int:
        return self.terms.find(f" {term} ")

    def weight_at(self, place: int) -> float:
        if place < self._cues_start:
            return 1 + _OPENING_BONUS / (1 + place / _OPENING_HALF_CHARACTERS)
        return 1.0 if place < self._headings_start else _HEADING_WEIGHT
