"""Ranking: the terms of an entry and of a query, the score between them, and which characters match."""

from __future__ import annotations

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from glmem.store.format.layout import Layout, lines_above
from glmem.store.format.markdown import uncommented
from glmem.store.format.names import FileKind, kind_of
from glmem.store.model import Entry, EntryType, Scope
from glmem.text.display import excerpt
from glmem.text.paths import paths_in
from glmem.text.patterns import regex
from glmem.text.terms import OPERATORS, VERB_MARK, Token, normal, terms_of, tokens
from glmem.text.thesaurus import Wording, may_be_mistyped, mentions, one_typo_from

# An entry's line of terms. Beside its words it has marks, which start with `_` as no word does.

AROUND = "\t"
"""In an entry's terms, parts those of its text, lead-in and cues from those of its headings and marks."""
LASTING = "_lasting"
"""Marks every entry outside the logs."""
PATH = "_/"
"""Begins the mark of a file or folder that an entry names."""
MUTES = "_mutes"
"""Marks the entries that have a cue `not:WORD`."""
IN_FOLDER = "_infolder"
"""Marks the entries that were saved in a folder below the project's root."""

_NOT_IN_A_TERM = regex(rf"(?![\w{re.escape(OPERATORS)}])[\0-\x7f]")
_MAX_PATHS = 200
_LABEL = regex(r"(?:[-*+] )?\**([^\s:：*]{1,30})\**(?::\**\s|：)")
_MAX_ENTRY_CHARACTERS = 1_000_000


def type_term(type: EntryType | None) -> str:
    return f"_{type}" if type else ""


def month_term(year: int | str, month: int | str) -> str:
    return f"_{year}-{month:0>2}"


def label_term(term: str) -> str:
    """The mark for the subject that an entry opens with, as in `auth: tokens last an hour`."""
    return f"_:{term}"


def path_term(parts: Sequence[str], *, absolute: bool = False) -> str:
    return PATH + ("/" if absolute else "") + _NOT_IN_A_TERM.sub("_", "/".join(parts))


def muted_by(cue: str) -> str:
    """The word or path that the cue `not:WORD` makes no evidence; empty for any other cue."""
    return cue[4:].strip() if cue[:4].lower() == "not:" else ""


def _path_terms(text: str) -> Iterator[str]:
    for parts, is_absolute in islice(paths_in(text), _MAX_PATHS):
        named = [part for part in parts if part not in ("*", "**")]
        if not is_absolute:
            yield path_term(named)
        # The project may lie anywhere on this machine, so its own folder could be any of these.
        for start in range(min(len(named), 8)) if is_absolute else ():
            yield path_term(named[start:], absolute=True)


def entry_terms(entry: Entry) -> tuple[int, str]:
    """The number of terms in an entry's text, and the line of terms and marks that is indexed."""
    whole, kind = entry.text[:_MAX_ENTRY_CHARACTERS], kind_of(entry.file)
    text = uncommented(whole)
    own = terms_of(text)
    is_titled = kind not in (FileKind.DAILY, FileKind.MEMORY)
    title = entry.file.rpartition("/")[2].removesuffix(".md") if is_titled else ""
    commented = " ".join(sorted(set(whole.split()) - set(text.split()))) if text != whole else ""
    around = f"{' '.join(entry.headings)} {title} {entry.type or ''} {commented}"
    marks = [terms_of(around), type_term(entry.type)]
    if label := _LABEL.match(text):
        marks += map(label_term, terms_of(label[1]).split())
    cues = " ".join(cue for cue in entry.cues if not muted_by(cue))
    if any(map(muted_by, entry.cues)):
        marks.append(MUTES)
    if entry.folder:
        marks.append(IN_FOLDER)
    marks += dict.fromkeys(_path_terms(f"{entry.trail} {text} {cues}"))
    if entry.time:
        marks.append(month_term(entry.time[:4], entry.time[5:7]))
    if kind is not FileKind.DAILY:
        marks.append(LASTING)
    # A lead-in is the first half of the sentence that its list items end.
    said = terms_of(f"{entry.lead_in} {cues}")
    return own.count(" ") + 1, f" {own} {said} {AROUND} {' '.join(marks)} "


