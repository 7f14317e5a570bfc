"""What glmem adds to pi's start and first turn, and what its child costs while pi runs."""

import os
import shutil
import statistics
import time
from pathlib import Path
from unittest import mock

from glmem.agent.pi.install import install
from glmem.store.presence import attached
from tests.benchmarks.harness import Figure
from tests.support.pi import VERSIONS, install_pi, search_path
from tests.support.pi_rig import PiRig

RUNS = 15
IDLE_SECONDS = 5
FIRST_TURN = "pi's start plus first turn"
QUESTION = "Why does the billing test fail after the migration?"
"""Unlike a greeting, it has words for automatic recall to look up."""


def measure(site):
    variables = {"PI_BIN": install_pi(VERSIONS[0]), "PATH": search_path()}
    with mock.patch.dict(os.environ, variables | _env(site, "with")), site.memory() as memory:
        install(memory)
        site.forget_index()
        # The child is measured through /proc. This also builds the index for the warm runs.
        figures = _child_figures(site) if Path("/proc/self/stat").exists() else []
        return [*_start_figures(site), *figures]


def _env(site, folder):
    return {"GLMEM_HOME": str(site.home), "PI_CODING_AGENT_DIR": str(site.home / f"pi-{folder}")}


def _start_figures(site):
    def milliseconds_to(folder, prompt, has_index=True):
        """Until pi answers its first command, and until its first turn ends."""
        env = _env(site, folder)
        if not has_index:
            env["GLMEM_HOME"] = str(site.home / "no-index")
            shutil.rmtree(site.home / "no-index" / "cache", ignore_errors=True)
        start = time.perf_counter()
        with PiRig(site.home, site.project, env=env) as rig:
            takes_input = time.perf_counter()
            turn = rig.say(prompt)
            ends = time.perf_counter()
        assert ("<glmem-local>" in turn.system) == (folder == "with")
        return (takes_input - start) * 1000, (ends - start) * 1000

    starts = {
        "bare": ("bare", "hello"),
        FIRST_TURN: ("with", "hello"),
        f"{FIRST_TURN}, no index yet": ("with", "hello", False),
        f"{FIRST_TURN}, a question": ("with", QUESTION),
        f"{FIRST_TURN}, a question and no index yet": ("with", QUESTION, False),
    }
    # In turns, so that a change in the machine's load falls on all. The first round warms caches.
    rounds = [{n: milliseconds_to(*how) for n, how in starts.items()} for _ in range(RUNS + 1)][1:]

    def figure(name, start, moment, target):
        # The lower quartile: a busy host only adds time, and enough to move a median by a fifth.
        times = ([r[n][moment] for r in rounds] for n in (start, "bare"))
        ours, bare = (statistics.quantiles(some, n=4)[0] for some in times)
        return Figure(name, ours, baseline=bare, target=target)

    turns = [figure(name, name, 1, 1.4) for name in starts if name != "bare"]
    return [figure("pi takes input", FIRST_TURN, 0, 1.1), *turns]


def _child_figures(site):
    calls = [
        ("memory_save", {"content": f"The benchmark ran at {time.time()}."}),
        ("memory_recall", {"query": "stale cache in the router"}),
        ("search_local_memory", {"query": "wrong time zone"}),
    ]
    with PiRig(site.home, site.project, env=_env(site, "with")) as rig, site.memory() as memory:
        rig.say("hello")
        time.sleep(1)  # The child shows itself as attached a moment after it answers.
        process = Path("/proc", str(attached(memory.dirs)[-1].pid))
        _wait_until_quiet(process)
        rig.say("work", *calls)
        added = memory.add("The person adds this, and then takes it back.")
        assert added.text in rig.say("news").text
        memory.delete(added)
        assert added.text not in rig.say("again", calls[1]).text
        _wait_until_quiet(process)
        before = _cpu_seconds(process)
        time.sleep(IDLE_SECONDS)
        idle = (_cpu_seconds(process) - before) / IDLE_SECONDS
        peak_kb = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
    return [
        Figure("Peak memory, pi's child", peak_kb / 1024, "MB", target=100),
        Figure("CPU while idle, pi's child", idle * 100, "%", target=1),
    ]


def _cpu_seconds(process):
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _wait_until_quiet(process):
    """Until history and the index have caught up, or for two minutes if the child never rests."""
    for _ in range(40):
        before = _cpu_seconds(process)
        time.sleep(3)
        if _cpu_seconds(process) - before < 0.1:
            return
