"""Regular expressions that cost nothing until they are used.

pi's child and the hooks are new processes that someone is waiting for. They need few of our
patterns, and one with a range as wide as Hangul takes milliseconds to compile.
"""

from __future__ import annotations

import re
from typing import AnyStr, cast


class Deferred:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        method = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, method)  # Later uses do not come here.
        return method


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile`, put off until first use. Call its methods: `re`'s functions do not take it."""
    return cast("re.Pattern[AnyStr]", Deferred(pattern, flags))
