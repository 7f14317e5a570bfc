"""What the speed benchmarks share. Each module gives `measure(site) -> list[Figure]`."""

import os
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory
from tests.support.make_store import make_store


@dataclass(frozen=True)
class Site:
    """A home and a project with a synthetic store. A benchmark may add a few entries to it."""

    home: Path
    project: Path
    entries: int
    one_file: bool

    @property
    def root(self):
        return self.project / ".pi-gl-mem"

    @property
    def env(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GLMEM_", "PI_"))}
        return inherited | {"HOME": str(self.home), "GLMEM_HOME": str(self.home)}

    def memory(self, **options):
        return Memory(self.project, dirs=Dirs.under(self.home), **options)

    def forget_index(self):
        shutil.rmtree(Dirs.under(self.home).cache, ignore_errors=True)


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "ms"
    baseline: float | None = None
    """In the same unit, measured in the same run. Without one, `target` is in `unit` too."""
    target: float | None = None
    against_smallest: bool = False
    """Whether the baseline is this same figure on the smallest store."""


def make_site(folder, entries, one_file=False):
    site = Site(folder / "home", folder / "project", entries, one_file)
    make_store(site.home, site.project, entries)
    if one_file:
        files = [*sorted(site.root.glob("*/*.md")), site.root / "MEMORY.md"]
        blocks = sorted(block for path in files for block in path.read_bytes().split(b"\n\n"))
        for name in ("daily", "notes"):
            shutil.rmtree(site.root / name)
        (site.root / "MEMORY.md").write_bytes(b"\n\n".join(blocks))
    return site


def milliseconds(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def median_ms(work, runs=15):
    return statistics.median(milliseconds(work) for _ in range(runs))


def p95(samples):
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def ripgrep_ms(site, query):
    """One `rg -i -F` over the store, whole process, as a median."""
    command = ["rg", "-i", "-F", "--no-ignore", "--", query, str(site.root)]
    return median_ms(lambda: subprocess.run(command, stdout=subprocess.PIPE, check=False))
