"""The app's screen as a picture. Needs `rsvg-convert`, JetBrains Mono and Noto Sans CJK."""

import subprocess
from html import escape

from rich.cells import cell_len

WIDTH, HEIGHT, MARGIN = 9, 19, 10


def svg(app, caption=""):
    """Each character on its own cell, as on a terminal. Textual's export lets Hangul and kana drift."""
    theme, shapes, glyphs = app.ansi_theme, [], []
    for y, strip in enumerate(strips(app)):
        x = 0
        for text, style, _ in strip:
            fore = style.color.get_truecolor(theme) if style.color else theme.foreground_color
            back = (
                style.bgcolor.get_truecolor(theme, False)
                if style.bgcolor
                else theme.background_color
            )
            fore, back = (back.hex, fore.hex) if style.reverse else (fore.hex, back.hex)
            top, cells = MARGIN + y * HEIGHT, cell_len(text)
            box = f'x="{MARGIN + x * WIDTH}" width="{cells * WIDTH}"'
            shapes.append(f'<rect {box} y="{top}" height="{HEIGHT}" fill="{back}"/>')
            for drawn, at in ((style.underline, 17), (style.strike, 9)):
                if drawn:
                    shapes.append(f'<rect {box} y="{top + at}" height="1" fill="{fore}"/>')
            weight, opacity = "bold" if style.bold else "normal", 0.6 if style.dim else 1
            look = f'fill="{fore}" font-weight="{weight}" fill-opacity="{opacity}"'
            look += ' font-style="italic"' if style.italic else ""
            for char in text:
                middle = MARGIN + (x + cell_len(char) / 2) * WIDTH
                if char != " ":
                    glyphs.append(f'<text x="{middle}" y="{top + 15}" {look}>{escape(char)}</text>')
                x += cell_len(char)
    width, height = app.size.width * WIDTH + 2 * MARGIN, app.size.height * HEIGHT + 2 * MARGIN
    if caption:
        height += 2 * HEIGHT
        look = f'font-size="18" font-weight="bold" fill="{app.current_theme.warning}"'
        glyphs.append(f'<text x="{width / 2}" y="{height - 16}" {look}>{escape(caption)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" text-anchor="middle"'
        ' font-size="15" font-family="JetBrains Mono, DejaVu Sans Mono, Noto Sans CJK KR">'
        f'<rect width="100%" height="100%" rx="8" fill="{app.current_theme.surface}"/>'
        f'<g shape-rendering="crispEdges">{"".join(shapes)}</g>{"".join(glyphs)}</svg>'
    )


def strips(app):
    return app.screen._compositor.render_strips()


def png(app, zoom=1, caption=""):
    command = ["rsvg-convert", "-z", str(zoom)]
    drawn = svg(app, caption).encode()
    return subprocess.run(command, input=drawn, check=True, capture_output=True).stdout


async def rest(ui, *keys):
    """Press keys, and wait for the screen to come to rest after each."""
    for key in keys:
        await ui.press(key)
        await ui.settle()
    await ui.pilot.pause(0.4)
    await ui.settle()
