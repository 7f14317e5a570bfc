"""glmem's own dark and light themes."""

from textual.theme import Theme

MUTED = "$foreground 62%"
"""For spans of text, where `$text-muted` comes out at full strength."""

DARK = Theme(
    name="dark",
    dark=True,
    primary="#6ea8fe",
    secondary="#8f9bb3",
    accent="#4fd1c5",
    success="#7ccf82",
    warning="#f0b35a",
    error="#f2727f",
    foreground="#d9dee8",
    background="#16181c",
    surface="#1f2127",
    panel="#2b2e36",
    variables={"block-cursor-background": "#27504f", "block-cursor-foreground": "#f2f5fa"},
)
LIGHT = Theme(
    name="light",
    dark=False,
    primary="#2f6fdd",
    secondary="#5b6579",
    accent="#0f9b8e",
    success="#2e9e44",
    warning="#d97f00",
    error="#d6334a",
    foreground="#232833",
    background="#fbfaf7",
    surface="#efeeec",
    panel="#e2e1de",
    variables={"block-cursor-background": "#bfe3de", "block-cursor-foreground": "#232833"},
)
