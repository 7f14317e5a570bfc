"""Automatic recall: which entries a prompt or the agent's work calls up, which nearly came, and why."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from glmem.search.evidence import (
    Passage,
    Scored,
    Weigher,
    code_passages,
    error_passages,
    muted,
    passage,
    prompt_passages,
    rarity,
    without,
    without_typos,
)
from glmem.search.ranking import IN_FOLDER, PATH, muted_by, path_term
from glmem.search.reader import Pool
from glmem.search.work import Work, without_mention
from glmem.store.disk.locations import folded_name
from glmem.store.format.markdown import uncommented
from glmem.store.format.marks import MAX_CUES
from glmem.store.model import Entry
from glmem.text.paths import spelling
from glmem.text.terms import terms_of, words_of

# What automatic recall answers with.

MATCH = 1.0
"""The score from which an entry matches, in any store and for any prompt, path or error."""
NEAR_MISS = 0.5
"""The score from which an entry that does not match is still reported as close."""


class Clue(StrEnum):
    """What an entry is matched against."""

    PROMPT = "prompt"
    FILE = "file"
    ERROR = "error"
    WORK = "work"
    """All that is known of one prompt's work, added up."""


class Match(NamedTuple):
    entry: Entry
    score: float
    why: str
    """A few words for a person: the words, the cue or the path that matched."""
    later: Entry | None = None
    """The entry that overrules this one, which is listed before it or was skipped."""
    words: Sequence[str] = ()
    """The words or the path that matched, as a `not:` cue would name them."""
    clue: Clue = Clue.PROMPT


class Lead(NamedTuple):
    """An entry that has half matched since the latest prompt, and that more work may confirm."""

    score: float = 0.0
    """For the prompt."""
    places: Sequence[int] = ()
    """The offsets in its terms of the prompt's words. A file confirms it only by other words."""
    work: Mapping[str, float] = {}
    """Its best score for each field of `Work`. So running a command again adds nothing."""

    @property
    def total(self) -> float:
        best, *others = sorted((self.score, *self.work.values()), reverse=True)
        return best + _FURTHER_EVIDENCE_WEIGHT * sum(others[:2])


class Recalled(NamedTuple):
    """The answer of automatic recall. Matches and near misses are best first."""

    matches: Sequence[Match] = ()
    near_misses: Sequence[Match] = ()
    complete: bool = True
    """False while the index is being built, when some matches may be missing."""
    leads: Mapping[str, Lead] = {}
    """The half matches, by entry id. Hand them to the next `Recall.for_work`."""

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
    project: Path | None = None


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
        path = without_mention(path, str(directory)).removeprefix("file://").replace("\\", "/")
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
            found.append(
                Opened(((project or directory).name.casefold(), *inside[0]), True, name, project)
            )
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
    terms = terms_of(stem).split() if passage(stem).words else []  # Not for a file called `a`.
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


def _naming(pool: Pool, files: list[Opened], more: int) -> Iterator[Scored]:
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
    for candidate in pool.best(worth, _MAX_CANDIDATES + more):
        terms = set(candidate.terms.split())
        if cues := muted(pool, candidate):
            terms &= {one.term for file in files for one in _unmuted_namings(file, cues)} | (
                terms - namings.keys()
            )
        if IN_FOLDER in terms:
            folder = pool.entry(candidate).folder
            terms -= namings.keys() - {n.term for file in files for n in _namings_in(folder, file)}
        if fitting := [t for t in worth if t in terms and namings[t].unless not in terms]:
            term = max(fitting, key=worth.__getitem__)
            paths = sum(t.startswith(PATH) and not t.startswith(f"{PATH}/") for t in terms)
            focus = (_FEW_PATHS / max(_FEW_PATHS, paths)) ** (1 / 3)
            yield Scored(candidate, worth[term] * focus, [namings[term].shown])


def _namings_in(folder: str, file: Opened) -> list[_Naming]:
    """The ways to name a file for an entry of `folder`, whose relative paths are read from there.

    In `packages/web`, `src/index.ts` is that package's own, but `docs/api.md` can be the root's.
    """
    own = spelling(folder).parts
    if not file.project or file.parts[1 : len(own) + 1] == own:
        return list(_namings(file))
    children: set[str] = set()
    with contextlib.suppress(OSError, ValueError):
        children = {folded_name(name) for name in os.listdir(file.project / folder)}
    return [
        one
        for one in _namings(file)
        if one.unless or ("/" in one.shown and one.shown.partition("/")[0] not in children)
    ]


