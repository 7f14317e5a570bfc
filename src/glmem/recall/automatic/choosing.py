"""From scores to an answer: what matches, what nearly did, and why."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from glmem.recall.automatic.corrections import correction_of
from glmem.recall.automatic.evidence import Scored, Weigher
from glmem.recall.automatic.matches import MATCH, NEAR_MISS, Lead, Match, Recalled
from glmem.recall.automatic.named_files import Opened, naming
from glmem.recall.automatic.pool import Pool
from glmem.recall.automatic.reading import Passage, passage
from glmem.store.format.markdown import uncommented
from glmem.store.model import Entry

_MATCHES, _NEAR_MISSES, _LEADS = 10, 5, 15
_LEAST_LEAD = 0.25
_CHECKED_FOR_CORRECTIONS = 5
"""Further matches count as near misses, since one of them may have been corrected."""
_MOST_SKIPPED = 100
_CLEARLY = 1.2
"""An error comes unasked and often, so it needs this much more evidence than a prompt."""
_UNRELATED, _MEANING = 0.2, 2.0
"""Each step of similarity past the first figure adds the second to the score."""
_WHY_WORDS, _WHY_CHARACTERS = 4, 40


def for_prompt(passages: Sequence[Passage], skip: Collection[str], pool: Pool) -> Recalled:
    weigher, usual = Weigher(pool, passages), pool.usual_similarity()
    found = {
        (c.scope, c.id, c.line): c
        for c in (*weigher.candidates(2 * _LEADS + _more(skip), _LEAST_LEAD), *pool.closest(10))
    }
    scored = [_with_meaning(weigher.score(candidate), usual) for candidate in found.values()]
    return _choose(pool, scored, skip, _words_or_cue)


def for_error(passages: Sequence[Passage], skip: Collection[str], pool: Pool) -> Recalled:
    weigher = Weigher(pool, passages)
    scored = map(
        weigher.score, weigher.candidates(2 * _MATCHES + _more(skip), NEAR_MISS * _CLEARLY)
    )
    return _choose(
        pool, [s._replace(score=s.score / _CLEARLY) for s in scored], skip, _words_or_cue
    )


def for_files(
    files: list[Opened], leads: Mapping[str, Lead], skip: Collection[str], pool: Pool
) -> Recalled:
    scored = naming(pool, files, leads, _more(skip))
    return _choose(pool, scored, skip, lambda _, names: f"names {names[0]}")


def _more(skip: Collection[str]) -> int:
    """The best candidates may all have been shown."""
    return min(len(skip), _MOST_SKIPPED)


def _with_meaning(scored: Scored, usual: float) -> Scored:
    if scored.candidate.similarity is None:
        return scored
    closeness = (scored.candidate.similarity - usual) / (1 - usual or 1.0)
    return scored._replace(score=scored.score + _MEANING * max(0.0, closeness - _UNRELATED))


def _choose(
    pool: Pool,
    scored: Iterable[Scored],
    skip: Collection[str],
    why: Callable[[Entry, Sequence[str]], str],
) -> Recalled:
    """Of equal scores, long-term memory and notes go before logs, and then the newer."""
    ordered = sorted(scored, key=_order, reverse=True)
    close = [one.candidate for one in ordered if one.score >= NEAR_MISS]
    said = {pool.entry(candidate).placed_text for candidate in close if candidate.id in skip}
    ordered = [one for one in ordered if one.score and one.candidate.id not in skip]
    leading = (one for one in ordered[:_LEADS] if one.score >= _LEAST_LEAD)
    leads = {one.candidate.id: Lead(round(one.score, 3), one.places) for one in leading}
    matches: list[Match] = []
    near: list[Match] = []
    for candidate, score, words, _ in ordered:
        chosen, room = (matches, _MATCHES) if score >= MATCH else (near, _NEAR_MISSES)
        if score >= NEAR_MISS and len(chosen) < room:
            entry = pool.entry(candidate)
            if entry.id not in skip and entry.placed_text not in said and _stands_alone(entry):
                said.add(entry.placed_text)
                chosen.append(Match(entry, round(score, 3), why(entry, words)))
    near = [*matches[_CHECKED_FOR_CORRECTIONS:], *near]
    matches = _with_corrections(pool, matches[:_CHECKED_FOR_CORRECTIONS], skip)
    taken = {match.entry.id for match in matches}
    return Recalled(matches, [m for m in near if m.entry.id not in taken], leads=leads)


def _stands_alone(entry: Entry) -> bool:
    """Comments are never injected, and a lead-in comes with the parts that it leads into."""
    text = uncommented(entry.text).rstrip("*_` \n")
    return bool(text) and not (entry.part and text.endswith((":", "：")) and "\n" not in text)


def _order(scored: Scored) -> tuple[float, bool, str, int]:
    one = scored.candidate
    return round(scored.score, 3), not one.file.startswith("daily/"), one.time or "", one.line


def _with_corrections(pool: Pool, matches: list[Match], skip: Collection[str]) -> list[Match]:
    """A correction goes before the entry that it corrects, so that no limit keeps only the old."""
    found: dict[str, Match] = {}
    own = {match.entry.id: match.why for match in matches}
    for match in matches:
        later = correction_of(pool, match.entry)
        if later and later.id not in skip:
            why = own.get(later.id, f"may correct {match.entry.id}")
            found.setdefault(later.id, Match(later, match.score, why))
        found.setdefault(match.entry.id, match._replace(corrected_by=later.id if later else ""))
    return list(found.values())


def _words_or_cue(entry: Entry, words: Sequence[str]) -> str:
    if not words:
        return "close in meaning"
    only_in_cues = _terms(" ".join(words)) - _terms(entry.text[:2000]) if entry.cues else set()
    cue = max(entry.cues, key=lambda cue: len(only_in_cues & _terms(cue)), default="")
    shown = ", ".join(word[:_WHY_CHARACTERS] for word in words[:_WHY_WORDS])
    return f"{shown} (cue: {cue})" if only_in_cues & _terms(cue) else shown


def _terms(text: str) -> set[str]:
    return {term for word in passage(text).words for term in word.terms}
