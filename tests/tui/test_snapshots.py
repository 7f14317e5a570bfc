"""How the UI looks. Nothing here has a stamp, so that no age or time is on the screen."""

import pytest

from glmem.context import render
from glmem.doctor.report import Cell, Layer, PathMap, Problem, Route, Status, Way
from glmem.store.settings.user import set_option
from glmem.tui import feed
from glmem.tui.app import GlmemApp
from glmem.tui.tabs import doctor, projects
from tests.support.stores import write
from tests.support.ui import Ui

LOCAL = """\
# Shop
- The checkout timeout is 30 seconds.
- 배포는 금요일에 하지 않는다. 스테이징에서 먼저 확인하고, 문제가 없을 때에만 월요일 오전에 배포한다.
- 決済画面は `3D Secure` を**必ず**通す。
- The checkout timeout is 45 seconds.
"""


@pytest.fixture(autouse=True)
def steady(monkeypatch):
    """Fix what depends on the clock, on the machine, or on the wording that the model gets."""
    cells = {layer: Cell(Status.OK, f"the {layer} works", ("as this shows",)) for layer in Layer}
    problem = Problem(Layer.CALLER, "pi has never called.", "Start pi here.", broken=False)
    path_map = PathMap((Route(Way.PI, cells), Route(Way.MCP, cells)), (problem,))
    monkeypatch.setattr(doctor, "survey", lambda memory: path_map)
    monkeypatch.setattr(render, "guide", lambda *_, **__: "The guide.\n")
    monkeypatch.setattr(feed, "local_time", lambda when: "21 Jun 09:00")
    for tab in (feed, projects):
        monkeypatch.setattr(tab, "age", lambda when: "now")


@pytest.mark.parametrize(
    ("keys", "size", "theme"),
    [
        ("jj", (120, 30), "dark"),
        ("I!", (170, 34), "dark"),
        ("!", (60, 40), "light"),
        ("/out", (80, 24), "light"),
        ("2j", (80, 24), "dark"),
        ("3", (120, 30), "dark"),
        ("f ", (80, 24), "dark"),
        ("4", (100, 24), "dark"),
        ("jd5", (100, 24), "dark"),
        ("6", (80, 24), "light"),
        ("7", (120, 24), "dark"),
    ],
    ids=[
        "memory",
        "three columns",
        "a slim pane",
        "filter",
        "scratchpad",
        "context",
        "archive",
        "review",
        "activity",
        "projects",
        "doctor",
    ],
)
def test_the_look_of(snap_compare, memory, root, keys, size, theme):
    write(root / "MEMORY.md", LOCAL)
    write(root / "SCRATCHPAD.md", "## Now\n- [ ] Ship\n  - [x] README 갱신\n")
    write(memory.global_store.root / "MEMORY.md", "Use pnpm, never npm.")
    set_option(memory.dirs, "theme", theme)
    if keys[0] in "3f":
        set_option(memory.dirs, "budget", "150")

    async def prepare(pilot):
        ui = Ui(pilot.app, pilot)
        await ui.settle()
        for input in ui.app.screen.query("Input"):
            input.cursor_blink = False
        await ui.press(*keys)
        await ui.settle()

    assert snap_compare(GlmemApp(memory), terminal_size=size, run_before=prepare)
