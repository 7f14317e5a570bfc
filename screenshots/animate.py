"""Make the README's animation from the demo: python screenshots/animate.py

It writes demo.gif. Besides what drawing.py needs, it needs Pillow:
uv run --with pillow python screenshots/animate.py
"""

import asyncio
import io
import sys
from pathlib import Path

from PIL import Image

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from glmem.tui.demo.session import LABEL, staged  # noqa: E402
from screenshots.drawing import png  # noqa: E402
from tests.support.ui import running  # noqa: E402

SIZE = (120, 28)


async def record():
    """Each frame, with the seconds that it stays."""
    frames = []
    with staged() as (memory, agent):
        memory.set_project_settings({"budget": 780})
        async with running(memory, SIZE, LABEL, notifications=True) as ui:

            async def show(seconds, caption, *keys):
                await ui.press(*keys)
                await ui.settle()
                await ui.pilot.pause(0.3)
                frames.append((png(ui.app, caption=caption), seconds))

            async def take_turn():
                await asyncio.to_thread(agent.take_turn)

            await show(2.5, "Global and project memory, in plain Markdown")
            await take_turn()
            await take_turn()
            await ui.until(lambda: ui.workspace.fresh)
            await show(3, "An agent saves something, and you see it at once", "n")
            await ui.press("5")
            await ui.settle()
            feed = ui.tab.list
            feed.go_to(
                max(i for i, row in enumerate(feed.rows) if getattr(row, "automatic", False))
            )
            await show(4, "Old notes reach the agent when its prompt needs them")
            caption = "Type a prompt to see what it would recall"
            await show(0.8, caption, "3", "/")
            for word in ("Publish ", "release "):
                await show(0.5, caption, *word)
            await show(3.5, caption, *"0.30")
            caption = "Review finds secrets, conflicts and repeats"
            await show(3, caption, "escape", "4", "j", "j", "j")
            caption = "Over the budget? Archive what matters least; it is still recalled"
            await show(1.5, caption, "f")
            await show(2, caption, "f")
            await show(3, caption, "A")
    return frames


def save(frames, path):
    """One palette for all frames, so that only what changes between them is stored."""
    images = [Image.open(io.BytesIO(picture)).convert("RGB") for picture, _ in frames]
    width, height = images[0].size
    sheet = Image.new("RGB", (width, height * len(images)))
    for index, image in enumerate(images):
        sheet.paste(image, (0, index * height))
    palette = sheet.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [int(seconds * 1000) for _, seconds in frames]
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    save(asyncio.run(record()), HERE / "demo.gif")
