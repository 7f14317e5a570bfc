"""The help screen: the keys that are in force, the queries, and the signs."""

from __future__ import annotations

from operator import itemgetter
from typing import Any

from rich.table import Table
from rich.text import Text
from textual.screen import Screen

from glmem.query.hints import SYNTAX
from glmem.tui.keys import MOVING, actions
from glmem.tui.widgets.dialogs import Notice

_SIGNS = (
    ("●  ○", "Told to the agent at the start, or not; in the header, a flag that is on or off"),
    ("·", "Not worked out yet; in Doctor, not in use; in Activity, a read"),
    ("★", "Pinned"),
    ("pref  deci", "A type, cut to four letters in a narrow pane: preference, decision"),
    ("✓  ✗", "Marked for the next key; in Doctor, working or broken; ✗ in Activity, refused"),
    ("▸  ▾", "Closed or open; in Projects, ▸ is this project"),
    ("⋯", "The middle of a long file; enter shows it"),
    ("›", "Joins the headings that a part stands under"),
    ("new  •", "Written by someone else since the UI opened; • in Review, a finding"),
    ("!", "Needs attention: over the budget, cannot be read, an open merge, an error"),
    ("410 t", "Tokens; on a long-term file, what all of it needs"),
    ("3×  ×3", "Recalled three times; in Review, three entries"),
    ("••••", "A masked credential"),
    ("+  −  ~", "In Activity: added, removed, changed"),
    ("↶  ↷", "In Activity: undone, redone"),
    ("→  ?  ↳", "In Activity: told at the start, searched for, recalled automatically"),
    ("untrusted", "The store came with the repository, and gives the model no orders"),
    ("polling", "File events do not work here, so changes are looked for instead"),
)


def help_dialog(screen: Screen[Any], tab: str) -> Notice:
    groups: dict[str, list[tuple[str, str]]] = {tab: [], "Moving": [], "Everywhere": []}
    for node, binding, keys in actions(screen):
        group = "Everywhere" if node is screen and not screen.is_modal else tab
        group = "Moving" if binding.group is MOVING else group
        groups[group].append((" ".join(keys), binding.tooltip))
    groups |= {"Queries, after / in Memory": [*SYNTAX], "Signs": [*_SIGNS]}
    accent = screen.app.theme_variables["text-accent"]
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for title, rows in filter(itemgetter(1), groups.items()):
        if table.rows:
            table.add_row()
        table.add_row(Text(title.partition(",")[0], "bold"), Text(title.partition(", ")[2], "dim"))
        for key, meaning in rows:
            table.add_row(Text(f"  {key}", f"bold {accent}"), Text(meaning))
    return Notice("Keys, queries and signs", table)
