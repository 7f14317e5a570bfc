"""`glmem review` against `glmem list`, and the check for repeats that every save makes."""

import subprocess
import sys

from glmem.review.conflicts import repeated_by
from glmem.store.model import Scope
from tests.benchmarks.harness import Figure, median_ms


def _command_ms(site, *arguments):
    command = [sys.executable, "-m", "glmem", "-C", str(site.project), *arguments]

    def run():
        subprocess.run(command, env=site.env, stdout=subprocess.DEVNULL, check=True)

    return median_ms(run, runs=3)


def measure(site):
    listing = _command_ms(site, "list", "--json")
    with site.memory() as memory:
        document = memory.read(Scope.LOCAL)
    text = "Run pytest before changing billing/invoices: it catches a race."
    entry = document.entries[-1]._replace(id="new", text=text)
    return [
        Figure(
            "glmem review --json", _command_ms(site, "review", "--json"), baseline=listing, target=5
        ),
        Figure("Check of one text for a repeat", median_ms(lambda: repeated_by(entry, [document]))),
    ]
