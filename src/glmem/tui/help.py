"""Finding a key: the help screen, and the palette of every action that applies now."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from rich.table import Table
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from glmem.query.language import SYNTAX
from glmem.text.folding import fold
from glmem.tui.keys import MOVING, actions, key_name
from glmem.tui.widgets.dialogs import Choose, Dialog, Notice
from glmem.tui.widgets.fields import LineField, QueryBar
from glmem.tui.widgets.row_list import Line, RowList

# The help screen: the keys that are in force, the queries, and the signs.

_SIGNS = (
    ("●  ○", "Told to the agent at the start, or not; in the header, a flag that is on or off"),
    ("! secret", "Holds a credential; ! planted gives the agent orders; ! damaged is garbled"),
    ("↷ overruled", "A later entry seems to replace it"),
    ("≠ conflict", "Another entry says otherwise; = duplicate says the same"),
    ("? stale", "Names a file that is gone; ▲ bloat takes much of the budget"),
    ("on recall", "Does not fit the budget, and is told when a prompt matches it"),
    ("·", "Not worked out yet; in Doctor, not in use; in Activity, a read"),
    ("★", "Pinned"),
    ("✓  ✗", "Marked for the next key; in Doctor, working or broken; ✗ in Activity, refused"),
    ("▸  ▾", "Closed or open; in Projects, ▸ is this project"),
    ("⋯", "The middle of a long file; enter shows it"),
    ("›", "Joins the headings that a part stands under"),
    ("new  •", "Written by someone else since the UI opened"),
    ("!", "Needs attention: pins do not fit, cannot be read, an open merge, an error"),
    ("410 t", "Tokens; on a long-term file, what all of it needs"),
    ("3×  ×3", "Recalled three times; in Review, three entries"),
    ("••••", "A masked credential"),
    ("+  −  ~", "In the feed: saved, removed, changed"),
    ("↶  ↷", "In the feed: undone, redone"),
    ("→  ?  ↳", "In the feed: told at the start, searched for, recalled automatically"),
    ("‖", "In the feed: a command was held once, so that the agent read this first"),
    ("untrusted", "The store came with the repository, and gives the model no orders"),
    ("polling", "File events do not work here, so changes are looked for instead"),
)


Groups = dict[str, list[tuple[str, str]]]
"""Keys or signs with their meanings, under headings."""


class Help(Notice):
    """It lists the keys that apply now. A search also looks through those of the other tabs."""

    BINDINGS = [
        Binding("slash", "search", priority=True),
        Binding("enter", "accept", priority=True),
    ]

    def __init__(
        self, screen: Screen[Any], tab: str, owners: Mapping[str, Sequence[type[Widget]]]
    ) -> None:
        groups: Groups = {tab: [], "Moving": [], "Everywhere": []}
        for node, binding, keys in actions(screen):
            group = "Everywhere" if node is screen and not screen.is_modal else tab
            group = "Moving" if binding.group is MOVING else group
            groups[group].append((" ".join(keys), binding.tooltip))
        self._groups = groups | {"Queries, after / in Memory": [*SYNTAX], "Signs": [*_SIGNS]}
        self._elsewhere: Groups = {}
        known = {meaning for rows in groups.values() for _, meaning in rows}
        for title, classes in owners.items():
            declared = Binding.make_bindings(b for owner in classes for b in owner.BINDINGS)
            self._elsewhere[f"{title}, where it applies"] = [
                (_keys_of(b, screen.app), b.tooltip)
                for b in {b.id: b for b in reversed([*declared])}.values()
                if b.tooltip not in known
            ][::-1]
        self._accent, self._bar = screen.app.theme_variables["text-accent"], QueryBar()
        super().__init__("Keys, queries and signs", self._table(""))

    def _table(self, typed: str) -> Table:
        words, table = fold(typed).split(), Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        for title, rows in (self._groups | self._elsewhere if words else self._groups).items():
            if not (found := [r for r in rows if all(w in fold(" ".join(r)) for w in words)]):
                continue
            if table.rows:
                table.add_row()
            name, _, remark = title.partition(", ")
            table.add_row(Text(name, "bold"), Text(remark, "dim"))
            for key, meaning in found:
                table.add_row(Text(f"  {key}", f"bold {self._accent}"), Text(meaning))
        if not table.rows:
            table.add_row("Nothing here has these words.")
        return table

    def content(self) -> ComposeResult:
        yield self._bar
        yield from super().content()

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("/", "search", "search"), *super().buttons()]

    async def action_search(self) -> None:
        await self._bar.open("search")

    def on_input_changed(self) -> None:
        self.body.update(self._table(self._bar.input.value))

    def action_accept(self) -> None:
        if self._bar.is_typing:
            self.focus_next()
        else:
            self.close()


def _keys_of(binding: Binding, app: App[Any]) -> str:
    key = app._keymap.get(binding.id or "", binding.key).split(",")[0]
    return key_name(binding.with_key(key.strip()))


# Every action that applies now, found by typing.
#
# Textual's own palette fills its list in the background, and fails on keys and clicks that come
# before it is done. This one has its rows by the time that the next key is read.


class _Command(NamedTuple):
    name: str
    help: str
    keys: str
    run: Callable[[], Awaitable[object]]


class Palette(Dialog):
    BINDINGS = [
        Binding("enter", "choose", "run", priority=True),
        Binding("down,ctrl+n,tab", "step(1)", priority=True),
        Binding("up,ctrl+p,shift+tab", "step(-1)", priority=True),
        Binding("pagedown", "step(12)", priority=True),
        Binding("pageup", "step(-12)", priority=True),
    ]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__("Do")
        app = screen.app
        self._commands = [
            _Command(
                b.description, b.tooltip, " ".join(keys), partial(app.run_action, b.action, node)
            )
            for node, b, keys in actions(screen)
            if b.group is not MOVING and b.id not in ("interrupt", "palette")
        ]
        self._commands.append(_Command("", "Choose a theme", "", partial(_choose_theme, app)))
        self._input, self._typed = LineField(hint="part of an action's name"), ""
        self._list = RowList[_Command](
            lambda command: Line([(command.help, "")], [(command.keys, "accent")]),
            lambda command: command.help,
        )
        self._list.can_focus, self._list.empty = False, ("No action here has these words.",)
        self._list.styles.height = min(14, max(3, app.size.height - 8))

    def content(self) -> ComposeResult:
        yield self._input
        yield self._list

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("enter", "run", "choose"), *super().buttons()]

    def on_mount(self) -> None:
        self._list.show(self._commands)
        self.set_focus(self._input)

    def on_input_changed(self) -> None:
        if self._typed != (typed := fold(self._input.value)):
            self._typed, words = typed, typed.split()
            found = [
                c for c in self._commands if all(w in fold(f"{c.name} {c.help}") for w in words)
            ]
            self._list.show(sorted(found, key=lambda c: not c.name.startswith(typed.strip())))
            self._list.go_to(0)

    def on_row_list_clicked(self) -> None:
        self.app.call_later(self.action_choose)

    def action_step(self, rows: int) -> None:
        self.on_input_changed()
        self._list.go_to(self._list.cursor + rows)

    async def action_choose(self) -> None:
        self.on_input_changed()
        if self.is_active and (command := self._list.current):
            self.close()
            await command.run()


async def _choose_theme(app: App[Any]) -> None:
    async def apply(name: str) -> None:
        app.theme = name

    names = sorted(app.available_themes)
    await app.push_screen(Choose("Theme", [(n, n) for n in names], apply, names.index(app.theme)))
