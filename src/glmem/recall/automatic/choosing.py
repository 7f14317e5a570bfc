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

_MAX_MATCHES = 10
_MAX_NEAR_MISSES = 5
_MAX_LEADS = 15
_MIN_LEAD_SCORE = 0.25
_CHECKED_FOR_CORRECTIONS = 5
"""Only this many matches are checked for a later correction. The rest count as near misses."""
_MAX_EXTRA_CANDIDATES = 100
_ERROR_THRESHOLD = 1.2
"""Errors come unasked and often, so a match needs this many times the evidence of a prompt's."""
_UNRELATED_CLOSENESS = 0.2
"""Closeness in meaning runs from 0 for the median entry to 1. Up to this, it adds nothing."""
_CLOSENESS_WEIGHT = 2.0
"""The closeness beyond that is multiplied by this, and added to the score."""
_MAX_WHY_WORDS = 4
_MAX_WHY_WORD_CHARACTERS = 40


def recall_for_prompt(passages: Sequence[Passage], skip: Collection[str], pool: Pool) -> Recalled:
    weigher, usual = Weigher(pool, passages), pool.usual_similarity()
    by_words = weigher.candidates(2 * _MAX_LEADS + _extra_candidates(skip), _MIN_LEAD_SCORE)
    found = {(c.scope, c.id, c.line): c for c in (*by_words, *pool.closest(10))}
    scored = [_with_meaning(weigher.score(candidate), usual) for candidate in found.values()]
    return _choose(pool, scored, skip, _words_or_cue)


def recall_for_error(passages: Sequence[Passage], skip: Collection[str], pool: Pool) -> Recalled:
    weigher = Weigher(pool, passages)
    count = 2 * _MAX_MATCHES + _extra_candidates(skip)
    scored = map(weigher.score, weigher.candidates(count, NEAR_MISS * _ERROR_THRESHOLD))
    return _choose(
        pool, [s._replace(score=s.score / _ERROR_THRESHOLD) for s in scored], skip, _words_or_cue
    )


def recall_for_files(
    files: list[Opened], leads: Mapping[str, Lead], skip: Collection[str], pool: Pool
) -> Recalled:
    scored = naming(pool, files, leads, _extra_candidates(skip))
    return _choose(pool, scored, skip, lambda _, names: f"names {names[0]}")


def _extra_candidates(skip: Collection[str]) -> int:
    """How many more candidates to fetch, since the best may all be among the skipped."""
    return min(len(skip), _MAX_EXTRA_CANDIDATES)


def _with_meaning(scored: Scored, usual: float) -> Scored:
    if scored.candidate.similarity is None:
        return scored
    closeness = (scored.candidate.similarity - usual) / (1 - usual or 1.0)
    return scored._replace(
        score=scored.score + _CLOSENESS_WEIGHT * max(0.0, closeness - _UNRELATED_CLOSENESS)
    )


def _choose(
    pool: Pool,
    scored: Iterable[Scored],
    skip: Collection[str],
    why: Callable[[Entry, Sequence[str]], str],
) -> Recalled:
    """Sort scored entries into matches, near misses and leads, each text once."""
    ordered = sorted(scored, key=_order, reverse=True)
    close = [one.candidate for one in ordered if one.score >= NEAR_MISS]
    said = {pool.entry(candidate).placed_text for candidate in close if candidate.id in skip}
    ordered = [one for one in ordered if one.score and one.candidate.id not in skip]
    leading = (one for one in ordered[:_MAX_LEADS] if one.score >= _MIN_LEAD_SCORE)
    leads = {one.candidate.id: Lead(round(one.score, 3), one.places) for one in leading}
    matches: list[Match] = []
    near: list[Match] = []
    for candidate, score, words, _ in ordered:
        chosen, room = (matches, _MAX_MATCHES) if score >= MATCH else (near, _MAX_NEAR_MISSES)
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
    """False for a bare comment, which is never injected, and a lead-in, which comes with its list."""
    text = uncommented(entry.text).rstrip("*_` \n")
    return bool(text) and not (entry.part and text.endswith((":", "：")) and "\n" not in text)


def _order(scored: Scored) -> tuple[float, bool, str, int]:
    """Of equal scores, long-term memory and notes go before logs, and then the newer."""
    one = scored.candidate
    return round(scored.score, 3), not one.file.startswith("daily/"), one.time or "", one.line


def _with_corrections(pool: Pool, matches: list[Match], skip: Collection[str]) -> list[Match]:
    """Put each match's correction before it, so that no limit keeps only the outdated entry."""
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
    """Why an entry matched, for a person: the shared words, and the cue that held them."""
    if not words:
        return "close in meaning"
    only_in_cues = _terms(" ".join(words)) - _terms(entry.text[:2000]) if entry.cues else set()
    cue = max(entry.cues, key=lambda cue: len(only_in_cues & _terms(cue)), default="")
    shown = ", ".join(word[:_MAX_WHY_WORD_CHARACTERS] for word in words[:_MAX_WHY_WORDS])
    return f"{shown} (cue: {cue})" if only_in_cues & _terms(cue) else shown


def _terms(text: str) -> set[str]:
    return {term for word in passage(text).words for term in word.terms}
