"""Reading an index: the entries that are worth scoring for a query, and those that were chosen."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import accumulate, combinations
from typing import TYPE_CHECKING, Any

from glmem.recall.index.entry_terms import BRIEF, LASTING, PATH, month_term, type_term
from glmem.recall.index.file_update import name_of, read_details
from glmem.recall.index.store_index import Index
from glmem.recall.query import Query, may_begin_a_word
from glmem.recall.ranking import NEIGHBOURS, Candidate, Statistics
from glmem.store.format.parsing import tell_twins_apart
from glmem.store.journal.database import Connection
from glmem.store.model import HUMAN_TAG, UNKNOWN_TAG, Entry, EntryType

if TYPE_CHECKING:
    from glmem.recall.semantic.vectors import Similarities

_SCORED = 2000
"""How many matches FTS5 scores in one pass."""
_SAMPLE = 400
"""Of the entries that have the same common words, how many of the newest are compared."""
_COMBINED = 5
"""Of how many common words every combination may be tried."""
_LONGER_WORDS = 6
_CACHED_TERMS = 5000
_SITTING_SECONDS = 3600
_uses = itertools.count(1)
_BESIDE = "SELECT key FROM sources WHERE file = s.file AND line {} s.line ORDER BY line {} LIMIT 1 OFFSET {}"
_PLACES = "".join(
    ", (" + _BESIDE.format(*(("<", "DESC") if place < 0 else (">", "ASC")), abs(place) - 1) + ")"
    for place in NEIGHBOURS
)


class Reader:
    """One search's view of one index, inside a transaction."""

    def __init__(
        self, index: Index, db: Connection, type: EntryType | None, near: Similarities | None
    ) -> None:
        self.index, self.near, self._connection, self._type = index, near, db, type
        self._behind = set(index.pending)
        self.used_at = 0

    @property
    def _db(self) -> Connection:
        """Notes each use, by which a failure is traced to one of two indexes."""
        self.used_at = next(_uses)
        return self._connection

    def size(self) -> tuple[int, int]:
        """How many entries there are, and how many terms in all."""
        entries, length = self._db.execute("SELECT entries, length FROM about").fetchone()
        return entries, length

    def frequency(self, term: str) -> int:
        """How many entries have this very term."""
        cache = self.index.vocabulary.frequencies
        if term not in cache:
            if len(cache) > _CACHED_TERMS:
                cache.clear()
            sql = "SELECT doc FROM vocabulary WHERE term = ?"
            cache[term] = sum(self._keys(sql, term)) if self._may_have(term) else 0
        return cache[term]

    def _may_have(self, term: str) -> bool:
        """A file can be named in dozens of ways, and one look at their first folder rules most out."""
        if not term.startswith(PATH) or (end := term.find("/", len(PATH))) < 0:
            return True
        cache, start = self.index.vocabulary.frequencies, term[: end + 1]
        if start not in cache:
            cache[start] = self.count_beginning(start, at_most=1)
        return bool(cache[start])

    def count_beginning(self, start: str, at_most: int = 40) -> int:
        """How many entries have the first terms that begin so."""
        sql = "SELECT doc FROM vocabulary WHERE term >= ? AND term <= ? LIMIT ?"
        return sum(self._keys(sql, start, start + "\U0010ffff", at_most))

    def having(self, term: str, count: int) -> list[int]:
        return self._newest(f'"{term}"', count)

    def keys_of(self, ids: Collection[str]) -> list[int]:
        marks = ",".join("?" for _ in ids)
        return self._keys(f"SELECT key FROM memories WHERE id IN ({marks})", *ids)

    def rows(self, keys: Iterable[int]) -> list[Candidate]:
        return [candidate for candidate, _, _ in self._rows(keys)]

    def _rows(self, keys: Iterable[int]) -> Iterator[tuple[Candidate, str | None, str | None]]:
        """Each with its session and type. What the index has of a changed file may be gone from it."""
        rows = self._db.execute(
            "SELECT m.key, terms, length, time, id, name, line, session, type FROM memories m"
            " JOIN sources s USING (key) JOIN files f ON f.key = s.file"
            f" WHERE m.key IN {_listed(keys)}"
        )
        for key, terms, length, time, id, name, line, session, type in rows.fetchall():
            if (file := name_of(name)) not in self._behind:
                found = Candidate(self.index.store.scope, key, terms, length, time, id, file, line)
                found.similarity = self.near.of(key) if self.near else None
                yield found, session, type

    def candidates(self, query: Query, count: int, statistics: Statistics) -> list[Candidate]:
        """The best matches by words and by meaning, with their neighbours."""
        keys = self._matching(query, count, statistics)
        if near := self.near:
            among = self._newest(f'"{type_term(self._type)}"', -1) if self._type else None
            keys += near.nearest(count // 2, among)
        return self._with_neighbours(keys, look_around=bool(query.weights))

    def _matching(self, query: Query, count: int, statistics: Statistics) -> list[int]:
        """The keys of the best matches by FTS5's reckoning. Adds this store to `statistics`."""
        forms = {term: self._forms(term) for term in query.weights}
        frequency = {term: sum(found.values()) for term, found in forms.items() if found}
        entries, length = self.size()
        statistics.add(entries, length, frequency)
        if not query.weights:
            sql = (
                "SELECT key FROM memories WHERE instr(text, ?) AND (type = ? OR ?)"
                " ORDER BY key DESC LIMIT ?"
            )
            return self._keys(sql, query.text, self._type, not self._type, count)
        by_rarity = sorted(frequency, key=frequency.__getitem__)
        matches = {term: _any(f'"{form}"' for form in forms[term]) for term in by_rarity}
        totals = zip(by_rarity, accumulate(map(frequency.__getitem__, by_rarity)), strict=True)
        rare = [matches[term] for term, total in totals if min(total, entries) <= _SCORED]
        keys = self._best(_any(rare), count) if rare else []
        if len(rare) < len(matches):
            # The entries of the very rarest words are all among `keys` already.
            worth = {
                matches[term]: query.weights[term] * math.log(1 + entries / frequency[term])
                for term in by_rarity
                if frequency[term] > count // 2
            }
            keys += self._with_most_of(worth, count)
        months = [f'"{month_term(p.year, p.month)}"' for p in query.periods if p.year]
        if months and matches:
            keys += self._best(f"{_any(months)} AND {_any(matches.values())}", count // 2)
        return keys

    def _with_most_of(self, worth: Mapping[str, float], count: int) -> list[int]:
        """Scoring every match would take too long, so the best sets of words are tried first."""
        words = sorted(worth, key=worth.__getitem__, reverse=True)
        chosen = words[:_COMBINED]
        sets = [some for n in range(len(chosen)) for some in combinations(chosen, n + 1)]
        sets += [tuple(words[: n + 1]) for n in range(_COMBINED, min(len(words), 2 * _COMBINED))]
        sets.sort(key=lambda some: sum(map(worth.__getitem__, some)), reverse=True)
        found: set[int] = set()
        for some in sets:
            found.update(self._with_all(" AND ".join(some), count))
            if len(found) >= count:
                break
        return list(found)

    def _with_all(self, every: str, count: int) -> list[int]:
        """Of entries with the same words the shortest score best. `bm25` would count every match."""
        keys = self._newest(every, sample := max(_SAMPLE, count))
        newest = keys[: count // 2]
        if len(keys) == sample:
            newest += self._newest(f'{every} AND "{LASTING}"', count // 2)
            keys += self._newest(f'{every} AND "{BRIEF}"', sample)
        sql = f"SELECT key FROM memories WHERE key IN {_listed(keys)} ORDER BY length, key DESC LIMIT ?"
        return newest + self._keys(sql, count)

    def _forms(self, term: str) -> dict[str, int]:
        """The indexed terms that match this one, and how many entries have each."""
        cache = self.index.vocabulary.forms
        if term not in cache:
            if len(cache) > _CACHED_TERMS:
                cache.clear()
            found = {term: count} if (count := self.frequency(term)) else {}
            if may_begin_a_word(term):
                sql = "SELECT term, doc FROM vocabulary WHERE term >= ? AND term <= ? LIMIT 40"
                # The `/` of joined words sorts before digits, and those before letters.
                first = term + ("a" if term.isalpha() else "0")
                rows = self._db.execute(sql, (first, term + "\U0010ffff"))
                longer = sorted((row for row in rows if "/" not in row[0]), key=lambda r: -r[1])
                found.update(longer[:_LONGER_WORDS])
            cache[term] = found
        return cache[term]

    def _best(self, match: str, count: int) -> list[int]:
        sql = (
            "SELECT rowid FROM (SELECT rowid, bm25(words) AS score FROM words WHERE words MATCH ?"
            " ORDER BY rowid DESC LIMIT ?) ORDER BY score, rowid DESC LIMIT ?"
        )
        return self._keys(sql, self._typed(match), _SCORED, count)

    def _newest(self, match: str, count: int) -> list[int]:
        """The keys of matches, newest first. Thousands come sooner as one text than as rows."""
        sql = (
            "SELECT group_concat(rowid) FROM"
            " (SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?)"
        )
        (keys,) = self._db.execute(sql, (self._typed(match), count)).fetchone()
        return sorted(json.loads(f"[{keys or ''}]"), reverse=True)

    def _typed(self, match: str) -> str:
        return f'{match} AND "{type_term(self._type)}"' if self._type else match

    def _keys(self, sql: str, *arguments: object) -> list[int]:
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
        entry = Entry(id, self.index.store.scope, name_of(name), line, text, time, tag, *marks)
        sql = "SELECT count(*) FROM memories JOIN sources USING (key) WHERE id = ? AND line > ?"
        (twins_below,) = self._db.execute(sql, (id, line)).fetchone()
        return list(tell_twins_apart([entry] * (twins_below + 1)))[-1]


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
