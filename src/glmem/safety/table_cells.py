"""The cells of Markdown tables that hold one word, each with what the table calls it."""

from __future__ import annotations

from collections.abc import Iterator

from glmem.text.patterns import regex

_ROW = regex(r"(?m)^[ \t]*+\|.*")
_CELL = regex(r"\|([^|]*+)(?=\|)")
_WORD = regex(r"[ \t]*+[`*]*+([!-_a-~]{6,}?)(?:`|\*\*)?[ \t]*+")
_LONGEST_CELL = 2000


def named_cells(text: str) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each one-word cell. Its column names it, and so does the cell before."""
    header: list[str] = []
    above: list[str] = []
    end = 0
    for row in _ROW.finditer(text):
        if row.start() > end + 1:
            header, above = [], []
        end = row.end()
        if not row[0].strip("|-: \t\r"):
            header = above
            continue
        cells = list(_CELL.finditer(text, *row.span()))
        above = [cell[1].strip() for cell in cells]
        for column, cell in enumerate(cells):
            if len(cell[1]) < _LONGEST_CELL and (word := _WORD.fullmatch(text, *cell.span(1))):
                for name in (*header[column : column + 1], *above[max(0, column - 1) : column]):
                    yield name, *word.span(1)
