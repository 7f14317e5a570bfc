"""A bar that shows a share."""

from __future__ import annotations

from textual.content import Content


def gauge(part: int, whole: int, cells: int, style: str = "$text-primary") -> Content:
    filled = min(cells, -(-part * cells // max(1, whole)))
    return Content.assemble(("▓" * filled, style), ("░" * (cells - filled), "$foreground 35%"))
