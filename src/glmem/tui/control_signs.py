"""Control characters shown as signs while text is edited, and put back when it is saved."""

from __future__ import annotations

from glmem.text.display import printable


class ControlSigns:
    def __init__(self, text: str) -> None:
        self.shown = printable(text)
        self._real = {sign: char for char in set(text) if (sign := printable(char)) != char}

    def undo(self, edited: str) -> str:
        for sign, char in self._real.items():
            edited = edited.replace(sign, char)
        return edited
