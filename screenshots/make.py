"""Make the screenshots from the demo: python screenshots/make.py [--all FOLDER]

Needs `rsvg-convert`, and the fonts JetBrains Mono and Noto Sans CJK. With --all, every tab is
drawn at four sizes and in every look, into FOLDER, for looking over.
"""

import argparse
import asyncio
import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import glmem  # noqa: E402
from glmem.agent.pi.install import install  # noqa: E402
from glmem.store.creation import init_project  # noqa: E402
from glmem.store.memory import Memory  # noqa: E402
from glmem.tui import safe_text  # noqa: E402
from glmem.tui.demo.content import TURNS  # noqa: E402
from glmem.tui.demo.session import LABEL, staged  # noqa: E402
from glmem.tui.tabs.tab import TABS  # noqa: E402
from screenshots.drawing import png, rest  # noqa: E402
from tests.support.ui import running  # noqa: E402

PAGE, THREE_COLUMNS = (104, 34), (164, 40)
EVERY_SIZE = [(60, 40), (80, 24), (100, 30), (200, 50)]
KEYS = {"Review": "jjj", "Context": "/Publish release 0.30 now", "Activity": "o"}


async def shoot(ui, path, *keys):
    await rest(ui, *keys)
    Path(path).write_bytes(png(ui.app, 1.2))


async def tabs(name_of, size, theme, shown=TABS):
    with staged() as (memory, agent):
        async with running(memory, size, LABEL) as ui:
            ui.app.theme = theme
            for _ in TURNS[:7]:
                await asyncio.to_thread(agent.take_turn)
            await ui.until(lambda: len(ui.workspace.fresh) == 2)
            await rest(ui, *"!!!!")
            if size[0] < THREE_COLUMNS[0]:
                await rest(ui, "n")
            for tab in shown:
                await rest(ui, str(TABS.index(tab) + 1))
                if tab.name == "Context":
                    await shoot(ui, name_of("left-out"))
                    await shoot(ui, name_of("archive"), "f", "f")
                    await rest(ui, "escape", "escape")
                await shoot(ui, name_of(tab.name.lower()), *KEYS.get(tab.name, ""))
                await ui.press("escape")


async def first_screen():
    """A project just after `glmem init`, with pi's extension installed and nothing saved."""
    with staged():
        home = Path.home() / "new"  # The demo's own is full. `staged` puts the variables back.
        os.environ.update(HOME=str(home), GLMEM_HOME=str(home))
        init_project(home / "shop")
        with Memory(home / "shop") as memory:
            install(memory)
            async with running(memory, PAGE) as ui:
                await shoot(ui, HERE / "day-first-screen.png")


async def day():
    """The pictures of the manual's walkthrough."""
    with staged() as (memory, agent):
        async with running(memory, PAGE, LABEL) as ui:
            for name, row in (("save", "+ Tax"), ("recall", "↳ Order"), ("hold", "‖ Never")):
                await asyncio.to_thread(agent.take_turn)
                await ui.until(row)
                await shoot(ui, HERE / f"day-{name}.png", "shift+tab")
                await ui.press("tab")
            await shoot(ui, HERE / "day-overruled.png", *"!!!!")
            await rest(ui, "b", "s", *"apple", "enter")
            await shoot(ui, HERE / "day-conversation.png", "G")
            await rest(ui, "escape", "/", "ctrl+u", *"file:daily older:60d", "enter")
            await shoot(ui, HERE / "day-prune.png", "*")


def hide_this_installation():
    """The Doctor tab names the interpreter, the package and the agents that this machine has."""
    os.environ["PATH"] = os.pathsep.join(
        {str(Path(shutil.which(name)).parent) for name in ("git", "rsvg-convert")}
    )
    package, printable = str(Path(glmem.__file__).parents[1]), safe_text.printable
    safe_text.printable = lambda text: printable(
        text.replace(package, "…").replace(sys.prefix, "…")
    )


async def main():
    hide_this_installation()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    if not (folder := parser.parse_args().all):
        await tabs(lambda tab: HERE / f"{tab}.png", THREE_COLUMNS, "dark", TABS[:1])
        await tabs(lambda tab: HERE / f"{tab}.png", (124, 26), "dark", TABS[1:])
        await tabs(lambda tab: HERE / f"{tab}-80x24-light.png", (80, 24), "light", TABS[:1])
        await first_screen()
        await day()
        return
    folder.mkdir(parents=True, exist_ok=True)
    for look in ("dark", "light", "no-color"):
        os.environ.update({"NO_COLOR": "1"} if look == "no-color" else {})
        for size in EVERY_SIZE:
            pattern = f"{folder}/{size[0]}-{look}-{{}}.png"
            await tabs(pattern.format, size, look.replace("no-color", "dark"))


if __name__ == "__main__":
    asyncio.run(main())
