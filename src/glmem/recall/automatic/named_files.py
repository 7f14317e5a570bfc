"""The entries that name a file, or its folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from glmem.recall.automatic.evidence import Scored, Weigher, rarity
from glmem.recall.automatic.matches import Lead
from glmem.recall.automatic.pool import Pool
from glmem.recall.automatic.reading import passage
from glmem.recall.index.entry_terms import PATH, path_term
from glmem.text.paths import spelling
from glmem.text.terms import terms_of, words_of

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