# The days and months that a query names, to be compared with stamps.

_MONTHS = (
    "january february march april may june july august september october november december"
).split()
_MONTH = "|".join([*_MONTHS, *(name[:3] for name in _MONTHS)])
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>\d{4}))"
_FORMS = (
    r"\b(?P<year>\d{4})[-/](?P<month>\d\d)(?:[-/](?P<day>\d\d))?(?!\d)",
    r"(?:(?P<year>\d{4})[年년] ?)?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日일])?",
    rf"\b{_DAY} (?:of )?(?P<month>{_MONTH})\b{_YEAR}?",
    rf"\b(?P<month>{_MONTH}) {_DAY}\b{_YEAR}?",
    rf"\b(?P<month>{_MONTH}){_YEAR}\b",
    rf"\b(?:in|of|during|last) (?P<month>{_MONTH})\b",
)
# Work is often written down a few days after it was done.
_DAYS_LATER = 7


class Period(NamedTuple):
    """A day or a month that a query names, to be compared with stamps."""

    year: int | None
    month: int
    day: int | None

    def nearness(self, time: str) -> float:
        """1 for a stamp inside the period, less for one close to it, otherwise 0."""
        try:
            written = date.fromisoformat(time[:10])
            start = date(self.year or written.year, self.month, self.day or 1)
        except ValueError:
            return 0.0
        days = (written - start).days
        if days == 0 or (not self.day and written.replace(day=1) == start):
            return 1.0
        return 0.5 if -1 <= days <= _DAYS_LATER + (0 if self.day else 30) else 0.0


def periods_in(text: str) -> tuple[Period, ...]:
    text, found = text.lower(), []
    for form in _FORMS:
        for match in re.finditer(form, text):
            year, month, day = map(match.groupdict().get, ("year", "month", "day"))
            found.append(Period(_number(year), _number(month) or 0, _number(day)))
        text = re.sub(form, " ", text)
    return tuple(period for period in found if 1 <= period.month <= 12)[:4]


def _number(word: str | None) -> int | None:
    if word is None:
        return None
    return int(word) if word.isdigit() else [name[:3] for name in _MONTHS].index(word[:3]) + 1


# A query, read as weighted terms and the dates that it names.

_MAX_QUERY_CHARACTERS = 2000
_MAX_TERMS = 48
# A word in hiragana, such as ひらがな, cannot be told from an ending, nor a Korean verb for certain
# from a noun. So they count a little.
_GUESS_WEIGHT = 0.15
_GUESS = regex(f"[\u3041-\u309f]{{2}}|{VERB_MARK}\\w+")
_CODE = regex(r"(?!v)[a-z]\d\d?[a-z]?")
"""`v2` is none: it may stand for "version 2"."""
_PUNCTUATION = regex(r"[!-/:-@\[-`{-~]+")
_JOINED = regex(r"\w+/\w+")
_WORD_START = regex(r"[^\W\d]{3,}|[a-z]{3,}[0-9]+|[0-9a-f]{7,}")


class SearchQuery(NamedTuple):
    text: str
    weights: Mapping[str, float]
    """By term. Empty for bare punctuation, which is looked for as typed: `#!` is in `#!/bin/sh`."""
    periods: tuple[Period, ...] = ()
    synonyms: Mapping[tuple[str, ...], Sequence[Wording]] = {}
    """The thesaurus's other wordings, by the terms of the query that they may stand for."""
    doubtful: Mapping[str, str] = {}
    """The words that may have a typing mistake, by their term."""

    @classmethod
    def parse(cls, text: str) -> SearchQuery:
        """Nothing in a query is syntax. Quotes, `*`, `NOT` and brackets are text like any other."""
        typed = text.strip()[:_MAX_QUERY_CHARACTERS].encode(errors="replace").decode()
        text = normal(typed)
        found = list(tokens(text))
        if not found or _PUNCTUATION.fullmatch(text):
            return cls(typed, {})
        pieces = _pieces_of_codes(found)
        telling = [token for token in found if not (token.filler or token in pieces)]
        weights = {token.term: 1.0 for token in telling or found}
        for token in found:
            if _GUESS.fullmatch(token.term):
                weights.setdefault(token.term, _GUESS_WEIGHT)
        kept = dict(sorted(weights.items(), key=lambda item: -item[1])[:_MAX_TERMS])
        words = {token.term: text[token.start : token.end] for token in telling}
        doubtful = {t: word for t, word in words.items() if t in kept and may_be_mistyped(word)}
        return cls(text, kept, periods_in(text), dict(_synonyms(text, found, kept)), doubtful)


