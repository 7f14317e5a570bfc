"""Make the screenshots from the demo: python screenshots/make.py [--all FOLDER]

Needs `rsvg-convert`, and the fonts JetBrains Mono and Noto Sans CJK. With --all, every tab is
drawn at both extreme sizes and in every look, into FOLDER, for looking over.
"""

import argparse
import asyncio
import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import glmem  # noqa: E402
from glmem.tui import safe_text  # noqa: E402
from glmem.tui.demo.content import TURNS  # noqa: E402
from glmem.tui.demo.session import LABEL, staged  # noqa: E402
from glmem.tui.tabs.tab import TABS  # noqa: E402
from screenshots.drawing import png  # noqa: E402
from tests.support.ui import running  # noqa: E402

KEYS = {"Review": "jjj", "Context": "/Publish release 0.30 now"}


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
                await ui.press(*KEYS.get(tab.name, ""))
                if tab.name == "Activity":
                    rows = ui.tab.list
                    rows.go_to(
                        next(i for i, r in enumerate(rows.rows) if getattr(r, "automatic", 0))
                    )
                await ui.settle()
                Path(name_of(tab.name.lower())).write_bytes(png(ui.app, zoom))
                if tab.name == "Context":
                    await ui.press("escape", "b", "ctrl+u", *"750", "enter")
                    await ui.settle()
                    Path(name_of("left-out")).write_bytes(png(ui.app, zoom))
                    await ui.press("f", "f")
                    await ui.settle()
                    Path(name_of("archive")).write_bytes(png(ui.app, zoom))
                    await ui.press("escape", "u")
                    ui.app.clear_notifications()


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
