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
_LEGACY = {
    "cp949": "CP949",
    "cp932": "Shift-JIS",
    "euc_jp": "EUC-JP",
    "gbk": "GBK",
    "cp1252": "Latin-1",
}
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
    if encoding == UTF8 and not _is_damaged_utf8(raw) and (legacy := _legacy_encoding(raw)):
        warning = f"is not UTF-8; it is read as {_LEGACY[legacy]}"
        return Decoded(raw.decode(legacy).encode(), legacy, warning)
    return Decoded(raw, encoding, damaged.format("UTF-8"))


def _is_utf8(raw: bytes) -> bool:
    try:
        return raw.isascii() or bool(raw.decode())
    except UnicodeError:
        return False


def _is_damaged_utf8(raw: bytes) -> bool:
    """Whether most of the non-ASCII text is valid UTF-8, as after a write that was cut short."""
    characters = _NOT_ASCII.findall(raw.decode(errors="replace"))
    return characters.count("\ufffd") * 2 <= len(characters)


def _legacy_encoding(raw: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # It reads only a few samples, which stamps and English would fill. Leaving those out also
    # keeps an edit of ASCII text from changing the answer.
    words = b" ".join(word for word in raw.split() if not word.isascii())
    # At the default threshold it rejects short Korean sentences that name code.
    best = from_bytes(words, cp_isolation=list(_LEGACY), threshold=1.0).best()
    return best.encoding if best else None
