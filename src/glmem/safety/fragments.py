"""Masking for lines that were cut out of their entry, as in a diff."""

from __future__ import annotations

from glmem.safety.secrets import MASK, find_secrets, mask
from glmem.text.patterns import regex

# Without its BEGIN line, a line of a private key is just base64. Hashes have only one letter case.
_KEY_LINE = regex(
    r"(?m)^[ \t]*+(?=.{0,80}?[a-z])(?=.{0,80}?[A-Z])[A-Za-z0-9+/]{40,}+={0,2}[ \t]*+$"
)


def mask_fragment(text: str) -> str:
    """`mask` for lines that were cut out of their entry, which may be the middle of a key."""
    return _KEY_LINE.sub(MASK, mask(text))


def mask_between(before: str, text: str, after: str) -> str:
    """`text` masked, also where a credential begins in what comes before it or ends after it."""
    pieces, position = [], 0
    for secret in find_secrets(before + text + after):
        start, end = secret.start - len(before), secret.end - len(before)
        if end > 0 and start < len(text):
            pieces += [text[position : max(start, 0)], MASK]
            position = end
    return "".join([*pieces, text[position:]])
