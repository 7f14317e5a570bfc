"""One append, which must not take longer in a large store than in a small one."""

from tests.benchmarks.harness import Figure, median_ms


def measure(site):
    with site.memory() as memory:
        memory.history.observe()  # As every interface does when it starts.
        time = median_ms(lambda: memory.add("Deploys go out on Tuesdays."), runs=41)
    return [Figure("One append", time, target=1.5, against_smallest=True)]
