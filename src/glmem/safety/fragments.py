"""Masking for lines that were cut out of their entry, as in a diff."""

from __future__ import annotations

import re

from glmem.safety.secrets import mask

# Without its BEGIN line, a line of a private key is just base64. Hashes have only one letter case.
_KEY_LINE = re.compile(
    r"(?m)^[ \t]*+(?=.{0,80}?[a-z])(?=.{0,80}?[A-Z])[A-Za-z0-9+/]{40,}+={0,2}[ \t]*+$"
)


def mask_fragment(text: str) -> str:
    return _KEY_LINE.sub("•" * 8, mask(text))
