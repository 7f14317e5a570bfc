"""The keys that were pressed, when an input method has turned them into other characters."""

from __future__ import annotations

import re
import unicodedata

_CONVERTED = re.compile("[\u1100-\u11ff\u3000\u3131-\u3163\uac00-\ud7a3\uff01-\uff5e「」・]")
_INITIALS = "r R s e E f a q Q t T d w W c z x v g"
_VOWELS = "k o i O j p u P h hk ho hl y n nj np nl b m ml l"
_FINALS = "r R rt s sw sg e f fr fa fq ft fx fv fg a q qt t T d w c z x v g"
_KEYS = {
    # Korean's two-set layout, in the order of Unicode's conjoining letters.
    **dict(enumerate(_INITIALS.split(), 0x1100)),
    **dict(enumerate(_VOWELS.split(), 0x1161)),
    **dict(enumerate(_FINALS.split(), 0x11A8)),
    0x111A: "fg",
    0x1121: "qt",
    **dict(zip(map(ord, "「」・"), "[]/", strict=True)),
}


def keys_behind(character: str) -> str:
    """`j` for `ㅓ` and `ｊ`, `dk` for `아`; nothing for a character that is a key itself."""
    if not _CONVERTED.fullmatch(character):
        return ""
    keys = unicodedata.normalize("NFKD", character).translate(_KEYS)
    return keys if keys.isascii() else ""