def _pieces_of_codes(found: Sequence[Token]) -> set[Token]:
    """The letters and digits of `k8s` or `S3`, which alone would match any `8` or `3`."""
    codes = [token for token in found if _CODE.fullmatch(token.term)]
    return {t for c in codes for t in found if c.start <= t.start and t.end <= c.end and t != c}


def _synonyms(
    text: str, found: Sequence[Token], weights: Mapping[str, float]
) -> Iterator[tuple[tuple[str, ...], list[Wording]]]:
    for one in mentions(text, found):
        others = dict.fromkeys(other for meaning in one.meanings for other in meaning)
        if terms := tuple(term for term in one.said.terms if term in weights):
            yield terms, [other for other in others if not set(other.terms) <= weights.keys()]


def may_begin_a_word(term: str) -> bool:
    """Whether longer terms that start with this one match too: `postgres`, `utf8`, a short hash."""
    return bool(_WORD_START.fullmatch(term))


def needle_of(term: str) -> str:
    """A substring of any lower-case text with this term. A stem's last `e` or `i` may not be in it."""
    if _JOINED.fullmatch(term):
        return max(term.split("/"), key=len)
    return term[:-1] if len(term) > 3 and term[-1] in "ei" else term


# Scoring candidates: BM25, with a little from neighbours, labels, dates and embeddings.

NEIGHBOURS = {-1: 0.6, 1: 0.6, -2: 0.4, 2: 0.4}
"""An entry borrows a term that it lacks from a neighbour: the weight, by the neighbour's distance."""

# BM25's parameters. Entries are short, and a longer one mostly says more, so both are low.
_K1 = 0.9
_B = 0.3
_INDIRECT_WEIGHT = 0.5
"""For a term that only begins a longer word, or stands in a heading or a note's name."""
_SYNONYM_WEIGHT = 0.5
"""For another wording from the thesaurus, in an entry that lacks the query's own."""
_LABEL_BOOST = 0.25
"""For an entry that opens with a query word as its subject, as in `auth: …`."""
_DATE_BOOST = 1.0
"""For an entry that was written on a date which the query names."""
_SIMILARITY_WEIGHT = 1.5
"""For the embeddings' cosine, beside a score for words that is at most 1."""
_NEIGHBOUR_SIMILARITY_WEIGHT = 0.3
_MIN_SIMILARITY = 0.2
"""The cosine from which an entry matches by meaning alone."""


@dataclass(eq=False, slots=True)
class Candidate:
    """An entry's row in an index, with what scoring needs and without its text."""

    scope: Scope
    key: int
    terms: str
    length: int
    time: str | None
    id: str
    file: str
    line: int
    neighbours: dict[int, Candidate] = field(default_factory=dict)
    similarity: float | None = None


@dataclass
class Statistics:
    """Counts over both stores together, so that their scores can be compared."""

    entries: int = 0
    length: int = 0
    frequencies: dict[str, int] = field(default_factory=dict)

    def add(self, entries: int, length: int, frequencies: Mapping[str, int]) -> None:
        self.entries += entries
        self.length += length
        for term, count in frequencies.items():
            self.frequencies[term] = self.frequencies.get(term, 0) + count

    def rarity(self, term: str) -> float:
        count = min(self.frequencies.get(term, 0), self.entries)
        return math.log(1 + (self.entries - count + 0.5) / (count + 0.5))


class Ranked(NamedTuple):
    candidate: Candidate
    score: float


