"""Make the screenshots from the demo: python screenshots/make.py [--all FOLDER]

Needs `rsvg-convert`, and the fonts JetBrains Mono and Noto Sans CJK. With --all, every tab is
drawn at both extreme sizes and in every look, into FOLDER, for looking over.
"""

import argparse
import asyncio
import os
import subprocess
import sys
from html import escape
from pathlib import Path

from rich.cells import cell_len

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import glmem  # noqa: E402
from glmem.tui import safe_text  # noqa: E402
from glmem.tui.demo.content import TURNS  # noqa: E402
from glmem.tui.demo.running import LABEL, staged  # noqa: E402
from glmem.tui.tabs.tab import TABS  # noqa: E402
from tests.support.ui import running  # noqa: E402

WIDTH, HEIGHT, MARGIN = 9, 19, 10
KEYS = {"Activity": ["j"] * 2, "Review": ["j"] * 3}


def svg(app):
    """Each character on its own cell, as on a terminal. Textual's export lets Hangul and kana drift."""
    theme, shapes, glyphs = app.ansi_theme, [], []
    for y, strip in enumerate(app.screen._compositor.render_strips()):
        x = 0
        for text, style, _ in strip:
            fore = (
                style.color.get_truecolor(theme).hex if style.color else theme.foreground_color.hex
            )
            back = (
                style.bgcolor.get_truecolor(theme, False).hex
                if style.bgcolor
                else theme.background_color.hex
            )
            fore, back = (back, fore) if style.reverse else (fore, back)
            top, cells = MARGIN + y * HEIGHT, cell_len(text)
            box = f'x="{MARGIN + x * WIDTH}" width="{cells * WIDTH}"'
            shapes.append(f'<rect {box} y="{top}" height="{HEIGHT}" fill="{back}"/>')
            for drawn, at in ((style.underline, 17), (style.strike, 9)):
                shapes += (
                    [f'<rect {box} y="{top + at}" height="1" fill="{fore}"/>'] if drawn else []
                )
            look = ' font-weight="bold"' * bool(style.bold) + ' opacity=".6"' * bool(style.dim)
            for char in text:
                middle = MARGIN + (x + cell_len(char) / 2) * WIDTH
                glyphs.append(
                    f'<text x="{middle}" y="{top + 15}" fill="{fore}"{look}>{escape(char)}</text>'
                    * (char != " ")
                )
                x += cell_len(char)
    width, height = app.size.width * WIDTH + 2 * MARGIN, app.size.height * HEIGHT + 2 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" text-anchor="middle"'
        ' font-size="15" font-family="JetBrains Mono, DejaVu Sans Mono, Noto Sans CJK KR">'
        f'<rect width="100%" height="100%" rx="8" fill="{app.current_theme.surface}"/>'
        f'<g shape-rendering="crispEdges">{"".join(shapes)}</g>{"".join(glyphs)}</svg>'
    )


def save(app, path, zoom=1.5):
    subprocess.run(
        ["rsvg-convert", "-z", str(zoom), "-o", path], input=svg(app).encode(), check=True
    )


async def shoot(name_of, size, theme, tabs=TABS, zoom=1.5):
    with staged() as (memory, agent):
        async with running(memory, size, LABEL) as ui:
            ui.app.theme = theme
            for _ in TURNS[:7]:
                await asyncio.to_thread(agent.take_turn)
            await ui.until(lambda: len(ui.workspace.fresh) == 3)
            await ui.press("n")
            for tab in tabs:
                await ui.press(str(TABS.index(tab) + 1))
                await ui.settle()
                await ui.press(*KEYS.get(tab.name, []))
                await ui.settle()
                save(ui.app, name_of(tab.name.lower()), zoom)


def hide_this_installation():
    """The Doctor tab names the interpreter and the package, which are of no use to a reader."""
    package, printable = str(Path(glmem.__file__).parents[1]), safe_text.printable
    safe_text.printable = lambda text: printable(
        text.replace(package, "…").replace(sys.prefix, "…")
    )


async def main():
    hide_this_installation()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    if not (folder := parser.parse_args().all):
        await shoot(lambda tab: HERE / f"{tab}.png", (124, 37), "dark", TABS[:1])
        await shoot(lambda tab: HERE / f"{tab}.png", (124, 26), "dark", TABS[1:], zoom=1.2)
        await shoot(lambda tab: HERE / f"{tab}-80x24-light.png", (80, 24), "light", TABS[:1])
        return
    folder.mkdir(parents=True, exist_ok=True)
    for look in ("dark", "light", "no-color"):
        os.environ.update({"NO_COLOR": "1"} if look == "no-color" else {})
        for size in ((80, 24), (200, 50)):
            pattern = f"{folder}/{size[0]}-{look}-{{}}.png"
            await shoot(pattern.format, size, look.replace("no-color", "dark"), zoom=1)


if __name__ == "__main__":
    asyncio.run(main())
