"""The UI as a real process on a pseudo-terminal, timed from outside by what it draws."""

import contextlib
import fcntl
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

from glmem.text.display import counted
from glmem.tui.tabs.memory.pane import GAP_FROM
from glmem.tui.tabs.memory.tree_rows import HEAD
from tests.benchmarks.harness import Figure, median_ms, milliseconds, p95, ripgrep_ms

GLMEM = [sys.executable, "-m", "glmem"]
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    BINDINGS = [("q", "quit")]
    def compose(self): yield Static("READY")
Empty().run()
"""
BARE_WATCHER = (
    "import sys, watchfiles\nfor _ in watchfiles.watch(sys.argv[1]): print('SEEN', flush=True)"
)
QUERIES = ["webhook", "postgresql", "timeout", "버그를", "設定は", "zzyzx"]
IDLE_SECONDS = 30
_ESCAPES = re.compile(rb"\x1b\[[0-9;?<>$]*[a-zA-Z]")


class Terminal:
    def __init__(self, site, command):
        self.fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", 36, 120, 0, 0))
        env = site.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        self.process = subprocess.Popen(
            command, stdin=child, stdout=child, stderr=child, cwd=site.project, env=env
        )
        os.close(child)

    def wait_for(self, text, keys=""):
        os.write(self.fd, keys.encode())
        seen = b""
        while text.encode() not in _ESCAPES.sub(b"", seen):
            assert select.select([self.fd], [], [], 60)[0], f"never saw {text!r}"
            seen = seen[-1000:] + os.read(self.fd, 1 << 16)

    def drain(self, quiet=0.05):
        while select.select([self.fd], [], [], quiet)[0]:
            os.read(self.fd, 1 << 16)

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self):
        return (
            int(
                re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[
                    1
                ]
            )
            / 1024
        )

    def wait_until_idle(self):
        while True:
            before = self.cpu_seconds()
            self.drain(1)
            if self.cpu_seconds() - before < 0.1:
                return

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)


def time_to_draw(site, command, text):
    start = time.perf_counter()
    with contextlib.closing(Terminal(site, command)) as terminal:
        terminal.wait_for(text)
        return (time.perf_counter() - start) * 1000


def first_frame(site, first_entry):
    pairs = [
        (
            time_to_draw(site, GLMEM, first_entry[:8]),
            time_to_draw(site, [sys.executable, "-c", EMPTY_APP], "READY"),
        )
        for _ in range(9)
    ]
    ours, empty = map(statistics.median, zip(*pairs, strict=True))
    return Figure("First frame that shows entries", ours, baseline=empty, target=2)


def cursor_keys(ui, ids, has_gap):
    """Down and up among the first entries, until the preview names the new one."""
    if has_gap:
        ui.wait_for(" entries ─", "j" * HEAD)
        ui.wait_for(ids[0], "\r" + "k" * HEAD)
        ui.drain()
    samples = []
    for _ in range(8):
        for key, id in [*(("j", id) for id in ids[1:]), *(("k", id) for id in ids[-2::-1])]:
            samples.append(milliseconds(lambda key=key, id=id: ui.wait_for(id, key)))
            ui.drain()
    return Figure("Cursor key to repaint, p95", p95(samples), target=1.5, against_smallest=True)


def filter_keys(site, ui, entries):
    """Each letter of each query, until the local pane's title has the right count."""
    texts = [
        (e.text.casefold(), e.file.rpartition("/")[2] if "/" in e.file else "") for e in entries
    ]
    samples = []
    for query in QUERIES * 2:
        ui.wait_for("filter", "/")
        for size in range(1, len(query) + 1):
            word = query[:size]
            count = sum(word in text or (size > 3 and word in name) for text, name in texts)
            title = f"project · {counted(count, 'match', 'matches')}"
            ui.drain()
            samples.append(
                milliseconds(lambda title=title, word=word: ui.wait_for(title, word[-1]))
            )
        ui.wait_for("entries", "\x1b")
        ui.drain(0.2)
    baseline = statistics.median(ripgrep_ms(site, query) for query in QUERIES)
    return Figure("Filter key to results, p95", p95(samples), baseline=baseline, target=3)


def outside_writes(site, ui):
    def delay(terminal, number, sign):
        terminal.wait_until_idle()
        with (site.root / "MEMORY.md").open("a") as file:
            file.write(
                f"\n\n<!-- {time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} [outside] -->\nmark{number}x"
            )
        return milliseconds(lambda: terminal.wait_for(sign))

    ours = statistics.median(delay(ui, number, f"mark{number}x") for number in range(7))
    peak = ui.peak_megabytes()
    ui.close()
    with contextlib.closing(
        Terminal(site, [sys.executable, "-c", BARE_WATCHER, site.root])
    ) as bare:
        baseline = statistics.median(delay(bare, number, "SEEN") for number in range(7, 12))
    return [
        Figure("Outside write to screen", ours, baseline=baseline, target=3),
        Figure("Peak memory: UI", peak, "MB", target=200),
    ]


def idle(ui):
    ui.wait_until_idle()
    before, start = ui.cpu_seconds(), time.monotonic()
    while time.monotonic() < start + IDLE_SECONDS:
        ui.drain(1)
    return Figure(
        "CPU while idle: UI",
        100 * (ui.cpu_seconds() - before) / (time.monotonic() - start),
        "%",
        target=1,
    )


def inject_command(site):
    def run(*command):
        return median_ms(
            lambda: subprocess.run(
                command, cwd=site.project, env=site.env, check=True, capture_output=True
            ),
            9,
        )

    baseline = run(sys.executable, "-c", "import typer")
    return Figure(
        "`glmem inject`, whole process", run(*GLMEM, "inject"), baseline=baseline, target=2.5
    )


def measure(site):
    with site.memory() as memory:
        entries = memory.entries("local")
    figures = [inject_command(site), first_frame(site, entries[0].text)]
    long_term = sum(entry.file == "MEMORY.md" for entry in entries)
    ui = Terminal(site, GLMEM)
    try:
        ui.wait_for("tokens")
        ui.wait_until_idle()
        figures += [
            cursor_keys(ui, [entry.id for entry in entries[:8]], long_term >= GAP_FROM),
            filter_keys(site, ui, entries),
            idle(ui),
        ]
        return figures + outside_writes(site, ui)
    finally:
        ui.process.kill()
