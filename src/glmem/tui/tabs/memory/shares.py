"""How the two stores' panes share the screen."""

from __future__ import annotations

from textual.geometry import Size, clamp

from glmem.store.format.names import MEMORY
from glmem.store.model import Scope
from glmem.tui.contents import Contents

_SIDE_BY_SIDE_FROM = 100
_AROUND_TEXT = 32
"""The cells of a row that its border, signs, type and age take."""


def share_of(scope: Scope, contents: Contents, screen: Size) -> tuple[int, bool]:
    """The percentage that the pane in use gets, and whether the two stand side by side."""
    own, other = contents.counts[scope], contents.counts[scope.other]
    if screen.width >= _SIDE_BY_SIDE_FROM:
        file = contents.file(scope, MEMORY)
        needed = 100 * ((file.text_cells if file else 0) + _AROUND_TEXT) // screen.width
        is_larger = own > other
        return clamp(needed, 60, 72) if is_larger else clamp(needed, 50, 60), True
    height = max(1, screen.height * 7 // 10 - 1)

    def to_show(entries: int) -> int:
        """With the file's row and the border."""
        return 100 * (max(3, entries + 1) + 2) // height + 1

    share = 100 - min(to_show(other), 35)
    return min(share, to_show(own)) if scope is Scope.GLOBAL else share, False
