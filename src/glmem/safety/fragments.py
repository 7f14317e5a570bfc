"""Masking for lines that were cut out of their entry, as in a diff."""

from __future__ import annotations

import re

from glmem.safety.secrets import MASK, find_secrets, mask

# Without its BEGIN line, a line of a private key is just base64. Hashes have only one letter case.
_KEY_LINE = re.compile(
    r"(?m)^[ \t]*+(?=.{0,80}?[a-z])(?=.{0,80}?[A-Z])[A-Za-z0-9+/]{40,}+={0,2}[ \t]*+$"
)


def mask_fragment(text: str) -> str:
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