def rank(
    query: SearchQuery, candidates: Sequence[Candidate], statistics: Statistics
) -> list[Ranked]:
    """The candidates that match, best first. Standing beside a match only raises one that does."""
    own = _bm25(query, candidates, statistics)
    words = _with_neighbours(own)
    best = max(words.values(), default=0.0) or 1.0
    closest = max((c.similarity for c in candidates if c.similarity is not None), default=0.0)
    labels = [f" {label_term(term)} " for term in query.weights]
    ranked = []
    for candidate, score in words.items():
        share, similarity = score / best, candidate.similarity
        if own[candidate]:
            # An entry without a vector is taken to be as close as its words suggest.
            meaning = closest * share if similarity is None else _similarity_in_context(candidate)
            score = share + _SIMILARITY_WEIGHT * max(0.0, meaning)
        elif similarity is not None and similarity >= _MIN_SIMILARITY:
            score = _SIMILARITY_WEIGHT * similarity
        else:
            continue
        boost = _LABEL_BOOST * any(map(candidate.terms.__contains__, labels))
        if query.periods and candidate.time:
            boost += _DATE_BOOST * max(period.nearness(candidate.time) for period in query.periods)
        ranked.append(Ranked(candidate, score * (1 + boost)))
    return sorted(ranked, key=lambda hit: (hit.score, hit.candidate.time or ""), reverse=True)


def _bm25(
    query: SearchQuery, candidates: Sequence[Candidate], statistics: Statistics
) -> dict[Candidate, dict[str, float]]:
    """Each candidate's score for each term that it has."""
    if not query.weights:  # Bare punctuation counts less inside a longer sign: `==` in `===`.
        whole = f" {query.text} "
        return {c: {whole: 1.0 if whole in c.terms else _INDIRECT_WEIGHT} for c in candidates}
    average = max(1.0, statistics.length / max(1, statistics.entries))
    wanted = [
        (f" {t} ", f" {t}" if may_begin_a_word(t) else f" {t} ", weight * statistics.rarity(t))
        for t, weight in query.weights.items()
    ]
    # A synonym is worth no more than the word that it stands for, however rare it is.
    synonyms = [
        (own, other, min(max(map(statistics.rarity, terms)) for terms in (own, other.terms)))
        for own, others in query.synonyms.items()
        for other in others
        if all(map(statistics.frequencies.get, other.terms))
    ]
    found = {}
    for candidate in candidates:
        terms, scores = candidate.terms, {}
        damping = _K1 * (1 - _B + _B * candidate.length / average)
        for term, start, weight in wanted:
            if start in terms:
                count = terms.count(term, 0, terms.index(AROUND))
                share = count / (count + damping) if count else _INDIRECT_WEIGHT / (1 + damping)
                scores[term] = weight * share
        for own, other, rarity in synonyms:
            if other.place_in(terms) >= 0 and not all(f" {term} " in scores for term in own):
                key, score = f" {own[0]} ", _SYNONYM_WEIGHT * rarity / (1 + damping)
                scores[key] = max(score, scores.get(key, 0.0))
        found[candidate] = scores
    return found


def _with_neighbours(own: Mapping[Candidate, dict[str, float]]) -> dict[Candidate, float]:
    """Each total score, with terms borrowed from neighbours. That never beats having them all."""
    every = len({term for scores in own.values() for term in scores})
    complete = [sum(scores.values()) for scores in own.values() if len(scores) == every]
    ceiling = 0.99 * min(complete, default=math.inf)
    totals = {}
    for candidate, scores in own.items():
        borrowed: dict[str, float] = {}
        for place, neighbour in candidate.neighbours.items():
            for term, score in own.get(neighbour, {}).items():
                if term not in scores:
                    borrowed[term] = max(borrowed.get(term, 0.0), score * NEIGHBOURS[place])
        total = sum(scores.values())
        totals[candidate] = max(total, min(total + sum(borrowed.values()), ceiling))
    return totals


def _similarity_in_context(candidate: Candidate) -> float:
    adjacent = [other for place, other in candidate.neighbours.items() if abs(place) == 1]
    beside = max((other.similarity or 0.0 for other in adjacent), default=None)
    own = candidate.similarity or 0.0
    # An entry that stands alone is its own context, or every fact would lose to the logs.
    return own + _NEIGHBOUR_SIMILARITY_WEIGHT * (own if beside is None else beside)


# Which characters of a text match a query, and which passage matches best.

