"""A model's reply is untrusted data: this takes from it only what has the right shape and is harmless."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import TypeVar

import msgspec

from glmem.safety.planted import planted_in
from glmem.safety.secrets import MASK, find_secrets, mask
from glmem.store.errors import GlmemError, RefusedError
from glmem.store.format.marks import fitting_cues
from glmem.store.format.stamps import checked
from glmem.store.model import Entry
from glmem.text.display import excerpt, printable

T = TypeVar("T")

_LONGEST_TEXT = 2000
_LONGEST_REASON = 400
_THINKING = re.compile(r"\s*<think>.*?</think>", re.DOTALL)
_START = re.compile(r'\{\s*"(?:proposals|cues)"')


class ReplyError(GlmemError):
    """The whole reply is of no use."""


class UnfitError(Exception):
    """One proposal is dropped. The message follows "it"."""


def parse(reply: str, shape: type[T]) -> T:
    """The JSON object in a reply, which may have a code fence or a sentence around it."""
    thinking = _THINKING.match(reply)
    if not (start := _START.search(reply, thinking.end() if thinking else 0)):
        began = f"It began “{excerpt(mask(reply[:900]))}”." if reply.strip() else "It was empty."
        raise ReplyError(f'The reply holds no JSON object with "proposals". {began}')
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(reply, start.start())
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ReplyError(f"The reply's JSON has the wrong shape: {error}.") from None
    except (ValueError, RecursionError):
        raise ReplyError("The reply's JSON is broken or cut off.") from None


def require_few(proposals: list[T], most: int) -> None:
    if len(proposals) > most:
        raise ReplyError(f"The reply has {len(proposals):,} proposals; the limit is {most}.")


def statement(text: str | None) -> str:
    try:
        text = checked(text or "")
    except RefusedError:
        raise UnfitError("has no usable text") from None
    if len(text) > _LONGEST_TEXT:
        raise UnfitError(f"is longer than {_LONGEST_TEXT:,} characters")
    _require_harmless(text)
    return text


def cues(given: Iterable[str] | None) -> tuple[str, ...]:
    _require_harmless("\n".join(found := fitting_cues(given or ())))
    return found


def reason(text: str | None) -> str:
    if not (text and text.strip()):
        raise UnfitError("gives no reason")
    return printable(excerpt(mask(text[:20_000]), _LONGEST_REASON))


def require_rewritable(entry: Entry) -> None:
    if find_secrets(entry.text):
        raise UnfitError("would rewrite an entry whose credential the model did not see")


def _require_harmless(text: str) -> None:
    if MASK in text or find_secrets(text):
        raise UnfitError("holds a credential, or the dots that hide one")
    if planted := planted_in(text):
        raise UnfitError(planted)
    # A comment would hide text from the person, or pass for a stamp or a pin.
    if "<!--" in text or printable(text) != text:
        raise UnfitError("holds a comment or a control character")
