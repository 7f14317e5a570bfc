"""Automatic recall: which entries a prompt, a file or an error calls up, which nearly came, and why."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from glmem.search.evidence import Passage, Scored, Weigher, passage, rarity
from glmem.search.overruled import correction_of
from glmem.search.ranking import PATH, path_term
from glmem.search.reader import Pool
from glmem.store.format.markdown import uncommented
from glmem.store.model import Entry
from glmem.text.paths import spelling
from glmem.text.terms import terms_of, words_of

# What automatic recall answers with.

MATCH = 1.0
"""The score from which an entry matches, in any store and for any prompt, path or error."""
NEAR_MISS = 0.5
"""The score from which an entry that does not match is still reported as close."""


class Match(NamedTuple):
    entry: Entry
    score: float
    why: str
    """A few words for a person: the words, the cue or the path that matched."""
    corrected_by: str = ""
    """The id of the entry that corrects this one, which is listed before it or was skipped."""


class Lead(NamedTuple):
    """An entry that a prompt half matched, which a file that is then opened may confirm."""

    score: float
    places: Sequence[int]
    """The offsets in its terms of the words that matched. A file confirms it only by other words."""


class Recalled(NamedTuple):
    """The answer of automatic recall. Matches and near misses are best first."""

    matches: Sequence[Match] = ()
    near_misses: Sequence[Match] = ()
    complete: bool = True
    """False while the index is being built, when some matches may be missing."""
    leads: Mapping[str, Lead] = {}
    """The half matches, by entry id. Hand those of a prompt to `Recall.for_files`."""

    @property
    def entries(self) -> list[Entry]:
        return [match.entry for match in (*self.matches, *self.near_misses)]


# The entries that name a file, or its folder.

# What each way of naming the opened file scores, if only one entry names it so.
_PATH_SCORE = 2.0
"""As `billing/tax_rules.py`."""
_GLOB_SCORE = 1.6
"""As `billing/*.py`."""
_STEM_SCORE = 1.2
"""As `TaxRules`."""
_SUFFIX_SCORE = 1.1
"""As `*.py`, or by its bare name if the file is outside the project."""
_FOLDER_SCORES = (1.7, 1.25, 1.15, 1.1)
"""By its folder, then by each folder above that."""

_BARE_NAME_WEIGHT = 0.75
"""The factor for a name without its folder, such as `scripts/`, which may mean another one."""
_FEW_PATHS = 6
"""An entry that names more paths, such as a tree of the project, scores less for each."""
_COMMON_FOLDER_SHARE = 0.4
"""A folder that this share of all entries names, as `src/` may be, is no evidence."""
_LEAD_WEIGHT = 0.35
"""An entry that names the file also gains this share of its score for the latest prompt."""
_FILE_WORD_WEIGHT = 0.67
"""The factor on the evidence that a word of the file's name adds to a lead."""
_FOLDER_WORD_WEIGHT = 0.3
"""The same for a word of its folder's name."""
_MAX_OPENED_FILES = 20
_MAX_DEPTH = 10
_MAX_PATH_CHARACTERS = 4096
_MAX_CANDIDATES = 40


class Opened(NamedTuple):
    """A file that the agent read or wrote."""

    parts: tuple[str, ...]
    """From the project's own folder down, or the whole path of a file that is elsewhere."""
    in_project: bool
    name: str
    """The last folder and the file, as they were written."""


def opened(paths: Iterable[str], directory: Path, project: Path | None) -> list[Opened]:
    """The files at the paths of a tool call.

    Relative paths start at `directory`. A linked worktree has the same paths as its project.
    """
    checkout = next((up for up in (directory, *directory.parents) if (up / ".git").is_file()), None)
    roots = [spelling(str(root)).parts for root in (checkout, project) if root]
    roots.sort(key=len, reverse=True)
    found = []
    for given in list(paths)[:_MAX_OPENED_FILES]:
        path = (
            given[:_MAX_PATH_CHARACTERS].encode(errors="replace").decode().strip().replace("\0", "")
        )
        path = path.removeprefix("@").removeprefix("file://").replace("\\", "/")
        if not spelling(path).parts:
            continue
        if not spelling(path).is_absolute:
            path = f"{directory}/{path}"
        # The project's own path is resolved, and the agent's may lead there through a link.
        resolved = os.path.realpath(path) if os.path.isabs(path) else path
        ways = [spelling(way).parts for way in (path, resolved)]
        inside = [way[len(root) :] for way in ways for root in roots if way[: len(root)] == root]
        name = "/".join(path.rstrip("/").split("/")[-min(2, len((inside or ways)[0])) :])
        if inside and inside[0]:
            found.append(Opened(((project or directory).name.casefold(), *inside[0]), True, name))
        elif not inside:
            found.append(Opened(ways[0], False, name))
    return found