_MAX_HIGHLIGHTED_CHARACTERS = 50_000
_PLACE_LINE = 200
# A character with those that normalising joins to it: accents, Hangul jamo, voicing marks.
_CLUSTER = regex("(?s).[\u0300-\u036f\u1160-\u11ff\u3099\u309a\uff9e\uff9f]*")
_OPENING, _SPACE = regex(r"\n|[.?!]\s|。"), regex(r"\s")
_parse = lru_cache(maxsize=4)(SearchQuery.parse)


def match_spans(text: str, query: str) -> list[tuple[int, int]]:
    """The ranges to highlight, in order and apart. Only the first 50,000 characters are read."""
    parsed = _parse(query)
    plain, starts, ends = _with_places(text[:_MAX_HIGHLIGHTED_CHARACTERS])
    if parsed.weights:
        beginnings, words = tuple(filter(may_begin_a_word, parsed.weights)), list(tokens(plain))
        wanted = _terms_that_match(parsed, [word.term for word in words])
        found = [
            (word.start, word.end)
            for word in words
            if word.term in wanted or word.term.startswith(beginnings)
        ]
    else:
        found = [m.span() for m in re.finditer(re.escape(normal(parsed.text)), plain) if m[0]]
    merged: list[tuple[int, int]] = []
    for start, end in sorted((starts[start], ends[end - 1]) for start, end in found):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _terms_that_match(query: SearchQuery, terms: Sequence[str]) -> set[str]:
    """The query's terms, and those of a text that stand in for one that the text lacks."""
    wanted, present, line = set(query.weights), set(terms), f" {' '.join(terms)} "
    for own, others in query.synonyms.items():
        if not present.issuperset(own):
            wanted.update(t for other in others if other.place_in(line) >= 0 for t in other.terms)
    for term in query.doubtful.keys() - present:
        wanted.update(one_typo_from(query.doubtful[term], present).values())
    return wanted


def matching_passage(text: str, query: str, width: int = 400) -> str:
    """A short text whole. Of a longer one, about `width` characters with most of the query's words.

    Above them stand the headings, lead-ins or table header that the cut would have taken from them.
    Mask credentials first: one that the cut goes through can no longer be recognised.
    """
    if len(text) <= width:
        return text
    parsed = _parse(query)
    needles = [needle_of(term) for term in parsed.weights or [parsed.text]]

    def words_from(at: int) -> int:
        return sum(map(text[at : at + _MAX_HIGHLIGHTED_CHARACTERS].lower().__contains__, needles))

    offset = max(range(0, len(text), _MAX_HIGHLIGHTED_CHARACTERS - 1000), key=words_from)
    spans = [(offset + a, offset + b) for a, b in match_spans(text[offset:], query)[:1000]]
    words = [text[a:b].casefold() for a, b in spans]
    starts, room = [start for start, _ in spans], width * 3 // 4
    shown = [len(set(words[n : bisect_left(starts, at + room)])) for n, at in enumerate(starts)]
    first = starts[shown.index(max(shown))] if spans else 0
    earliest = max(0, min(first - width // 4, len(text) - width))
    opening = _OPENING.search(text, earliest, first) or _SPACE.search(text, earliest, first)
    start = opening.end() if opening and earliest else earliest
    end = start + width
    if end < len(text):
        end = max(*(text.rfind(gap, end - width // 5, end) for gap in " \n"), 0) or end
    shown_text = text[start:end].strip()
    place = _place_at(text, text.index(shown_text, start)) if start else ""
    return f"{place}{'…' if start else ''}{shown_text}{'…' if end < len(text) else ''}"


def _place_at(text: str, at: int) -> str:
    data, offset = text.encode(errors="replace"), len(text[:at].encode(errors="replace"))
    above = "\n".join(lines_above(Layout(data, 0, len(data)), offset)).splitlines()
    return "".join(f"{excerpt(line, _PLACE_LINE)}\n" for line in above)


def _with_places(text: str) -> tuple[str, Sequence[int], Sequence[int]]:
    """The normal text, and where each of its characters starts and ends in the original."""
    if unicodedata.is_normalized("NFKC", text):
        return text, range(len(text)), range(1, len(text) + 1)
    places = [(c, *m.span()) for m in _CLUSTER.finditer(text) for c in normal(m[0])]
    characters, starts, ends = zip(*places, strict=True)
    return "".join(characters), starts, ends
