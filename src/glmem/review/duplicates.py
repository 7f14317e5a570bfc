"""The same statement more than once in the same place."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from glmem.review.finding import (
    Finding,
    Kind,
    about_entries,
    is_long_term,
    place_of,
    writing_of,
)
from glmem.store.format.document import stands_alone
from glmem.store.format.names import FileKind, kind_of
from glmem.store.model import Entry
from glmem.text.wording import gist, verbatim

_LONG = 100
"""So many characters are not the same twice by chance."""
_FIELD = re.compile(r"[^\n:：]{1,30}[:：]")


def find_duplicates(entries: Sequence[Entry]) -> Iterator[Finding]:
    for copies in copies_in(entries, gist):
        yield about_entries(Kind.DUPLICATE, _reason(copies), *copies)


def copies_in(entries: Sequence[Entry], wording: Callable[[str], str]) -> Iterator[list[Entry]]:
    """The groups of entries, in file order, of which one is enough."""
    runs = _Runs(entries)
    for group in groups(entries, wording):
        for indexes in _by_file(group, entries):
            if len(indexes) > 1 and len(copies := runs.sure_copies(indexes)) > 1:
                yield [entries[index] for index in copies]


def groups(entries: Sequence[Entry], wording: Callable[[str], str] = gist) -> list[list[int]]:
    """The indexes of entries with one wording, the same headings and one folder, whatever their files."""
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        if stands_alone(entry) and not _leads_in(entry, entries[index + 1 : index + 2]):
            alike[wording(entry.text), place_of(entry), entry.folder].append(index)
    return [group for group in alike.values() if len(group) > 1]


def _by_file(group: list[int], entries: Sequence[Entry]) -> Iterable[list[int]]:
    """Split a group by file, since a note's name and a log's date are part of the place.

    But a note's statement that stands under no heading can repeat long-term memory.
    """
    is_known = any(is_long_term(entries[index]) for index in group)
    is_known = is_known and not place_of(entries[group[0]])
    found: defaultdict[str, list[int]] = defaultdict(list)
    for index in group:
        name = entries[index].file
        kind = kind_of(name)
        if kind is not FileKind.SLOT:
            joins = kind is FileKind.MEMORY or (is_known and kind is not FileKind.DAILY)
            found["" if joins else name].append(index)
    return found.values()


class _Runs:
    """The stretches of parts that follow each other in one place, such as one record's fields."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._runs: dict[int, tuple[int, tuple[str, ...]]] = {}

    def sure_copies(self, group: list[int]) -> list[int]:
        """The real copies in a group. Within one text, a template or a transcript may repeat a line.

        It is a copy only if it stands twice in one list, or all of a long stretch stands twice.
        """
        writings = Counter(writing_of(self._entries[index]) for index in group)
        doubtful = [
            index
            for index in group
            if writings[writing_of(entry := self._entries[index])] > 1 and not _is_rule(entry)
        ]
        if not doubtful:
            return group
        alike: defaultdict[object, list[int]] = defaultdict(list)
        for index in doubtful:
            start, run = self._run(index)
            if sum(map(len, run)) >= _LONG:
                alike[run, index - start].append(index)
            if _is_item(self._entries[index]):
                alike[start].append(index)
        return max(alike.values(), key=len, default=[])

    def _run(self, index: int) -> tuple[int, tuple[str, ...]]:
        """Where the entry's stretch begins, and its texts."""
        if index not in self._runs:
            start = end = index
            while start > 0 and self._follows(start):
                start -= 1
            while end + 1 < len(self._entries) and self._follows(end + 1):
                end += 1
            run = tuple(verbatim(entry.text) for entry in self._entries[start : end + 1])
            self._runs.update(dict.fromkeys(range(start, end + 1), (start, run)))
        return self._runs[index]

    def _follows(self, index: int) -> bool:
        above, entry = self._entries[index - 1 : index + 1]
        gap = entry.line - above.line - above.text.count("\n") - 1
        # A heading or a rule between two parts takes up more lines than a list or prose does.
        most = 0 if _is_item(entry) else 1
        return (
            gap <= most
            and writing_of(above) == writing_of(entry)
            and (above.headings, above.lead_in) == (entry.headings, entry.lead_in)
        )


def _is_item(entry: Entry) -> bool:
    return entry.text.startswith(("- ", "* ", "+ "))


def _is_rule(entry: Entry) -> bool:
    """Long-term memory is a list of things that hold, and to say one twice adds nothing."""
    is_statement = _is_item(entry) or not place_of(entry) or len(entry.text) >= _LONG
    return is_long_term(entry) and is_statement and not _FIELD.match(entry.text)


def _leads_in(entry: Entry, following: Sequence[Entry]) -> bool:
    return entry.part and any(
        e.lead_in and e.lead_in in entry.text for e in following if e.lead_in != entry.lead_in
    )


def _reason(copies: Sequence[Entry]) -> str:
    exact = len({verbatim(entry.text) for entry in copies}) == 1
    across = len({entry.scope for entry in copies}) > 1
    return (
        f"{len(copies):,} entries {'are the same' if exact else 'say nearly the same'}"
        f"{', in global and local memory' if across else ''}."
    )
