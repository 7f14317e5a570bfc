"""How CPU time and peak memory grow with the store, for whole commands."""

import os
import subprocess
import sys

from tests.benchmarks.harness import Figure

QUESTION = "why did we decide to use Redis for the billing service"
COMMANDS = {
    "Indexing": ("search", QUESTION),
    "`glmem search`": ("search", QUESTION),
    "`glmem context`": ("context", "--prompt", QUESTION),
    "`glmem add`": ("add", "The benchmark appended this entry."),
    "`glmem list`": ("list", "--json"),
    "`glmem review`": ("review", "--json"),
}
"""They run in this order, so only the first finds no index."""


def measure(site):
    figures, grows = [], {"target": 12, "against_smallest": True}
    for name, arguments in COMMANDS.items():
        command = [sys.executable, "-m", "glmem", "-C", str(site.project), *arguments]
        with subprocess.Popen(command, env=site.env, stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, command
        figures += [
            Figure(f"{name}: CPU time", usage.ru_utime + usage.ru_stime, "s", **grows),
            Figure(f"{name}: peak memory", usage.ru_maxrss / 1024, "MB", **grows),
        ]
    return figures
