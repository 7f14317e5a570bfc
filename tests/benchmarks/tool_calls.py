"""What an agent's writes and reads of long-term memory cost, in a warm process."""

from contextlib import closing
from itertools import count

from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.store.model import Actor, Who
from tests.benchmarks.harness import Figure, median_ms


def measure(site):
    numbers = count()
    with closing(Session(site.memory(actor=Actor(Who.AGENT, "pi", "benchmark")))) as session:

        def ask(name, **arguments):
            reply = call(session, name, arguments)
            assert not reply.error, reply.text
            return reply.data

        def save(replaces=""):
            text = f"Run pytest before changing billing/rates{next(numbers)}: it catches a race."
            return ask("memory_save", content=text, replaces=replaces)["id"]

        ids = [save() for _ in range(5)]
        calls = {
            "memory_save": save,
            "memory_save, replacing": lambda: save(ids.pop()),
            "read_local_memory, one page": lambda: ask("read_local_memory", target="long_term"),
        }
        return [Figure(name, median_ms(work, runs=5)) for name, work in calls.items()]
