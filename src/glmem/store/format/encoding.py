"""Between a file's bytes on disk and its content: UTF-8 without a BOM, in lines that end in LF or CRLF."""

from __future__ import annotations

import codecs
from typing import NamedTuple

from glmem.text.patterns import regex

UTF8 = "utf-8"
_CR = "+cr"
_BOMS = {
    "utf-8-bom": (codecs.BOM_UTF8, UTF8),
    "utf-16-le": (codecs.BOM_UTF16_LE, "utf-16-le"),
    "utf-16-be": (codecs.BOM_UTF16_BE, "utf-16-be"),
}
_LEGACY = {"cp949": "CP949", "cp932": "Shift-JIS", "euc_jp": "EUC-JP", "cp1252": "Latin-1"}
_SAMPLE = 8192
_CONTROLS = regex(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_NOT_ASCII = regex(r"[^\x00-\x7f]")


class Decoded(NamedTuple):
    content: bytes
    encoding: str
    warning: str = ""


class BinaryFileError(ValueError):
    pass


def decode(raw: bytes) -> Decoded:
    content, encoding, warning = _to_utf8(raw)
    if b"\n" not in content and b"\r" in content:
        return Decoded(content.replace(b"\r", b"\n"), encoding + _CR, warning)
    return Decoded(content, encoding, warning)


def encode(content: bytes, encoding: str) -> bytes:
    """The inverse of `decode`. Raises UnicodeError if the encoding cannot hold the content."""
    if encoding.endswith(_CR):
        return encode(content.replace(b"\n", b"\r"), encoding.removesuffix(_CR))
    bom, codec = _BOMS.get(encoding, (b"", encoding))
    return bom + (content if codec == UTF8 else content.decode().encode(codec))


def encoding_label(encoding: str) -> str:
    name = encoding.removesuffix(_CR)
    return _LEGACY.get(name, name.upper())


def _to_utf8(raw: bytes) -> Decoded:
    damaged = "has bytes that are not valid {}; they show as \ufffd"
    encoding, codec = UTF8, UTF8
    for name, (bom, bom_codec) in _BOMS.items():
        if raw.startswith(bom):
            encoding, codec, raw = name, bom_codec, raw[len(bom) :]
            break
    if codec != UTF8:
        try:
            return Decoded(raw.decode(codec).encode(), encoding)
        except UnicodeError:
            text = raw.decode(codec, "replace")
            return Decoded(text.encode(), encoding, damaged.format("UTF-16"))
    sample = raw[:_SAMPLE]
    if sample.count(0) > max(3, len(sample) // 50):
        raise BinaryFileError
    if _is_utf8(raw):
        return Decoded(raw, encoding)
    if len(_CONTROLS.findall(sample)) > max(1, len(sample) // 25):
        raise BinaryFileError
    if encoding == UTF8 and (legacy := _guess_legacy(raw)):
        warning = f"is not UTF-8; it is read as {_LEGACY[legacy]}"
        return Decoded(raw.decode(legacy).encode(), legacy, warning)
    return Decoded(raw, encoding, damaged.format("UTF-8"))


def _is_utf8(raw: bytes) -> bool:
    if raw.isascii():
        return True
    # In slices, because one emoji makes Python spend four bytes on every character.
    decoder, step = codecs.getincrementaldecoder(UTF8)(), 1 << 18
    try:
        for start in range(0, len(raw), step):
            decoder.decode(raw[start : start + step], final=start + step >= len(raw))
    except UnicodeError:
        return False
    return True


def _guess_legacy(raw: bytes) -> str | None:
    """The legacy encoding in which `raw` reads as ordinary text; None for damaged UTF-8."""
    as_utf8 = _sample(raw, UTF8, "replace")
    if as_utf8.count("\ufffd") * 2 <= len(as_utf8):
        return None
    scores = {}
    for codec in _LEGACY:
        try:
            sample = _sample(raw, codec, "strict")
        except UnicodeError:
            continue
        scores[codec] = sum(_likelihood(char, codec) for char in sample) / max(1, len(sample))
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] >= 0.4 else None


def _sample(raw: bytes, codec: str, errors: str) -> list[str]:
    found = _NOT_ASCII.finditer(raw.decode(codec, errors))
    return [match[0] for match, _ in zip(found, range(2000), strict=False)]


def _likelihood(char: str, codec: str) -> float:
    if codec == "cp1252":
        return 0.0 if char in "ÿþ" else 0.5
    if codec == "cp949":
        # EUC-KR has two-byte codes only for the 2,350 syllables in everyday use.
        return float("가" <= char <= "힣" and len(char.encode("euc_kr")) == 2)
    if "\u3000" <= char <= "\u30ff":
        return 1.0
    return 0.7 if b"\x88" <= char.encode("cp932", "replace") < b"\x99" else 0.0