def _unmuted_namings(file: Opened, cues: Sequence[str]) -> list[_Naming]:
    """The ways to name a file that no `not:` cue stands for; none, if one stands for the file."""
    paths = {spelling(cue).parts for cue in cues}
    if any(file.parts[-len(path) :] == path for path in paths):
        return []
    return [one for one in _namings(file) if spelling(one.shown).parts not in paths]


def _confirmed(pool: Pool, file: Opened, leads: Mapping[str, Lead]) -> Iterator[Scored]:
    """Raise the leads that share a word with the file's name or folder, beyond the prompt's words."""
    folder, _, name = file.name.rpartition("/")
    parts = (name.rpartition(".")[0] or name, folder)
    weigher = Weigher(pool, [passage(words_of(part), reworded=True) for part in parts])
    asked = [id for id, lead in leads.items() if lead.score]
    for candidate in pool.with_ids(asked) if weigher.may_match else ():
        score, places, _ = leads[candidate.id]
        if (cues := muted(pool, candidate)) and not _unmuted_namings(file, cues):
            continue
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
_FURTHER_EVIDENCE_WEIGHT = 0.3
"""A lead's total is its best score, and this share of its next two."""
_WORK_THRESHOLD = 1.4
"""The total from which a lead matches: an agent says and does far more than a person types."""
_FEW_STEPS = 4
_THRESHOLD_PER_STEPS = 0.25
"""Each step is another chance of luck: the threshold gains this, times the log of steps / few."""
_MAX_WORK_LEADS = 60
_UNRELATED_CLOSENESS = 0.2
"""Closeness in meaning runs from 0 for the median entry to 1. Up to this, it adds nothing."""
_CLOSENESS_WEIGHT = 2.0
"""The closeness beyond that is multiplied by this, and added to the score."""
_MAX_WHY_WORDS = 4
_MAX_WHY_WORD_CHARACTERS = 40


def recall_for_prompt(passages: Sequence[Passage], skip: Collection[str], pool: Pool) -> Recalled:
    weigher, usual = Weigher(pool, without_typos(pool, passages)), pool.usual_similarity()
    by_words = weigher.candidates(2 * _MAX_LEADS + _extra_candidates(skip), _MIN_LEAD_SCORE)
    found = {(c.scope, c.id, c.line): c for c in (*by_words, *pool.closest(10))}
    scored = [_with_meaning(weigher.score(candidate), usual) for candidate in found.values()]
    ordered = sorted((one for one in scored if one.candidate.id not in skip), key=_order)
    leads = {
        one.candidate.id: Lead(round(one.score, 3), one.places)
        for one in ordered[-_MAX_LEADS:]
        if one.score >= _MIN_LEAD_SCORE
    }
    return _choose(pool, [(one, Clue.PROMPT) for one in scored], skip)._replace(leads=leads)


def recall_for_work(
    work: Work,
    files: list[Opened],
    leads: Mapping[str, Lead],
    step: int,
    skip: Collection[str],
    pool: Pool,
) -> Recalled:
    """A file or an error can be enough by itself. All else adds to what the prompt's work has shown."""
    more = _extra_candidates(skip)
    found = {
        "paths": list(_naming(pool, files, more)) if files else [],
        "error": _matching(pool, error_passages(work.error), (), more),
        "said": _matching(pool, prompt_passages(work.said), skip, more),
        "commands": _matching(pool, code_passages(work.commands), skip, more),
        "written": _matching(pool, code_passages([work.written]), skip, more),
    }
    scored = [(s._replace(score=s.score / _ERROR_THRESHOLD), Clue.ERROR) for s in found["error"]]
    for one in found["paths"]:
        asked = leads.get(one.candidate.id, Lead()).score
        scored.append((one._replace(score=one.score + _LEAD_WEIGHT * asked), Clue.FILE))
    for file in files if leads else ():
        scored += [(one, Clue.FILE) for one in _confirmed(pool, file, leads)]

    raised, strongest = dict(leads), dict[str, Scored]()
    for field, one in ((field, one) for field, some in found.items() for one in some):
        lead = raised.get(id := one.candidate.id, Lead())
        if one.score >= _MIN_LEAD_SCORE:
            best = max(round(one.score, 3), lead.work.get(field, 0.0))
            raised[id] = lead._replace(work={**lead.work, field: best})
            strongest[id] = max(strongest.get(id, one), one, key=_order)
    threshold = _WORK_THRESHOLD + _THRESHOLD_PER_STEPS * math.log(max(1, step / _FEW_STEPS))
    enough = {one.candidate.id for one, _ in scored if one.score >= MATCH}
    for id, one in strongest.items():
        if id not in enough:
            scored.append((one._replace(score=raised[id].total / threshold), Clue.WORK))
    kept = sorted(raised.keys() - set(skip), key=lambda id: (-raised[id].total, id))
    return _choose(pool, scored, skip)._replace(
        leads={id: raised[id] for id in kept[:_MAX_WORK_LEADS]}
    )


