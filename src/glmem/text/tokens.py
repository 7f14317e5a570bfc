"""An estimate of what text costs in a prompt, without a tokenizer."""

from __future__ import annotations


def estimate_tokens(text: str) -> int:
    """A quarter of a token for each ASCII character, and a whole one for Hangul, kana or kanji."""
    if text.isascii():
        return (len(text) + 3) // 4
    extra_bytes = len(text.encode(errors="replace")) - len(text)
    return (2 * len(text) + 3 * extra_bytes + 7) // 8
