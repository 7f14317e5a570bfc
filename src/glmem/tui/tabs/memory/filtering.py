"""The filter: every word must occur, and `type:bug`, `is:pinned` and the like narrow further."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from glmem.store.errors import RefusedError
from glmem.store.model import Entry, EntryType
from glmem.tui.contents import File

HINT = "words, type:bug, is:pinned, is:new, is:injected, is:mine"
_IN_NAMES_FROM = 4

Matches = Mapping[File, tuple[Sequence[Entry], Sequence[str]]]
"""Entries by file, with their texts as `File.folded` has them."""


@dataclass(frozen=True)
class Filter:
    words: tuple[str, ...] = ()
    type: str = ""
    states: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Filter:
        words, type, states = [], "", []
        for word in unicodedata.normalize("NFC", text).casefold().split():
            if word.startswith("type:"):
                type = word.removeprefix("type:")
            elif word.startswith("is:") and any(s.startswith(word) for s in HINT.split(", ")):
                states.append(word.removeprefix("is:"))
            else:
                words.append(word)
        # The longest word is likely the rarest, and leaves the least for the others to look at.
        return cls(tuple(sorted(words, key=len, reverse=True)), type, tuple(filter(None, states)))

    def __bool__(self) -> bool:
        return bool(self.words or self.type or self.states)

    def types(self) -> list[EntryType]:
        """Those that the type, as far as it has been typed, could mean."""
        try:
            return [EntryType.parse(self.type)]
        except RefusedError:
            return [type for type in EntryType if type.startswith(self.type)]

    def tests(
        self, fresh: Container[str], injected: Container[str]
    ) -> list[Callable[[Entry], bool]]:
        """What an entry must pass, apart from the words."""
        known: dict[str, Callable[[Entry], bool]] = {
            "pinned": lambda entry: entry.pinned,
            "new": lambda entry: entry.id in fresh,
            "injected": lambda entry: entry.id in injected,
            "mine": lambda entry: entry.by_person,
        }
        found = [test for name, test in known.items() if any(map(name.startswith, self.states))]
        types = self.types()
        return [*found, lambda entry: entry.type in types] if self.type else found

    def narrows(self, earlier: Filter) -> bool:
        """Whether all that this matches was matched by `earlier`, as when a letter is added."""
        return len(self.words) == len(earlier.words) and all(
            old in new and (len(old) >= _IN_NAMES_FROM or len(new) < _IN_NAMES_FROM)
            for old, new in zip(earlier.words, self.words, strict=True)
        )

    def with_words(self, candidates: Matches) -> Matches:
        """Those that have all the words. A longer word may instead be in the file's name."""
        found = {}
        for file, (entries, texts) in candidates.items():
            for word in self.words:
                if entries and (len(word) < _IN_NAMES_FROM or word not in file.title):
                    hits = [word in text for text in texts]
                    entries, texts = list(compress(entries, hits)), list(compress(texts, hits))
            if entries:
                found[file] = (entries, texts)
        return found

    def spans(self, text: str) -> list[tuple[int, int]]:
        found = (re.finditer(re.escape(word), text, re.IGNORECASE) for word in self.words)
        return [match.span() for matches in found for match in matches]