def _matching(
    pool: Pool, passages: Sequence[Passage], known: Collection[str], more: int
) -> list[Scored]:
    """Score entries for the passages, but not by the words that only repeat a `known` entry."""
    if not any(passage.words for passage in passages):
        return []
    weigher = Weigher(pool, passages)
    candidates = weigher.candidates(2 * _MAX_LEADS + more, _MIN_LEAD_SCORE)
    if repeated := {t for c in candidates if c.id in known for t in weigher.repeated_from(c)}:
        return _matching(pool, without(passages, repeated), (), more)
    return list(map(weigher.score, candidates))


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


def _choose(pool: Pool, scored: Iterable[tuple[Scored, Clue]], skip: Collection[str]) -> Recalled:
    """Sort scored entries into matches and near misses, each text once."""
    close = [(one, clue) for one, clue in scored if one.score >= NEAR_MISS]
    close.sort(key=lambda pair: _order(pair[0]), reverse=True)
    said = {pool.entry(one.candidate).placed_text for one, _ in close if one.candidate.id in skip}
    matches: list[Match] = []
    near: list[Match] = []
    for (candidate, score, words, places), clue in close:
        chosen, room = (matches, _MAX_MATCHES) if score >= MATCH else (near, _MAX_NEAR_MISSES)
        if len(chosen) < room and candidate.id not in skip:
            entry = pool.entry(candidate)
            if entry.placed_text not in said and _stands_alone(entry):
                said.add(entry.placed_text)
                why = f"names {words[0]}" if words and not places else _words_or_cue(entry, words)
                words = [word[:_MAX_WHY_WORD_CHARACTERS] for word in words] if places else words
                chosen.append(Match(entry, round(score, 3), why, None, words[:MAX_CUES], clue))
    near = [*matches[_CHECKED_FOR_CORRECTIONS:], *near]
    matches = _with_corrections(pool, matches[:_CHECKED_FOR_CORRECTIONS], skip)
    taken = {match.entry.id for match in matches}
    return Recalled(matches, [m for m in near if m.entry.id not in taken])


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
    own = {match.entry.id: match for match in matches}
    for match in matches:
        for entry, later in pool.with_corrections(match.entry):
            if entry.id not in skip:
                one = own.get(entry.id) or Match(entry, 0.0, f"may correct {match.entry.id}")
                found.setdefault(
                    entry.id, one._replace(score=match.score, clue=match.clue, later=later)
                )
    return list(found.values())


def _words_or_cue(entry: Entry, words: Sequence[str]) -> str:
    """Why an entry matched, for a person: the shared words, and the cue that held them."""
    if not words:
        return "close in meaning"
    only_in_cues = _terms(" ".join(words)) - _terms(entry.text[:2000]) if entry.cues else set()
    cues = (cue for cue in entry.cues if not muted_by(cue))
    cue = max(cues, key=lambda cue: len(only_in_cues & _terms(cue)), default="")
    shown = ", ".join(word[:_MAX_WHY_WORD_CHARACTERS] for word in words[:_MAX_WHY_WORDS])
    return f"{shown} (cue: {cue})" if only_in_cues & _terms(cue) else shown


def _terms(text: str) -> set[str]:
    return {term for word in passage(text).words for term in word.terms}