class _Naming(NamedTuple):
    """One way to name a file: the index term to look for, and the path as a person is shown it."""

    term: str
    shown: str
    strength: float
    is_folder: bool = False
    unless: str = ""
    """An entry with this term means something else."""


def _namings(file: Opened) -> Iterator[_Naming]:
    """Every way in which an entry could name the file or a folder above it."""
    parts, size = file.parts, len(file.parts)
    suffix = "*" + os.path.splitext(parts[-1])[1]
    for end, strength in zip(range(size, 1, -1), (_PATH_SCORE, *_FOLDER_SCORES), strict=False):
        slash = "/" if end < size else ""
        whole = parts[:end]
        yield _Naming(
            path_term(whole, absolute=True), "/".join(whole) + slash, strength, end < size
        )
        # `src/app.py` in this project's memory is not the `src/app.py` of a library or a sibling.
        for start in range(max(0, end - _MAX_DEPTH), end) if file.in_project else ():
            run = parts[start:end]
            worth = strength * _BARE_NAME_WEIGHT if len(run) == 1 and start > 1 else strength
            yield _Naming(path_term(run), "/".join(run) + slash, worth, end < size)
            if end < size and suffix != "*":
                yield _Naming(path_term((*run, suffix)), "/".join((*run, suffix)), _GLOB_SCORE)
    stem = file.name.rpartition("/")[2].partition(".")[0]
    terms = terms_of(stem).split()
    # `Makefile`, `LineItemsTable` and `tool_formparse` can only mean the file; `state` need not.
    is_compound = len(terms) > 1 and stem.isascii() and stem.isidentifier()
    if terms and file.in_project and (is_compound or stem.casefold() == parts[-1]):
        # Written with its suffix it is a path, and counts only if that path fits.
        with_suffix = terms_of(parts[-1]).rpartition(" ")[2] if "." in parts[-1] else ""
        yield _Naming(terms[0], stem, _STEM_SCORE, unless=with_suffix)
    if file.in_project and suffix != "*":
        yield _Naming(path_term((suffix,)), suffix, _SUFFIX_SCORE)
    elif not file.in_project:
        yield _Naming(path_term(parts[-1:]), parts[-1], _SUFFIX_SCORE)


def naming(pool: Pool, files: list[Opened], leads: Mapping[str, Lead], more: int) -> list[Scored]:
    """Score the entries that name one of the files: by how exactly, and by how few others do."""
    namings = {one.term: one for file in files for one in _namings(file)}
    counts = pool.count(namings)
    worth = {}
    for term, one in namings.items():
        if count := counts.frequencies[term]:
            if one.is_folder:
                count += pool.count_beginning(f"{term}/")
                if count < max(3, _COMMON_FOLDER_SHARE * counts.entries):
                    worth[term] = one.strength * rarity(count, min(counts.entries, 1000))
            else:
                worth[term] = one.strength * (1 + rarity(count, counts.entries)) / 2
    found = {}
    for candidate in pool.best(worth, _MAX_CANDIDATES + more):
        terms = set(candidate.terms.split())
        if fitting := [t for t in worth if t in terms and namings[t].unless not in terms]:
            term = max(fitting, key=worth.__getitem__)
            paths = sum(t.startswith(PATH) and not t.startswith(f"{PATH}/") for t in terms)
            focus = (_FEW_PATHS / max(_FEW_PATHS, paths)) ** (1 / 3)
            lead = leads.get(candidate.id)
            score = worth[term] * focus + (_LEAD_WEIGHT * lead.score if lead else 0.0)
            found[candidate.id] = Scored(candidate, score, [namings[term].shown])
    for file in files if leads else ():
        for scored in _confirmed(pool, file, leads):
            if (id := scored.candidate.id) not in found or found[id].score < scored.score:
                found[id] = scored
    return list(found.values())


def _confirmed(pool: Pool, file: Opened, leads: Mapping[str, Lead]) -> Iterator[Scored]:
    """Raise the leads that share a word with the file's name or folder, beyond the prompt's words."""
    folder, _, name = file.name.rpartition("/")
    parts = (name.rpartition(".")[0] or name, folder)
    weigher = Weigher(pool, [passage(words_of(part), reworded=True) for part in parts])
    for candidate in pool.with_ids(leads) if weigher.may_match else ():
        score, places = leads[candidate.id]
        gains: dict[int, tuple[float, str]] = {}
        for part, shared in weigher.shared(candidate).items():
            for one in (one for one in shared if one.place not in places):
                weight = _FOLDER_WORD_WEIGHT if part else _FILE_WORD_WEIGHT
                gains.setdefault(one.place, (weight * one.evidence, one.text))
        if gains:
            score += sum(gain for gain, _ in gains.values())
            yield Scored(candidate, score, [max(gains.values())[1]])


# From scores to an answer: what matches, what nearly did, and why.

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
