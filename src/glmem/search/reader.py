"""Reading an index: the entries that are worth scoring for a query, and those that were chosen."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from glmem.review.overruled import Overrulings, terms_in
from glmem.search.index import Index, name_of, read_details
from glmem.search.ranking import (
    NEIGHBOURS,
    Candidate,
    SearchQuery,
    Statistics,
    entry_terms,
    may_begin_a_word,
    month_term,
    rank,
    type_term,
)
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.model import HUMAN_TAG, UNKNOWN_TAG, Entry, EntryType
from glmem.text.patterns import regex
from glmem.text.thesaurus import one_typo_from

if TYPE_CHECKING:
    from glmem.search.vectors import Similarities


_MAX_LONGER_WORDS = 6
"""A query word also matches this many longer words that begin with it, the commonest first."""
_SITTING_SECONDS = 3600
"""Entries without a session id are neighbours only if they were written this close together."""
_INFLECTION = regex("(?:e?s|ed|ing)$")
_uses = itertools.count(1)
_SOURCES = "sources s JOIN files f ON f.key = s.file"
_IMPORTANCE = "f.importance DESC, f.name DESC, s.line DESC"
"""Breaks ties, so that an answer does not depend on the order in which files were indexed."""
_BESIDE = "SELECT key FROM sources WHERE file = s.file AND line {} s.line ORDER BY line {} LIMIT 1 OFFSET {}"
_PLACES = "".join(
    ", (" + _BESIDE.format(*(("<", "DESC") if place < 0 else (">", "ASC")), abs(place) - 1) + ")"
    for place in NEIGHBOURS
)


class IndexReader:
    """One search's view of one index, inside a transaction."""

    def __init__(
        self, index: Index, db: Connection, type: EntryType | None, near: Similarities | None
    ) -> None:
        self.index, self.near, self._connection, self._type = index, near, db, type
        self._outdated = index.outdated_files
        self._frequencies: dict[str, int] = {}
        self.used_at = 0

    @property
    def _db(self) -> Connection:
        """The connection. `used_at` tells which of the two indexes a later SQLite error came from."""
        self.used_at = next(_uses)
        return self._connection

    def size(self) -> tuple[int, int]:
        """How many entries there are, and how many terms in all."""
        entries, length = self._db.execute("SELECT entries, length FROM about").fetchone()
        return entries, length

    def frequency(self, term: str) -> int:
        """How many entries have this very term."""
        if term not in self._frequencies:
            sql = "SELECT doc FROM vocabulary WHERE term = ?"
            self._frequencies[term] = sum(self._numbers(sql, term))
        return self._frequencies[term]

    def count_beginning(self, start: str) -> int:
        """How many entries have a term that begins with `start`, over the first 40 such terms."""
        sql = "SELECT doc FROM vocabulary WHERE term >= ? AND term <= ? LIMIT 40"
        return sum(self._numbers(sql, start, start + "\U0010ffff"))

    def spelt_like(self, word: str) -> Counter[str]:
        """The terms of the words that are a typing mistake from this one, with their entries' counts.

        Only terms that begin with its first or second letter are read, which is a tenth of them.
        """
        sql, terms = "SELECT term FROM vocabulary WHERE term >= ? AND term <= ?", set[str]()
        for first in set(word[:2].lower()):
            terms.update(term for (term,) in self._db.execute(sql, (first, f"{first}~")))
        # The text must have the spelling too: "uptimately" is no word, but gives the term of "uptime".
        sql = (
            "SELECT count(*) FROM words JOIN memories m ON m.key = words.rowid"
            " WHERE words MATCH ? AND instr(lower(text || details), ?)"
        )
        counts = Counter[str]()
        for spelling, term in one_typo_from(word, terms).items():
            counts[term] += sum(self._numbers(sql, f'"{term}"', _INFLECTION.sub("", spelling)))
        return +counts

    def having(self, term: str) -> list[int]:
        """The keys of the entries that have this term."""
        return self._numbers("SELECT rowid FROM words WHERE words MATCH ?", f'"{term}"')

    def most_important(self, keys: Iterable[int], count: int) -> list[int]:
        """The first `count` of these entries: long-term memory, notes, then logs, the last first."""
        sql = f"SELECT s.key FROM {_SOURCES} WHERE s.key IN {_listed(keys)} ORDER BY {_IMPORTANCE} LIMIT ?"
        return self._numbers(sql, count)

    def keys_of(self, ids: Collection[str]) -> list[int]:
        marks = ",".join("?" for _ in ids)
        return self._numbers(f"SELECT key FROM memories WHERE id IN ({marks})", *ids)

    def rows(self, keys: Iterable[int]) -> list[Candidate]:
        return [candidate for candidate, _, _ in self._rows(keys)]

    def _rows(self, keys: Iterable[int]) -> Iterator[tuple[Candidate, str | None, str | None]]:
        """Each candidate with its session and type, leaving out those of outdated files."""
        rows = self._db.execute(
            "SELECT m.key, terms, length, time, id, name, line, session, type FROM memories m"
            " JOIN sources s USING (key) JOIN files f ON f.key = s.file"
            f" WHERE m.key IN {_listed(keys)}"
        )
        for key, terms, length, time, id, name, line, session, type in rows.fetchall():
            if (file := name_of(name)) not in self._outdated:
                found = Candidate(self.index.store.scope, key, terms, length, time, id, file, line)
                found.similarity = self.near.of(key) if self.near else None
                yield found, session, type

    def candidates(self, query: SearchQuery, count: int, statistics: Statistics) -> list[Candidate]:
        """The best matches by words and by meaning, with their neighbours."""
        keys = self._matching(query, count, statistics)
        if near := self.near:
            among = self.having(type_term(self._type)) if self._type else None
            keys += near.nearest(count // 2, among)
        return self._with_neighbours(keys, look_around=bool(query.weights))

    def _matching(self, query: SearchQuery, count: int, statistics: Statistics) -> list[int]:
        """The keys of the best matches by FTS5's own BM25. Adds this store to `statistics`."""
        forms = {term: self.forms(term) for term in query.weights}
        frequency = {term: sum(found.values()) for term, found in forms.items() if found}
        others = [one.terms for some in query.synonyms.values() for one in some]
        others = [terms for terms in others if all(map(self.frequency, terms))]
        of_others = {term: self.frequency(term) for terms in others for term in terms}
        statistics.add(*self.size(), of_others | frequency)
        if not query.weights:
            sql = (
                f"SELECT s.key FROM {_SOURCES} JOIN memories m ON m.key = s.key"
                f" WHERE instr(text, ?) AND (type = ? OR ?) ORDER BY {_IMPORTANCE} LIMIT ?"
            )
            return self._numbers(sql, query.text, self._type, not self._type, count)
        # Synonyms are asked for apart, since FTS5 would let them crowd out the words themselves.
        synonyms = _any(" ".join(f'"{term}"' for term in terms) for terms in others)
        keys = self._best(synonyms, count // 2) if others else []
        if not frequency:
            return keys
        words = _any(f'"{form}"' for term in frequency for form in forms[term])
        keys += self._best(words, count)
        if months := [f'"{month_term(p.year, p.month)}"' for p in query.periods if p.year]:
            keys += self._best(f"{_any(months)} AND {words}", count // 2)
        return keys

    def forms(self, term: str) -> dict[str, int]:
        """The indexed terms that match this one, and how many entries have each."""
        found = {term: count} if (count := self.frequency(term)) else {}
        if may_begin_a_word(term):
            sql = "SELECT term, doc FROM vocabulary WHERE term >= ? AND term <= ? LIMIT 40"
            # The `/` of joined words sorts before digits, and those before letters.
            first = term + ("a" if term.isalpha() else "0")
            rows = self._db.execute(sql, (first, term + "\U0010ffff"))
            longer = sorted((row for row in rows if "/" not in row[0]), key=lambda r: -r[1])
            found.update(longer[:_MAX_LONGER_WORDS])
        return found

    def _best(self, match: str, count: int) -> list[int]:
        sql = (
            f"SELECT s.key FROM words CROSS JOIN {_SOURCES} WHERE words MATCH ? AND s.key = words.rowid"
            f" ORDER BY bm25(words), {_IMPORTANCE} LIMIT ?"
        )
        return self._numbers(sql, self._typed(match), count)

    def _typed(self, match: str) -> str:
        return f'{match} AND "{type_term(self._type)}"' if self._type else match

    def _numbers(self, sql: str, *arguments: object) -> list[int]:
        return [key for (key,) in self._db.execute(sql, arguments)]

    def _with_neighbours(self, keys: Iterable[int], *, look_around: bool) -> list[Candidate]:
        """These entries, and those that the same session wrote just before and after them."""
        sql = f"SELECT key{_PLACES if look_around else ''} FROM sources s WHERE key IN {_listed(keys)}"
        places = self._db.execute(sql).fetchall()
        rows = list(self._rows(key for row in places for key in row if key))
        found = {candidate.key: candidate for candidate, _, _ in rows}
        sessions = {candidate.key: session for candidate, session, _ in rows}
        for key, *others in (row for row in places if row[0] in found):
            one, session = found[key], sessions[key]
            for place, other in zip(NEIGHBOURS, others, strict=False):
                if not session or sessions.get(other) != session:
                    continue
                if session not in (HUMAN_TAG, UNKNOWN_TAG) or _in_one_sitting(one, found[other]):
                    one.neighbours[place], found[other].neighbours[-place] = found[other], one
        return [candidate for candidate, _, type in rows if self._type in (None, type)]

    def entry(self, key: int) -> Entry:
        id, name, line, text, time, tag, type, pinned, details = self._db.execute(
            "SELECT id, name, line, text, time, tag, type, pinned, details FROM memories m"
            " JOIN sources s USING (key) JOIN files f ON f.key = s.file WHERE m.key = ?",
            (key,),
        ).fetchone()
        marks: list[Any] = [type and EntryType(type), bool(pinned), *read_details(details)]
        return Entry(id, self.index.store.scope, name_of(name), line, text, time, tag, *marks)


def _meant_by(readers: Iterable[IndexReader], word: str) -> str | None:
    """The commonest term that is one typing mistake away from a word."""
    counts = sum((reader.spelt_like(word) for reader in readers), Counter[str]())
    return max(sorted(counts), key=counts.__getitem__, default=None)


def _in_one_sitting(one: Candidate, other: Candidate) -> bool:
    """People, and agents that gave no session id, have one tag for all their sessions."""
    try:
        gap = datetime.fromisoformat(one.time or "") - datetime.fromisoformat(other.time or "")
    except ValueError:
        return False
    return abs(gap.total_seconds()) <= _SITTING_SECONDS


def _any(matches: Iterable[str]) -> str:
    return f"({' OR '.join(matches)})"


def _listed(keys: Iterable[int]) -> str:
    return f"({','.join(map(str, set(keys)))})"


# What a search asks for, and the hits that answer it.

_MIN_CANDIDATES = 50
_CHECKED_FOR_CORRECTIONS = 100
"""As many hits as an agent can ask for."""
_INCOMPLETE = "The search index is still being built, so some matches may be missing."


class Hit(NamedTuple):
    entry: Entry
    score: float
    later: Entry | None = None
    """The entry that overrules this one. It is an earlier hit."""


class Results(NamedTuple):
    hits: list[Hit]
    complete: bool = True

    @property
    def note(self) -> str:
        return "" if self.complete else _INCOMPLETE

    def with_corrections(self, pool: Pool) -> Results:
        """Put what overrules a hit before it, so that no limit keeps only the outdated entry."""
        hits: dict[Entry, Hit] = {}
        for hit in self.hits:
            is_checked = len(hits) < _CHECKED_FOR_CORRECTIONS
            for entry, later in (
                pool.with_corrections(hit.entry) if is_checked else [(hit.entry, None)]
            ):
                hits.setdefault(entry, hit._replace(entry=entry, later=later))
        return self._replace(hits=list(hits.values()))


class Request(NamedTuple):
    query: SearchQuery
    limit: int
    type: EntryType | None

    def answer(self, readers: Sequence[IndexReader]) -> Results:
        query, statistics = self._without_typos(readers), Statistics()
        count = max(_MIN_CANDIDATES, self.limit * 2)
        found = [one for reader in readers for one in reader.candidates(query, count, statistics)]
        by_scope = {reader.index.store.scope: reader for reader in readers}
        hits = [
            Hit(by_scope[one.scope].entry(one.key), score)
            for one, score in rank(query, found, statistics)[: self.limit]
        ]
        return Results(hits, not any(reader.index.pending for reader in readers))

    def _without_typos(self, readers: Sequence[IndexReader]) -> SearchQuery:
        """The query, where a long word that no entry has gives way to the one that was meant."""
        meant = {
            term: _meant_by(readers, word)
            for term, word in self.query.doubtful.items()
            if not any(reader.forms(term) for reader in readers)
        }
        weights = {meant.get(term) or term: weight for term, weight in self.query.weights.items()}
        return self.query._replace(weights=weights)


def rank_entries(query: SearchQuery, entries: Sequence[Entry]) -> list[Entry]:
    """The entries that match a word of the query, best first, for a caller that may not write."""
    candidates, statistics = [], Statistics()
    for key, entry in enumerate(entries):
        length, terms = entry_terms(entry)
        place = (entry.id, entry.file, entry.line)
        candidates.append(Candidate(entry.scope, key, terms, length, entry.time, *place))
        statistics.add(1, length, dict.fromkeys(terms.split(), 1))
    ranked = rank(query, candidates, statistics) if query.weights else []
    return [entries[hit.candidate.key] for hit in ranked]


# The entries that automatic recall chooses from: those of one or both stores' indexes.

_MAX_POSTINGS = 4000
"""Candidates come from the rarest terms, up to this many entries. A common word says little."""
_MAX_ALIKE = 20
_MAX_ALIKE_POSTINGS = 1000
"""Fewer than for a prompt: a correction repeats the rarer words, and several entries are checked."""


class Pool:
    """Both stores' indexes, read as one. It lives inside their transactions."""

    def __init__(self, readers: Sequence[IndexReader], memory: Memory) -> None:
        self._readers = {reader.index.store.scope: reader for reader in readers}
        self._overrulings = Overrulings.among(memory, ())

    def count(self, terms: Collection[str]) -> Statistics:
        """How many entries there are, and how many have each term."""
        counts = Statistics(frequencies=dict.fromkeys(terms, 0))
        for reader in self._readers.values():
            counts.add(*reader.size(), {term: reader.frequency(term) for term in terms})
        return counts

    def count_beginning(self, start: str) -> int:
        """How many entries have a term that begins with `start`, over the first few dozen terms."""
        return sum(reader.count_beginning(start) for reader in self._readers.values())

    def meant_by(self, word: str) -> str | None:
        return _meant_by(self._readers.values(), word)

    def best(
        self, worth: Mapping[str, float], count: int, least: float = 0, budget: int = _MAX_POSTINGS
    ) -> list[Candidate]:
        """The `count` entries of each store whose terms are worth most, if they may reach `least`."""
        found = []
        for reader in self._readers.values():
            terms = sorted(filter(reader.frequency, worth), key=reader.frequency)
            postings = accumulate(map(reader.frequency, terms))
            rare = terms[: max(1, sum(total <= budget for total in postings))]
            # Any entry may have the common terms as well.
            needed = least - sum(worth[term] for term in terms[len(rare) :])
            totals: defaultdict[int, float] = defaultdict(float)
            for term in rare if sum(map(worth.__getitem__, rare)) >= needed else ():
                for key in reader.having(term):
                    totals[key] += worth[term]
            cutoff = max(needed, min(heapq.nlargest(count, totals.values()), default=0.0))
            keys = [key for key, total in totals.items() if total > cutoff]
            tied = [key for key, total in totals.items() if total == cutoff]
            found += reader.rows([*keys, *reader.most_important(tied, count - len(keys))])
        return _recallable(found)

    def alike(self, entry: Entry) -> list[Entry]:
        """The other entries that share most of an entry's rarer words, the closest first."""
        terms = terms_in(entry)
        counts = self.count(terms).frequencies
        worth = {term: terms[term] / math.log(1 + count) for term, count in counts.items() if count}
        found = self.best(worth, _MAX_ALIKE, budget=_MAX_ALIKE_POSTINGS)
        found.sort(key=lambda one: -sum(worth[t] for t in worth.keys() & one.terms.split()))
        return [self.entry(one) for one in found if one.id != entry.id]

    def with_corrections(self, entry: Entry) -> list[tuple[Entry, Entry | None]]:
        """The entry after all that must be told with it, each with the one that overrules it."""
        later = self._overrulings.over(self.alike(entry)).of(entry)
        return [*(self.with_corrections(later) if later else ()), (entry, later)]

    def closest(self, count: int) -> list[Candidate]:
        """The entries nearest in meaning; none without embeddings."""
        readers = self._readers.values()
        return _recallable(c for r in readers if r.near for c in r.rows(r.near.nearest(count)))

    def with_ids(self, ids: Collection[str]) -> list[Candidate]:
        readers = self._readers.values()
        return _recallable(c for reader in readers for c in reader.rows(reader.keys_of(ids)))

    def usual_similarity(self) -> float:
        """The median similarity: what an unrelated entry scores, which depends on the model."""
        nears = [reader.near for reader in self._readers.values() if reader.near]
        return max(nears, key=len).median() if nears else 0.0

    def entry(self, candidate: Candidate) -> Entry:
        return self._readers[candidate.scope].entry(candidate.key)


def _recallable(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Without slots: a slot is injected whole, or not at all."""
    return [candidate for candidate in candidates if not candidate.file.startswith("slots/")]
