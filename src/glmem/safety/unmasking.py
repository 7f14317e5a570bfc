"""Putting credentials back into a text that was written from its masked form."""

from __future__ import annotations

from collections import defaultdict

from glmem.safety.secrets import MASK, find_secrets


def unmasked(new: str, old: str) -> str | None:
    """`new`, with each line that is a masked line of `old` as it was.

    None if dots are left that may stand for a credential. Only whole lines are matched: put into
    other words, a password might no longer be recognised, and so be shown the next time.
    """
    if MASK not in new or not find_secrets(old):
        return new
    originals, lines = _masked_lines(old), new.split("\n")
    places: defaultdict[str, list[int]] = defaultdict(list)
    for number, line in enumerate(lines):
        if MASK in line:
            places[_bare(line)].append(number)
    for shown, numbers in places.items():
        known = originals[shown]
        if len(set(known)) == 1:
            known = known[:1] * len(numbers)
        if len(known) != len(numbers):
            return None
        for number, original in zip(numbers, known, strict=True):
            lines[number] = lines[number].replace(shown, original, 1)
    restored = "\n".join(lines)
    return restored if _hidden(restored) >= {s for s in _hidden(old) if s in restored} else None


def _hidden(text: str) -> set[str]:
    return {text[secret.start : secret.end] for secret in find_secrets(text)}


def _masked_lines(text: str) -> defaultdict[str, list[str]]:
    """Each line with dots in the masked text, and what it stands for. A key takes several lines."""
    shown, original, position = [""], [""], 0
    spans = [(secret.start, secret.end) for secret in find_secrets(text)]
    for start, end in (*spans, (len(text), len(text))):
        first, *others = text[position:start].split("\n")
        for lines, secret in ((shown, MASK if end > start else ""), (original, text[start:end])):
            lines[-1] += first
            lines += others
            lines[-1] += secret
        position = end
    found: defaultdict[str, list[str]] = defaultdict(list)
    for line, was in zip(shown, original, strict=True):
        if MASK in line:
            found[_bare(line)].append(_bare(was))
    return found


def _bare(line: str) -> str:
    return line.strip().removeprefix("- ").removeprefix("* ")
