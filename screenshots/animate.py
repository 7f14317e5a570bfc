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
from screenshots.drawing import png, rest  # noqa: E402
from tests.support.ui import running  # noqa: E402

SIZE = (120, 32)


async def record():
    """Each frame, with the seconds that it stays."""
    frames = []
    with staged() as (memory, agent):
        async with running(memory, SIZE, LABEL, notifications=True) as ui:

            async def show(seconds, caption, *keys):
                await rest(ui, *keys)
                frames.append((png(ui.app, caption=caption), seconds))

            async def watch(row, caption):
                await asyncio.to_thread(agent.take_turn)
                await ui.until(row)
                await show(4, caption, "shift+tab")
                await ui.press("tab")

            await show(2.5, "Global and project memory, in plain Markdown", "j")
            await watch("+ Tax", "An agent saves something, and you see it at once")
            await watch("↳ Order", "An old note reaches the agent when its work needs it")
            await watch("‖ Never", "A command waits once, until the agent has read your rule")
            await show(4, "! finds an entry that a later one overrules", *"!!!!")
            await show(2.5, "b keeps the later one, and u would bring the other back", "b")
            ui.app.clear_notifications()
            caption = "s searches the notes, and what was said in past conversations"
            await show(3.5, caption, "s", *"apple", "enter", "G")
            await show(3, "i turns a store off for this project", "escape", "i")
    return frames


def save(frames, path):
    """One palette for all frames, so that only what changes between them is stored."""
    images = [Image.open(io.BytesIO(picture)).convert("RGB") for picture, _ in frames]
    width, height = images[0].size
    sheet = Image.new("RGB", (width, height * len(images)))
    for index, image in enumerate(images):
        sheet.paste(image, (0, index * height))
    palette = sheet.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *others = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [int(seconds * 1000) for _, seconds in frames]
    first.save(path, save_all=True, append_images=others, duration=durations, loop=0)


if __name__ == "__main__":
    save(asyncio.run(record()), HERE / "demo.gif")
